// An MCP client, doing what an agent's would:
//
//   npm install @modelcontextprotocol/sdk
//   node examples/mcp.js
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "example", version: "1" });
const args = ["mcp", "--local", "--sandbox", "mcp-example"];
await client.connect(new StdioClientTransport({ command: "berth", args, env: process.env }));

async function use(name, input = {}) {
  const { content } = await client.callTool({ name, arguments: input });
  console.log(content[0].text);
}

await use("write_file", { path: "greet.sh", content: "echo hello\n" });
await use("checkpoint");
await use("edit_file", { path: "greet.sh", old_text: "hello", new_text: "goodbye" });
await use("diff");
await use("rollback");
await use("shell", { command: "sh greet.sh" });
await client.close();
