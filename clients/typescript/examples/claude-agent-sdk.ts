import { createSdkMcpServer, tool, type Options } from "@anthropic-ai/claude-agent-sdk";
import { Refund, countersign, refund } from "./shop.js";

const refundTool = tool("refund", "Refund an order", Refund.shape, async (args, extra) => {
  const id = (extra as { _meta: Record<string, string> })._meta["claudecode/toolUseId"];
  return { content: [{ type: "text", text: JSON.stringify((await refund(args, { id })).reply) }] };
});

export const support = (): Options => ({
  mcpServers: { shop: createSdkMcpServer({ name: "shop", tools: [refundTool] }) },
  async canUseTool(name, input, { toolUseID: id, signal }) {
    if (name !== "mcp__shop__refund") return { behavior: "deny", message: "Only refunds are allowed." };
    return refund
      .propose(Refund.parse(input), { id })
      .then(({ action }) => countersign.wait(action, { signal }))
      .then(() => ({ behavior: "allow" }), (error: unknown) => ({ behavior: "deny", message: String(error) }));
  },
});
