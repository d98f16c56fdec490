import assert from "node:assert/strict";
import { test } from "node:test";

import { run, setTracingDisabled } from "@openai/agents";
import { ScriptedModel, assistantMessage, functionCall } from "@openai/agents/testing";

import { agent, resume } from "../examples/openai-agents.js";
import { approve, asked, refunds, refuse } from "./people.js";

setTracingDisabled(true);

function start(order: string) {
  const done = [assistantMessage("Done")];
  agent.model = new ScriptedModel([[functionCall("refund", { order, amount: "5" }, { callId: "call_1" })], done, done]);
  return run(agent, "Refund it");
}

test("OpenAI Agents: a saved state that is resumed twice refunds once", async () => {
  const paused = await start("ord_openai");
  assert.equal(paused.interruptions.length, 1);
  assert.equal(refunds("ord_openai"), 0);
  const saved = paused.state.toString();
  await approve(await asked("ord_openai"));
  assert.match(JSON.stringify((await resume(saved)).history), /Refunded 5/);
  assert.match(JSON.stringify((await resume(saved)).history), /Refunded 5/);
  assert.equal(refunds("ord_openai"), 1);
});

test("OpenAI Agents: the framework's approval admits nothing", async () => {
  const resumed = resume((await start("ord_openai_no")).state.toString());
  await refuse(await asked("ord_openai_no"));
  assert.match(JSON.stringify((await resumed).history), /Not this one/);
  assert.equal(refunds("ord_openai_no"), 0);
});

test("OpenAI Agents: under a standing approval, a replayed call neither pauses nor refunds again", async () => {
  assert.match(JSON.stringify((await start("ord_standing_openai")).history), /Refunded 5/);
  assert.match(JSON.stringify((await start("ord_standing_openai")).history), /Refunded 5/);
  assert.equal(refunds("ord_standing_openai"), 1);
});
