// What berth cannot do is refused in so many words, and never silently ignored.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { createSandbox, e2b, isOldSdk } from "../support.js";
import { fails } from "./support.js";

const { Sandbox, SandboxError, Secret, Template, Volume } = e2b;

const NOT_SUPPORTED = /not supported/;

const EGRESS_OPTIONS = {
  "network rules": { rules: { "api.invalid": [{ transform: { headers: { "X-Key": "k" } } }] } },
  "an egress proxy": { egressProxy: { address: "proxy.invalid:1080" } },
  ...(!isOldSdk && { "DNS servers": { dnsServers: ["127.0.0.1"] } }),
};

const CREATE_OPTIONS = {
  ...Object.fromEntries(
    Object.entries(EGRESS_OPTIONS).map(([feature, network]) => [feature, { network }]),
  ),
  ...(!isOldSdk && { "HTTPS ports": { network: { httpsPorts: [8443] } } }),
  "volume mounts": { volumeMounts: { "/mnt/store": "store" } },
  "MCP servers": { mcp: { time: {} } },
  "MCP servers on the base template": { template: "base", mcp: { time: {} } },
  "workload identity": { iam: { tokens: { cloud: { audience: "crew", tokenType: "JWT-SVID" } } } },
};

for (const [feature, options] of Object.entries(CREATE_OPTIONS)) {
  test(`asking for ${feature} is refused, and leaves no sandbox`, async (t) => {
    const metadata = { attempt: randomUUID() };
    await fails(createSandbox(t, { ...options, metadata }), SandboxError, NOT_SUPPORTED);
    const plain = await createSandbox(t, { metadata });
    const listed = await Sandbox.list({ query: { metadata } }).nextItems();
    assert.deepEqual(listed.map(({ sandboxId }) => sandboxId), [plain.sandboxId]);
  });
}

for (const [feature, network] of Object.entries(EGRESS_OPTIONS)) {
  test(`a network update with ${feature} is refused whole`, async (t) => {
    const sandbox = await createSandbox(t);
    const denyOut = [e2b.ALL_TRAFFIC];
    await sandbox.updateNetwork({ denyOut });
    await fails(sandbox.updateNetwork(network), SandboxError, NOT_SUPPORTED);
    assert.deepEqual((await sandbox.getInfo()).network.denyOut, denyOut);
  });
}

test("options that are empty ask for nothing, and are accepted", async (t) => {
  const options = { network: { rules: {}, httpsPorts: [] }, volumeMounts: {}, iam: { tokens: {} } };
  const sandbox = await createSandbox(t, options);
  assert.equal(await sandbox.isRunning(), true);
});

test("a sandbox has no MCP gateway, and so no token for one", async (t) => {
  const sandbox = await createSandbox(t);
  assert.equal(sandbox.getMcpUrl(), `https://${sandbox.getHost(50005)}/mcp`);
  await fails(sandbox.getMcpToken(), e2b.FileNotFoundError);
});

test("the Volume API is refused", async () => {
  const calls = [
    () => Volume.create("store"),
    () => Volume.list(),
    () => Volume.getInfo("store"),
    () => Volume.connect("store"),
    () => Volume.destroy("store"),
  ];
  for (const call of calls) await fails(call(), e2b.VolumeError, NOT_SUPPORTED);
});

test("the Secret API is refused", async () => {
  const calls = [
    () => Secret.create("combination", "1-2-3"),
    () => Secret.list().nextItems(),
    () => Secret.getInfo("combination"),
    () => Secret.exists("combination"),
    () => Secret.update("combination", "4-5-6"),
    () => Secret.destroy("combination"),
  ];
  for (const call of calls) await fails(call(), e2b.SecretError, NOT_SUPPORTED);
});

test("registry credentials in a template are refused, and not repeated", async () => {
  const secret = "made-up-secret";
  const aws = { accessKeyId: "id", secretAccessKey: secret, region: "nowhere" };
  const templates = [
    Template().fromImage("base", { username: "crew", password: secret }),
    Template().fromAWSRegistry("base", aws),
    Template().fromGCPRegistry("base", { serviceAccountJSON: { key: secret } }),
  ];
  for (const template of templates) {
    const building = Template.build(template, "private", { cpuCount: 1, memoryMB: 512 });
    const error = await fails(building, e2b.BuildError, NOT_SUPPORTED);
    assert.ok(!error.message.includes(secret));
  }
});
