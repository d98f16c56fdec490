import { inspect } from "node:util";

/** The kinds of failure, in the order of the program's exit codes from 1. */
export const kinds = ["refused", "mistaken", "waiting", "unconfirmed", "incomplete", "unreachable"] as const;

export type Kind = (typeof kinds)[number];

export interface Details extends ErrorOptions {
  reason?: string | undefined;
  action?: string | undefined;
  approvers?: string[] | undefined;
}

/** Why a call has no result. */
export class CountersignError extends Error {
  override name = "CountersignError";
  readonly kind: Kind;
  /** The program's code for the cause, such as `action_spent`. */
  readonly reason: string | undefined;
  /** The action's id, if the call got as far as having one. */
  readonly action: string | undefined;

  constructor(kind: Kind, message: string, details: Details = {}) {
    super(message, details);
    this.kind = kind;
    this.reason = details.reason;
    this.action = details.action;
  }
}

/** The call waits for a decision. Making it again asks nobody twice. */
export class WaitingError extends CountersignError {
  override name = "WaitingError";
  /** Who may yet sign. */
  readonly approvers: string[];

  constructor(message: string, details: Details = {}) {
    super("waiting", message, details);
    this.approvers = details.approvers ?? [];
  }
}

/** The policy or an approver said no. */
export class RefusedError extends CountersignError {
  override name = "RefusedError";

  constructor(message: string, details: Details = {}) {
    super("refused", message, details);
  }
}

export function failure(kind: Kind, message: string, details: Details): CountersignError {
  if (kind === "waiting") return new WaitingError(message, details);
  if (kind === "refused") return new RefusedError(message, details);
  return new CountersignError(kind, message, details);
}

export function mistake(message: string): CountersignError {
  return new CountersignError("mistaken", message, { reason: "bad_input" });
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : typeof thrown === "string" ? thrown : inspect(thrown);
}
