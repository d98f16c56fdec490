import assert from "node:assert/strict";
import { test } from "node:test";
import { exitCodes, verify } from "../index.js";
import { cases, optionsOf, read } from "./suite.js";

test("the conformance suite", async () => {
  assert(cases.length >= 100);
  const [got, want]: [Record<string, unknown>, Record<string, unknown>] = [{}, {}];
  for (const c of cases) {
    const { verdict, reason } = await verify(read(c.packet), optionsOf(c));
    got[c.name] = [verdict, reason, exitCodes[verdict]];
    want[c.name] = [c.verdict, c.reason, c.exit];
  }
  assert.deepEqual(got, want);
});
