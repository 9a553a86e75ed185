// Modal's SDK against its stand-in: credentials, faults, and calls that are repeated.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { afterEach, test } from "node:test";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { connect, newClient, output } from "./modal_client.js";
import { control, reset, standIn } from "./support.js";

const UNAUTHENTICATED = { code: 16 };

const fault = (name, fields) => control("fault", { method: "POST", path: `/${name}$`, ...fields });
const calls = async (name) =>
  (await control("requests")).filter(({ path }) => path.endsWith(`/${name}`));

afterEach(async () => {
  const unused = await control("pending_faults");
  await reset();
  assert.deepEqual(unused, []);
});

/** A call over TLS that the SDK would not make. `strings` are the fields numbered from 1. */
async function bareCall(path, headers, strings = [], tail = []) {
  const client = new grpc.Client(new URL(standIn.tls_url).host, grpc.credentials.createSsl());
  const fields = strings.flatMap((text, i) => [8 * i + 10, text.length, ...Buffer.from(text)]);
  const same = (bytes) => bytes;
  const call = promisify(client.makeUnaryRequest).bind(client, path, same, same);
  return call(Buffer.from([...fields, ...tail]), grpc.Metadata.fromHttp2Headers(headers))
    .finally(() => client.close());
}

test("the key pair and the metadata are required", async () => {
  await assert.rejects(connect({ tokenSecret: "as-wrong" }), UNAUTHENTICATED);
  await connect();
  const [{ path, headers }] = await calls("AppGetOrCreate");
  const without = (name) => bareCall(
    path, Object.fromEntries(Object.entries(headers).filter(([key]) => key !== name)), ["tests"]);
  await without("x-modal-libmodal-version");
  await assert.rejects(without("x-modal-token-id"), UNAUTHENTICATED);
  await assert.rejects(without("x-modal-auth-token"), UNAUTHENTICATED);
  for (const name of ["x-modal-client-type", "x-modal-client-version", "x-modal-host"]) {
    await assert.rejects(without(name), new RegExp(name));
  }
});

test("the router wants its task's token, a snapshot's ttl, and input with no gap", async () => {
  const { create } = await connect();
  await (await create()).exec(["cat"]);
  await (await create()).exec(["cat"]);
  const [own, other] = await calls("TaskExecStart");
  const call = (name, tail, { headers } = own) => bareCall(
    own.path.replace("TaskExecStart", name), headers, [own.body.task_id, own.body.exec_id], tail);
  const thirdField = [24, 60];
  await call("TaskExecStdinWrite", []);
  await assert.rejects(call("TaskExecStdinWrite", thirdField), /Expected offset 0, got 60/);
  await assert.rejects(call("TaskExecStdinWrite", [], other), /not for this task/);
  await assert.rejects(call("TaskExecStdinWrite", [], { headers: {} }), UNAUTHENTICATED);
  await call("TaskSnapshotFilesystem", thirdField);
  await assert.rejects(call("TaskSnapshotFilesystem", []), /ttl_seconds is required/);
});

test("tokens expire on the vendor's clock, on both services", async () => {
  const { create } = await connect();
  // The SDK asks for a new router token only if its own has less than 30 s left.
  await control("set", { token_seconds: 20 });
  const renewing = await create({ timeoutMs: 3_600_000 });
  await control("set", { token_seconds: 100 });
  const unsuspecting = await create();
  await output(unsuspecting, "true");
  await control("advance", 100);
  await output(renewing, "true");
  assert.equal((await calls("SandboxGetCommandRouterAccess")).length, 1);
  await assert.rejects(unsuspecting.exec(["true"]), UNAUTHENTICATED);

  await control("advance", 1100);
  await assert.rejects(renewing.poll(), UNAUTHENTICATED);
  assert.equal(await (await newClient().sandboxes.fromId(renewing.sandboxId)).poll(), null);
});

test("a lost reply makes a second sandbox only if its key is forgotten", async () => {
  const { create } = await connect();
  await fault("SandboxCreateV2", { lose_reply: true });
  await create();
  assert.equal((await control("sandboxes")).length, 1);
  await control("set", { forgets_idempotency_keys: true });
  await fault("SandboxCreateV2", { lose_reply: true });
  await create();
  assert.equal((await control("sandboxes")).length, 3);
  assert.equal((await calls("SandboxCreateV2"))[0].body.definition.timeout_secs, 300);
});

test("lost replies repeat no command, input, output or snapshot", async () => {
  const sandbox = await (await connect()).create();
  for (const name of ["ExecStart", "ExecStdinWrite", "ExecStdioRead", "SnapshotFilesystem"]) {
    await fault(`Task${name}`, { lose_reply: true });
  }
  const command = await sandbox.exec(["sh", "-c", "echo ran >>/count; cat"]);
  const reader = command.stdout.getReader();
  await command.stdin.writeText("one");
  assert.equal((await reader.read()).value, "one");
  await command.stdin.writeText("two");
  assert.equal((await reader.read()).value, "two");
  await control("cut_streams");
  await command.stdin.close();
  assert.ok((await reader.read()).done);
  assert.deepEqual((await calls("TaskExecStdioRead")).map(({ body }) => body.offset),
    [undefined, 3, 6]);
  assert.equal(await output(sandbox, "cat /count"), "ran");

  const { imageId } = await sandbox.snapshotFilesystem();
  const snapshots = (await control("artifacts")).filter(({ source }) => source);
  assert.deepEqual(snapshots.map(({ id, source }) => [id, source]), [[imageId, sandbox.sandboxId]]);
});

test("streamed input can be resumed", async () => {
  const sandbox = await (await connect()).create();
  const bytes = randomBytes(1 << 20);
  await fault("TaskExecStdinWriteStream", { drop: true });
  await fault("TaskExecStdinWriteStream", { lose_reply: true });
  const cat = await sandbox.exec(["cat"], { mode: "binary" });
  const source = { readFrom: (offset) => [bytes.subarray(offset)] };
  assert.equal(await cat._stdinWriteStream(source), bytes.length);
  assert.ok(bytes.equals(await cat.stdout.readBytes()));
  assert.equal((await calls("TaskExecStdinStatus")).length, 2);
});

test("the SDK knows a throttle on both services, and meets each other fault", async () => {
  const { create, modal } = await connect();
  await fault("SandboxCreateV2", { status: 429, retry_after: 0.1 });
  await fault("TaskExecStart", { status: 429, retry_after: 0.1 });
  await output(await create(), "true");
  for (const name of ["SandboxCreateV2", "TaskExecStart"]) {
    assert.deepEqual((await calls(name)).map(({ headers }) => headers["x-throttle-retry-attempt"]),
      ["0", "1"]);
  }
  const meet = async (fields, options) => {
    await fault("AppGetOrCreate", fields);
    return modal.cpClient.appGetOrCreate({ appName: "tests" }, { retries: 0, ...options });
  };
  await assert.rejects(meet({ status: 403 }), { code: 7 });
  await assert.rejects(meet({ status: 503 }), { code: 14 });
  await assert.rejects(meet({ hang: true }, { timeoutMs: 300 }), { code: 4 });
  await assert.rejects(meet({ garbage: true }), /pars/);
  assert.equal((await meet({ empty: true })).appId, "");
});

test("a router is reached by the port that its client came by", async (t) => {
  const { sandboxId } = await (await connect()).create();
  const routerUrl = async () =>
    (await newClient().cpClient.sandboxGetCommandRouterAccess({ sandboxId })).url;
  assert.equal(await routerUrl(), standIn.url.replace("http:", "https:"));
  process.env.MODAL_SERVER_URL = standIn.tls_url;
  t.after(() => { process.env.MODAL_SERVER_URL = standIn.url; });
  assert.equal(await routerUrl(), standIn.tls_url);
});
