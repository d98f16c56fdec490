import { ToolLoopAgent, tool, type LanguageModel } from "ai";
import { Refund, refund } from "./shop.js";

const refundTool = tool({
  description: "Refund an order",
  inputSchema: Refund,
  execute: async (args, { toolCallId: id }) => (await refund(args, { id, wait: true })).reply,
});

export const support = (model: LanguageModel) =>
  new ToolLoopAgent({
    model,
    tools: { refund: refundTool },
    toolApproval: {
      refund: async (args, { toolCallId: id }) =>
        (await refund.propose(args, { id })).state === "waiting" ? "user-approval" : "approved",
    },
  });
