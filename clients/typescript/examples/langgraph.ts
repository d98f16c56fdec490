import { tool, type ToolRuntime } from "@langchain/core/tools";
import { interrupt } from "@langchain/langgraph";
import { Refund, refund } from "./shop.js";

export const refundTool = tool(
  async (args, { toolCallId: id }: ToolRuntime) => {
    let call;
    while ((call = await refund.propose(args, { id })).state === "waiting") interrupt(call);
    return (await refund(args, { id })).reply;
  },
  { name: "refund", description: "Refund an order", schema: Refund },
);
