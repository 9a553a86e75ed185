import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { afterEach, test } from "node:test";

import { control, reset, standIn, until } from "./support.js";
import {
  PORT, SERVE, TRY_INTERNET, advance, assertFields, set, stateOf, statusOf, truthOf, upgrade,
} from "./probes.js";

// Static calls take these from nowhere else.
process.env.OPENCOMPUTER_API_URL = standIn.url;
process.env.OPENCOMPUTER_API_KEY = standIn.key;
const { Sandbox } = await import("@opencomputer/sdk");
const { Snapshots } = await import("@opencomputer/sdk/node");

const refused = (promise, status) => assert.rejects(promise, new RegExp(`: ${status}\\b`));
const output = async (sandbox, script) => (await sandbox.exec.run(script)).stdout.trim();
const urlOf = (sandbox) => `https://${sandbox.getPreviewDomain(PORT)}`;
const statuses = async (sandbox) => (await sandbox.listCheckpoints()).map(({ status }) => status);

/** For what the SDK has no call or no option for. */
async function call(method, path, body) {
  const headers = { "X-API-Key": standIn.key, "Content-Type": "application/json" };
  return fetch(`${standIn.url}/api${path}`, { method, headers, body: JSON.stringify(body) });
}

function listener() {
  const heard = { stdout: "", stderr: "" };
  const onStdout = (bytes) => (heard.stdout += Buffer.from(bytes).toString("latin1"));
  const onStderr = (bytes) => (heard.stderr += Buffer.from(bytes).toString("latin1"));
  return { heard, onStdout, onStderr };
}

afterEach(reset);

test("a sandbox has a tier's size, within the plan and the quota", async () => {
  const memoryOf = async (size) => (await truthOf((await Sandbox.create(size)).id)).memory_mib;
  assert.deepEqual(await Promise.all([{}, { cpuCount: 1 }, { cpuCount: 2 }].map(memoryOf)),
    [4096, 1024, 8192]);
  await refused(Sandbox.create({ cpuCount: 2, memoryMB: 4096 }), 400);
  await refused(Sandbox.create({ template: "absent" }), 400);
  await refused(Sandbox.create({ apiKey: "wrong" }), 401);
  await set({ max_memory_mb: 4096, max_running: 4 });
  await refused(Sandbox.create({ memoryMB: 8192 }), 402);
  const last = await Sandbox.create({ memoryMB: 4096 });
  await refused(Sandbox.create(), 429);
  await last.hibernate();
  await set({ has_credit: false });
  await refused(Sandbox.create(), 402);
  await set({ has_credit: true });
  await last.wake();
});

test("a named snapshot boots, and a missing one fails inside a successful stream", async () => {
  await set({ snapshots: ["tools"] });
  assert.equal((await new Snapshots().get("tools")).status, "ready");
  await refused(new Snapshots().get("absent"), 404);
  assert.equal((await truthOf((await Sandbox.create({ snapshot: "tools" })).id)).origin, "tools");
  await assert.rejects(Sandbox.create({ snapshot: "absent" }), /Build failed/);
  assert.equal((await call("POST", "/sandboxes", { snapshot: "absent" })).status, 404);
});

test("asking for no network changes nothing", async () => {
  const { sandboxID } = await (await call("POST", "/sandboxes", { networkEnabled: false })).json();
  assert.equal(await output(await Sandbox.connect(sandboxID), TRY_INTERNET), "internet");
});

test("a buffered command runs unprivileged, and its output is text", async () => {
  const { exec, id } = await Sandbox.create({ envs: { SHIP: "tern" } });
  const script = "echo $SHIP $WORD $PWD $(id -un) $(sudo id -un); printf '\\377' >&2; exit 3";
  assert.deepEqual(await exec.run(script, { env: { WORD: "one" }, cwd: "/tmp" }),
    { exitCode: 3, stdout: "tern one /tmp user root\n", stderr: "\ufffd" });
  assert.equal((await exec.run("sleep 60", { timeout: 1 })).exitCode, -1);
  await control("fault", { method: "POST", path: "/run-async$", status: 404 });
  assert.equal((await exec.run("echo at once")).stdout, "at once\n");
  assert.equal((await control("requests")).at(-1).path, `/api/sandboxes/${id}/exec/run`);
});

test("a stream has no end of input, and each attach replays it", async () => {
  const { exec } = await Sandbox.create();
  const first = listener();
  const session = await exec.start("sh", { args: ["-c", "echo hello >&2; exec cat"], ...first });
  session.sendStdin("");
  session.sendStdin(Uint8Array.of(0, 255));
  await until(() => first.heard.stdout === "\0\xff", "the input comes back");
  session.close();
  assert.equal(await session.done, -1);

  const second = listener();
  let replayed;
  const onScrollbackEnd = () => (replayed = { ...second.heard });
  const again = await exec.attach(session.sessionId, { ...second, onScrollbackEnd });
  assert.deepEqual(await until(() => replayed, "the replay ends"),
    { stdout: "\0\xff", stderr: "hello\n" });
  assert.equal((await exec.result(session.sessionId)).running, true);
  await again.kill();
  await again.done;
  assert.equal((await exec.result(session.sessionId)).running, false);
  await advance(300);
  await refused(exec.result(session.sessionId), 404);
});

test("only the last MiB is kept, and an abandoned command can be made to end", async () => {
  const { exec } = await Sandbox.create();
  const script = "head -c 3000000 /dev/zero; echo end; exit 7";
  const { sessionId, done } = await exec.start("sh", { args: ["-c", script] });
  assert.equal(await done, 7);
  const { heard, onStdout } = listener();
  assert.equal(await (await exec.attach(sessionId, { onStdout })).done, 7);
  assert.ok(heard.stdout.endsWith("\0end\n") && heard.stdout.length <= 1 << 20);
  assert.equal((await exec.result(sessionId)).truncated, true);

  const brief = await exec.start("cat", { maxRunAfterDisconnect: 10 });
  const lasting = await exec.start("cat");
  for (const each of [lasting, brief]) each.close();
  await until(async () => {
    await advance(10);
    return !(await exec.result(brief.sessionId)).running;
  }, "it is killed");
  assert.equal((await exec.result(lasting.sessionId)).running, true);
});

test("files travel exactly, belong to root, and are a 500 when missing", async () => {
  const sandbox = await Sandbox.create();
  const bytes = randomBytes(4 << 20);
  await sandbox.files.write("/opt/hold/cargo", bytes);
  assert.ok(bytes.equals(await sandbox.files.readBytes("/opt/hold/cargo")));
  assert.equal(await output(sandbox, "stat -c '%U %a' /opt/hold/cargo"), "root 644");
  await refused(sandbox.files.read("absent"), 500);
  await sandbox.kill();
  await refused(sandbox.files.read("/opt/hold/cargo"), 410);
  await refused(sandbox.exec.run("true"), 410);
  assert.equal((await Sandbox.connect(sandbox.id)).status, "stopped");
});

test("port traffic neither delays hibernation nor ends it", async () => {
  const sandbox = await Sandbox.create({ timeout: 600 });
  for (const touch of [() => output(sandbox, SERVE), () => sandbox.files.write("note", "kept"),
    () => sandbox.setTimeout(600)]) {
    await advance(400);
    assert.equal(await stateOf(sandbox.id), "running");
    await touch();
  }
  const stream = await sandbox.exec.start("cat");
  await advance(400);
  const socket = await upgrade(urlOf(sandbox));
  await advance(200);
  await until(() => socket.closed, "the connection is cut");
  assert.equal(await stream.done, -1);
  assert.equal(await statusOf(urlOf(sandbox)), 503);
  await refused(sandbox.hibernate(), 400);

  assert.equal(await sandbox.files.read("note"), "kept");
  const reads = (await control("requests")).filter((each) => each.method === "GET");
  assert.ok(reads.filter(({ query }) => query.path).length > 1, "the first is told to wait");
  assert.equal(await statusOf(urlOf(sandbox)), 200);
  await advance(600);
  assert.equal(await stateOf(sandbox.id), "hibernated");
  assert.equal((await sandbox.exec.result(stream.sessionId)).running, true);
  await refused(sandbox.wake(), 400);
  await sandbox.hibernate();
  await sandbox.wake();
  await advance(6000);
  assert.equal(await sandbox.isRunning(), true);
});

test("a port can ask for a token", async () => {
  await refused(Sandbox.create({ previewAuth: { token: "short" } }), 400);
  const sandbox = await Sandbox.create({ previewAuth: {} });
  const url = `https://${(await sandbox.createPreviewURL({ port: PORT })).hostname}`;
  const token = sandbox.previewAuthToken;
  assert.equal(url, urlOf(sandbox));
  await output(sandbox, SERVE);
  assert.equal(await statusOf(url), 401);
  assert.equal(await statusOf(url, { Authorization: `Bearer ${standIn.key}` }), 401);
  assert.equal(await statusOf(url, { Authorization: `Bearer ${token}` }), 200);
  assert.equal(await statusOf(url, { "X-OC-Preview-Token": token }), 200);
  assert.equal((await Sandbox.connect(sandbox.id)).previewAuthToken, "");
  const next = await sandbox.rotatePreviewAuthToken();
  assert.equal(await statusOf(url, { Authorization: `Bearer ${token}` }), 401);
  assert.equal(await statusOf(url, { Authorization: `Bearer ${next}` }), 200);
});

test("inspecting and listing lag, and a list has only the newest", async () => {
  const list = async () => (await (await call("GET", "/sandboxes")).json())
    .map(({ sandboxID, status, metadata }) => [sandboxID, status, metadata]);
  const old = await Sandbox.create({ metadata: { ship: "tern" } });
  await set({ list_lag: 600 });
  const recent = await Sandbox.create();
  await old.kill();
  await refused(Sandbox.connect(recent.id), 404);
  assert.deepEqual(await list(), [[old.id, "running", undefined]]);
  await advance(600);
  const both = [[recent.id, "running", undefined], [old.id, "stopped", undefined]];
  assert.deepEqual(await list(), both);
  await set({ list_limit: 1 });
  assert.deepEqual(await list(), both.slice(0, 1));
});

test("a checkpoint outlives its source, whose id deleting it needs", async () => {
  const source = await Sandbox.create({ cpuCount: 2, previewAuth: {} });
  await source.files.write("note", "before");
  const { id, status } = await source.createCheckpoint("kept", { kind: "disk_only" });
  assert.equal(status, "processing");
  await refused(source.createCheckpoint("kept"), 409);
  const copy = await Sandbox.createFromCheckpoint(id, { timeout: 60, envs: { SHIP: "tern" } });
  await source.kill();
  await advance(600);
  assertFields(await truthOf(copy.id), { state: "running", cpus: 2, origin: id });
  assert.equal(await output(copy, `${SERVE}; echo $SHIP; cat note`), "tern\nbefore");
  assert.equal(await statusOf(urlOf(copy)), 200);

  await copy.deleteCheckpoint(id);
  assert.deepEqual(await statuses(source), ["ready"]);
  await source.deleteCheckpoint(id);
  await refused(Sandbox.createFromCheckpoint(id), 404);
});

test("checkpoints are capped by kind, and need their source until they are ready", async () => {
  const source = await Sandbox.create();
  await source.hibernate();
  await refused(source.createCheckpoint("asleep"), 400);
  await source.wake();
  await set({ change_delay: 600 });
  for (let count = 0; count < 10; count++) await source.createCheckpoint(`full-${count}`);
  await refused(source.createCheckpoint("eleventh"), 400);
  const { id } = await source.createCheckpoint("eleventh", { kind: "disk_only" });
  await source.kill();
  await advance(600);
  await until(async () => (await statuses(source)).every((each) => each === "failed"), "all fail");
  await refused(Sandbox.createFromCheckpoint(id), 400);
});

test("the tests' controls show through the SDK", async () => {
  const sandbox = await Sandbox.create();
  const status = async () => (await Sandbox.connect(sandbox.id)).status;
  await control("act", "lose_artifact", (await sandbox.createCheckpoint("lost")).id);
  assert.deepEqual(await statuses(sandbox), []);
  await control("act", "state", sandbox.id, "drifting");
  assert.equal(await status(), "drifting");
  await control("act", "state", sandbox.id, null);
  await control("act", "stop", sandbox.id);
  assert.equal(await status(), "hibernated");
  await control("act", "destroy", sandbox.id);
  assert.deepEqual([await status(), await control("sandboxes")], ["stopped", []]);
});
