import assert from "node:assert/strict";
import { test } from "node:test";

import { AIMessage } from "@langchain/core/messages";
import { Command, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";

import { refundTool } from "../examples/langgraph.js";
import { approve, asked, pending, refunds, refuse } from "./people.js";

const thread = { configurable: { thread_id: "1" } };

/** Starts a graph whose model asks for these refunds in one turn. */
async function start(...orders: string[]) {
  const calls = orders.map((order, i) => ({ id: `call_${i}`, name: "refund", args: { order, amount: "5" } }));
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", () => ({ messages: [new AIMessage({ content: "", tool_calls: calls })] }))
    .addNode("tools", new ToolNode([refundTool]))
    .addEdge(START, "model")
    .addEdge("model", "tools")
    .compile({ checkpointer: new MemorySaver() });
  const paused = await graph.invoke({ messages: [] }, thread);
  assert.ok("__interrupt__" in paused);
  return graph;
}

test("LangGraph: a node that restarts from its top refunds each order once", async () => {
  const graph = await start("ord_standing_graph", "ord_graph");
  const saved = (await graph.getState(thread)).config;
  assert.ok("__interrupt__" in (await graph.invoke(new Command({ resume: true }), thread)), "resuming admits nothing");
  assert.equal(refunds("ord_graph"), 0);
  assert.equal((await pending("ord_graph")).length, 1);

  await approve(await asked("ord_graph"));
  for (const from of [thread, saved]) {
    const { messages } = await graph.invoke(new Command({ resume: true }), from);
    const told = messages.slice(1).map(({ text }) => text);
    assert.deepEqual(told, ["Refunded 5 for ord_standing_graph.", "Refunded 5 for ord_graph."]);
  }
  assert.deepEqual([refunds("ord_standing_graph"), refunds("ord_graph")], [1, 1]);
});

test("LangGraph: the model is told of a refusal", async () => {
  const graph = await start("ord_graph_no");
  await refuse(await asked("ord_graph_no"));
  const { messages } = await graph.invoke(new Command({ resume: true }), thread);
  assert.match(messages.at(-1)?.text ?? "", /Not this one/);
  assert.equal(refunds("ord_graph_no"), 0);
});
