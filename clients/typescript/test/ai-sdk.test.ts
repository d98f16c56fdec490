import assert from "node:assert/strict";
import { test } from "node:test";

import type { ModelMessage } from "ai";
import { MockLanguageModelV4 } from "ai/test";

import { support } from "../examples/ai-sdk.js";
import { approve, asked, refunds, refuse } from "./people.js";

const prompt: ModelMessage = { role: "user", content: "Refund it" };

/** An agent whose model asks for one refund, and then repeats what it was told. */
function agentFor(order: string) {
  const input = JSON.stringify({ order, amount: "5" });
  const call = { type: "tool-call", toolCallId: "call_1", toolName: "refund", input } as const;
  return support(
    new MockLanguageModelV4({
      doGenerate: ({ prompt }) =>
        Promise.resolve({
          content: [prompt.length === 1 ? call : { type: "text", text: JSON.stringify(prompt.at(-1)) }],
          finishReason: { unified: prompt.length === 1 ? "tool-calls" : "stop", raw: undefined },
          usage: {
            inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
            outputTokens: { total: 1, text: 1, reasoning: 0 },
          },
          warnings: [],
        }),
    }),
  );
}

/** Runs an agent until it pauses, and returns a function that resumes it from there. */
async function pause(order: string) {
  const agent = agentFor(order);
  const paused = await agent.generate({ messages: [prompt] });
  const request = paused.content.find((part) => part.type === "tool-approval-request");
  assert.ok(request);
  assert.equal(refunds(order), 0);
  const yes: ModelMessage = {
    role: "tool",
    content: [{ type: "tool-approval-response", approvalId: request.approvalId, approved: true }],
  };
  return async () => (await agent.generate({ messages: [prompt, ...paused.responseMessages, yes] })).text;
}

test("AI SDK: messages that are resumed twice refund once", async () => {
  const resume = await pause("ord_ai");
  await approve(await asked("ord_ai"));
  assert.match(await resume(), /Refunded 5/);
  assert.match(await resume(), /Refunded 5/);
  assert.equal(refunds("ord_ai"), 1);
});

test("AI SDK: the framework's approval admits nothing", async () => {
  const resumed = (await pause("ord_ai_no"))();
  await refuse(await asked("ord_ai_no"));
  assert.match(await resumed, /Not this one/);
  assert.equal(refunds("ord_ai_no"), 0);
});

test("AI SDK: under a standing approval, a replayed call neither pauses nor refunds again", async () => {
  const agent = agentFor("ord_standing_ai");
  assert.match((await agent.generate({ messages: [prompt] })).text, /Refunded 5/);
  assert.match((await agent.generate({ messages: [prompt] })).text, /Refunded 5/);
  assert.equal(refunds("ord_standing_ai"), 1);
});
