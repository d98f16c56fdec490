// The conformance suite, as the tests use it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { type Options, State, type Verdict } from "../index.js";

export interface Case {
  name: string;
  verdict: Verdict;
  reason?: string;
  exit: number;
  packet: string;
  journal?: string;
  artifact?: string;
  state?: string;
  witnessPolicy?: string;
  root: string;
  at: string;
  allowStale?: boolean;
}

/** The public test files, which are not part of the project. */
export const vectors = process.env.COUNTERSIGN_VECTORS ?? "";
export const folder = fileURLToPath(new URL("../../../../testdata/conformance/", import.meta.url));
export const read = (name: string): Buffer => readFileSync(folder + name);
export const { cases } = JSON.parse(read("cases.json").toString()) as { cases: Case[] };

export function caseNamed(name: string): Case {
  const found = cases.find((c) => c.name === name);
  assert(found, `no case is named ${name}`);
  return found;
}

export function optionsOf(c: Case): Options {
  return {
    root: c.root,
    at: new Date(c.at),
    allowStale: c.allowStale,
    journal: c.journal ? read(c.journal) : undefined,
    artifact: c.artifact ? read(c.artifact) : undefined,
    state: c.state ? new State(read(c.state)) : undefined,
    witnessPolicy: c.witnessPolicy ? read(c.witnessPolicy) : undefined,
  };
}
