import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";

import { CountersignError, failure, kinds, mistake } from "./errors.js";
import { decodeObject } from "./json.js";
import type { Options } from "./types.js";

/** A line of the program's that is about an action. */
export type Answer = Record<string, unknown> & { action: string };

export function answerOf(line: string): Answer | undefined {
  const answer = decodeObject(line);
  return /^sha256:[0-9a-f]{64}$/.test(text(answer?.action) ?? "") ? (answer as Answer) : undefined;
}

/** One run of the program. */
export class Run {
  readonly #name: string;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #closed: Promise<unknown>;
  #signal: AbortSignal | undefined;
  #unstarted: Error | undefined;
  #stdout = "";
  #stderr = "";

  /** The first whole line that the program prints, or "" if it ends without one. */
  readonly firstLine: Promise<string>;

  constructor({ program = "countersign", env }: Options, argv: string[], signal?: AbortSignal) {
    signal?.throwIfAborted();
    if (argv.some((word) => word.includes("\0"))) throw mistake("a name or an id cannot hold a NUL character");
    this.#name = program;
    this.#signal = signal;
    const child = (this.#child = spawn(program, argv, { env, windowsHide: true }));
    child.on("error", (error) => (this.#unstarted = error));
    this.#closed = new Promise((resolve) => child.on("close", resolve));
    // A program that stops reading says why by how it ends.
    child.stdin.on("error", () => undefined);
    child.stderr.setEncoding("utf8").on("data", (text: string) => (this.#stderr = (this.#stderr + text).slice(-2000)));
    this.firstLine = new Promise((resolve) => {
      child.stdout.setEncoding("utf8").on("data", (text: string) => {
        this.#stdout += text;
        if (text.includes("\n")) resolve(this.#stdout.slice(0, this.#stdout.indexOf("\n")));
      });
      child.on("close", () => resolve(""));
    });
    signal?.addEventListener("abort", this.#stop);
  }

  readonly #stop = () => this.#child.kill();

  /** Lets the program finish, whatever the signal does from now on. */
  ignoreSignal(): void {
    this.#signal?.removeEventListener("abort", this.#stop);
    this.#signal = undefined;
  }

  send(line: string): void {
    this.#child.stdin.write(line + "\n");
  }

  /** Ends the input, and returns all that the program printed. Any exit code but 0 is thrown. */
  async output(): Promise<string> {
    this.#child.stdin.end();
    await this.#closed;
    const signal = this.#signal;
    this.ignoreSignal();
    if (this.#child.exitCode === 0) return this.#stdout;
    signal?.throwIfAborted();
    throw this.#failure();
  }

  /** Ends the input, and returns the program's last word on an action. */
  async answer(): Promise<Answer> {
    const answer = answerOf(lastLine(await this.output()));
    if (typeof answer?.state !== "string") throw this.odd();
    return answer;
  }

  /** The error for a program that ended without an answer that can be believed. */
  odd(): CountersignError {
    const ending = this.#child.signalCode ?? `exit ${String(this.#child.exitCode)}`;
    const message = this.#unstarted
      ? `cannot run ${this.#name} (${this.#unstarted.message}): install it, or give its path as the option "program"`
      : `${this.#name} gave no answer that this library knows (${ending}). ${this.#stderr}`;
    return new CountersignError("unreachable", message.trim(), { reason: "unavailable" });
  }

  #failure(): CountersignError {
    const kind = kinds[(this.#child.exitCode ?? 0) - 1];
    const said = decodeObject(lastLine(this.#stdout));
    const message = text(said?.message) ?? text(said?.outcome) ?? text(said?.state);
    if (kind === undefined || said === undefined || message === undefined) return this.odd();
    const approvers = Array.isArray(said.approvers) ? said.approvers.map(String) : [];
    return failure(kind, message, { reason: text(said.reason), action: text(said.action), approvers });
  }
}

function lastLine(output: string): string {
  return output.trimEnd().split("\n").at(-1) ?? "";
}

function text(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}
