// Connects a major version of the official TypeScript client to a command. Each
// line of standard input is a request, and each line of output its result, with
// the links that the client was offered meanwhile. It declines them all.
import { createInterface } from "node:readline";

const [major, command, ...args] = process.argv.slice(2);
const [{ Client }, { StdioClientTransport }] = await Promise.all(
  major === "1"
    ? [import("@modelcontextprotocol/sdk/client/index.js"), import("@modelcontextprotocol/sdk/client/stdio.js")]
    : [import("@modelcontextprotocol/client"), import("@modelcontextprotocol/client/stdio")],
);
const elicit = major === "1" ? (await import("@modelcontextprotocol/sdk/types.js")).ElicitRequestSchema : "elicitation/create";
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { url: {} } }, versionNegotiation: { mode: { pin: "2026-07-28" } } },
);
const links = [];
client.setRequestHandler(elicit, ({ params }) => {
  links.push(params.url);
  return { action: "decline" };
});
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
for await (const line of createInterface({ input: process.stdin })) {
  const { method, ...params } = JSON.parse(line);
  const result = await client[method ?? (params.name ? "callTool" : "listTools")](params);
  console.log(JSON.stringify({ ...result, links: links.splice(0) }));
}
await client.close();
