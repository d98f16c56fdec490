import { Agent, RunState, run, tool } from "@openai/agents";
import { Refund, refund } from "./shop.js";

const refundTool = tool({
  name: "refund",
  description: "Refund an order",
  parameters: Refund,
  needsApproval: async (_, args, id) => (await refund.propose(args, { id })).state === "waiting",
  execute: async (args, _, call) => (await refund(args, { id: call?.toolCall?.callId, wait: true })).reply,
  errorFunction: (_, error) => String(error), // by default, the model is only told to try again
});
export const agent = new Agent({ name: "Support", tools: [refundTool] });

export async function resume(saved: string) {
  const state = await RunState.fromString(agent, saved);
  for (const call of state.getInterruptions()) if (call.name === "refund") state.approve(call);
  return run(agent, state);
}
