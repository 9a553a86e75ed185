// tests/system/mcp runs these tests, with a broker's SANDBOX_BROKER_URL and SANDBOX_BROKER_TOKEN.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

export function overStdio(args = [], variables = {}) {
  const env = { ...process.env, ...variables };
  return new StdioClientTransport({ command: process.env.BERTH, args: ["mcp", ...args], env });
}

export function overHttp(sandbox) {
  const url = new URL(`/mcp?sandbox=${sandbox}`, process.env.SANDBOX_BROKER_URL);
  const headers = { Authorization: `Bearer ${process.env.SANDBOX_BROKER_TOKEN}` };
  return new StreamableHTTPClientTransport(url, { requestInit: { headers } });
}

/** A client that is closed when the test ends. `use` must succeed, and `misuse` must fail. */
export async function connect(t, transport) {
  const client = new Client({ name: "test", version: "1" });
  const complaints = [];
  client.onerror = (error) => complaints.push(error);
  await client.connect(transport);
  t.after(async () => {
    assert.deepEqual(complaints, []);
    await client.close();
  });
  const expecting = (isError) => async (name, input) => {
    const result = await client.callTool({ name, arguments: input });
    assert.equal(result.isError ?? false, isError, JSON.stringify(result).slice(0, 2000));
    return result.content[0].text ?? result.content[0];
  };
  const use = expecting(false);
  const output = async (command) =>
    (await use("shell", { command })).replace(/\n?\[exit code 0\]$/, "");
  return { client, use, misuse: expecting(true), output };
}

export async function berth(argv, variables = {}) {
  const options = { env: { ...process.env, ...variables } };
  return (await promisify(execFile)(process.env.BERTH, argv, options)).stdout;
}

export async function sandboxes() {
  return JSON.parse(await berth(["ls", "--json"]));
}
