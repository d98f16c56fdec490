import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { query } from "@anthropic-ai/claude-agent-sdk";

import { support } from "../examples/claude-agent-sdk.js";
import { approve, asked, refunds, refuse } from "./people.js";

/** The events of a turn that asks for these refunds, or of the last turn if there are none. */
function turn(orders: string[]) {
  const blocks: object[][] = orders.map((order) => [
    { type: "tool_use", id: `toolu_${order}`, name: "mcp__shop__refund", input: {} },
    { type: "input_json_delta", partial_json: JSON.stringify({ order, amount: "5" }) },
  ]);
  if (orders.length === 0) blocks.push([{ type: "text", text: "" }, { type: "text_delta", text: "Done" }]);
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: `msg_${orders.length}`, role: "assistant", model: "scripted", content: [], usage };
  return [
    { type: "message_start", message },
    ...blocks.flatMap(([content_block, delta], index) => [
      { type: "content_block_start", index, content_block },
      { type: "content_block_delta", index, delta },
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason: orders.length > 0 ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

/** Runs the real Claude Code against a model on loopback, and returns what the model was told. */
async function converse(orders: string[]): Promise<string> {
  let told = "";
  const model = createServer((request, response) => {
    void text(request).then((body) => {
      if (!/^\/v1\/messages(\?|$)/.test(request.url ?? "")) return response.writeHead(404).end();
      if (body.includes('"type":"tool_result"')) told = body;
      const events = turn(told === "" && body.includes("mcp__shop__refund") ? orders : []);
      response.writeHead(200, { "content-type": "text/event-stream" });
      return response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
    });
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  const home = mkdtempSync(resolve("claude-"));
  const env = {
    HOME: home,
    TMPDIR: home,
    ANTHROPIC_BASE_URL: `http://127.0.0.1:${(model.address() as AddressInfo).port}`,
    ANTHROPIC_API_KEY: "none",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
    DISABLE_ERROR_REPORTING: "1",
    DISABLE_TELEMETRY: "1",
  };
  const options = { ...support(), cwd: home, env, tools: [], settingSources: [] };
  try {
    for await (const message of query({ prompt: "Refund them", options })) {
      if (message.type === "result") assert.equal(message.subtype, "success");
    }
  } finally {
    model.close().closeAllConnections();
  }
  return told;
}

test("Claude Agent SDK: calls wait for their decisions, and a replay refunds nothing again", async () => {
  const orders = ["ord_claude", "ord_standing_claude", "ord_claude_no"];
  const decide = async () => {
    const action = await asked("ord_claude");
    assert.equal(refunds("ord_claude"), 0);
    await approve(action);
    await refuse(await asked("ord_claude_no"));
  };
  const [first] = await Promise.all([converse(orders), decide()]);
  for (const told of [first, await converse(orders)]) {
    assert.match(told, /Refunded 5 for ord_claude\./);
    assert.match(told, /Refunded 5 for ord_standing_claude\./);
    assert.match(told, /Not this one/);
  }
  assert.deepEqual(orders.map(refunds), [1, 1, 0]);
});
