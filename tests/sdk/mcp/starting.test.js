import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";

import { berth, connect, overHttp, overStdio, sandboxes } from "./support.js";

const NO_BROKER = { SANDBOX_BROKER_URL: "", SANDBOX_BROKER_TOKEN: "" };

test("listing tools makes no sandbox, and using one does", async (t) => {
  for (const transport of [overStdio(), overHttp("mcp")]) {
    const { client } = await connect(t, transport);
    const { tools } = await client.listTools();
    assert.equal(tools.length, 12);
    assert.match(client.getInstructions(), /sandbox/);
    await client.ping();
  }
  assert.deepEqual(await sandboxes(), []);
  await (await connect(t, overStdio())).use("shell", { command: "true" });
  assert.deepEqual(
    (await sandboxes()).map(({ name }) => name),
    ["mcp"],
  );
});

for (const variables of [NO_BROKER, { SANDBOX_BROKER_URL: "" }, { SANDBOX_BROKER_TOKEN: " " }]) {
  test(`every tool says how to enable sandboxes, given ${JSON.stringify(variables)}`, async (t) => {
    const { client, misuse } = await connect(t, overStdio([], variables));
    for (const { name } of (await client.listTools()).tools) {
      const text = await misuse(name, {});
      assert.match(text, /^Sandboxes are not enabled: .*SANDBOX_BROKER_TOKEN.*--local/);
      assert.ok(text.includes(`${Object.keys(variables)[0]} is not set`));
    }
    assert.ok(!existsSync(process.env.BERTH_HOME));
  });
}

test("a wrong token is a tool's error", async (t) => {
  const { misuse } = await connect(t, overStdio([], { SANDBOX_BROKER_TOKEN: "wrong" }));
  assert.match(await misuse("glob", { pattern: "*" }), /check SANDBOX_BROKER_TOKEN/);
});

test("options shape the sandbox, also after it has been removed", async (t) => {
  const options = ["--sandbox", "shaped", "--env", "WORD=given", "--workspace", "app"];
  const { use, output } = await connect(t, overStdio(options));
  await use("write_file", { path: "kept", content: "file" });
  await berth(["rm", "shaped"]);
  assert.equal(await output("echo $WORD $(cat kept)"), "given file");
});

test("--local starts the private broker at the first use, whatever the variables say", async (t) => {
  const { client, use, output } = await connect(t, overStdio(["--local"]));
  await client.listTools();
  assert.ok(!existsSync(process.env.BERTH_HOME));
  assert.equal(await output("echo private > mark; cat mark"), "private");
  assert.equal(await berth(["exec", "mcp", "--", "cat", "mark"], NO_BROKER), "private\n");

  assert.match(await use("preview_url", { port: 80 }), /^http:\/\/80-\w+\.localhost:\d+\//);
  await berth(["daemon", "stop"], NO_BROKER);
  assert.equal(await output("cat mark"), "private");
  await berth(["rm", "mcp"], NO_BROKER);
  await berth(["daemon", "stop"], NO_BROKER);
});
