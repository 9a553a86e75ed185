import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { afterEach, test } from "node:test";

import { control, reset, standIn, until } from "./support.js";
import {
  PORT, SERVE, TRY_INTERNET, advance, assertFields, set, stateOf, statusOf, truthOf, untilState,
  upgrade,
} from "./probes.js";

const sdk = await import("@daytonaio/sdk");

const MINUTE = 60;
const DAY = 24 * 3600;
const options = { apiUrl: `${standIn.url}/api`, target: "us", useDeprecatedPolling: true };
const daytona = new sdk.Daytona({ ...options, apiKey: standIn.key });

const refused = (promise, statusCode) => assert.rejects(promise, { statusCode });
const output = async (sandbox, command) =>
  (await sandbox.process.executeCommand(command)).result.trim();

async function names(query) {
  const found = [];
  for await (const { name } of daytona.list(query)) found.push(name);
  return found;
}

afterEach(reset);

test("a sandbox is made as asked, and found by id or by name", async () => {
  const made = await daytona.create({ name: "a", envVars: { SHIP: "tern" }, user: "root" });
  assertFields(await daytona.get("a"), {
    id: made.id, state: "started", cpu: 1, memory: 1, disk: 3, autoStopInterval: 15,
    autoArchiveInterval: 7 * 24 * 60, autoDeleteInterval: -1, networkBlockAll: false,
  });
  assert.equal((await daytona.get(made.id)).name, "a");
  assert.equal(await output(made, "echo $SHIP $(id -un) $(sudo id -un)"), "tern user root");
  await refused(daytona.get("b"), 404);
  await refused(new sdk.Daytona({ ...options, apiKey: "wrong" }).get("a"), 401);

  await refused(daytona.create({ name: "a" }), 409);
  await refused(daytona.create({ snapshot: "daytona-medium", resources: { cpu: 2 } }), 400);
  await refused(daytona.create({ snapshot: "absent" }), 400);
  await refused(daytona.create({ target: "moon" }), 400);
  await refused(daytona.create({ labels: { number: 1 } }), 400);
  await set({ max_running: 1 });
  await refused(daytona.create({ snapshot: "daytona-medium" }), 400);
  await made.stop();
  const { id } = await daytona.create({ snapshot: "daytona-medium" });
  assertFields(await truthOf(id), { cpus: 2, memory_mib: 4096 });
  await refused(made.start(), 400);
});

test("a command's streams are merged as text, and it can time out", async () => {
  const { process } = await daytona.create();
  const script = "echo $WORD; pwd >&2; printf '\\377'; exit 3";
  assertFields(await process.executeCommand(script, "/tmp", { WORD: "one" }),
    { exitCode: 3, result: "one\n/tmp\n\ufffd" });
  assert.equal((await process.executeCommand("cat\necho unread")).result, "echo unread");
  assert.equal((await process.executeCommand("true", "/absent")).exitCode, -1);
  await assert.rejects(process.executeCommand("sleep 60 &", undefined, undefined, 1),
    sdk.DaytonaProcessExecutionTimeoutError);
  const detached = await process.executeCommand("sleep 60 &> /dev/null &", undefined, undefined, 9);
  assert.equal(detached.exitCode, 0);
});

test("files travel exactly, by the bulk routes and the simple ones", async () => {
  const sandbox = await daytona.create();
  const { fs } = sandbox;
  const bytes = randomBytes(4 << 20);
  await fs.uploadFile(bytes, "hold/cargo");
  assert.ok(bytes.equals(await fs.downloadFile("/home/user/hold/cargo")));
  assert.equal(await output(sandbox, "stat -c '%U %a' hold/cargo"), "user 644");
  await assert.rejects(fs.downloadFile("absent"), sdk.DaytonaFileNotFoundError);
  await refused(fs.uploadFile(bytes, "/etc/cargo"), 403);

  await fs.apiClient.uploadFile("/tmp/new/form", new Blob([bytes]));
  const reply = await fs.apiClient.downloadFile("/tmp/new/form", { responseType: "arraybuffer" });
  assert.ok(bytes.equals(reply.data));
  await refused(fs.apiClient.downloadFile("/tmp/absent"), 404);
  const put = (key) => fetch(`${sandbox.toolboxProxyUrl}/${sandbox.id}/files/upload-v2?path=raw`,
    { method: "POST", body: bytes, headers: { Authorization: `Bearer ${key}` } });
  assert.deepEqual([(await put("wrong")).status, (await put(standIn.key)).status], [401, 200]);
  assert.ok(bytes.equals(await fs.downloadFile("raw")));
});

test("changes take time, and keep the disk but not the processes", async () => {
  const sandbox = await daytona.create();
  await output(sandbox, `echo kept > note; ${SERVE}`);
  await refused(sandbox.start(), 400);
  await set({ change_delay: 600 });
  const stopping = sandbox.stop();
  await untilState(sandbox.id, "stopping");
  await refused(sandbox.start(), 409);
  await refused(sandbox.delete(), 409);
  await set({ change_delay: 0 });
  await stopping;
  await refused(sandbox.stop(), 400);
  await refused(output(sandbox, "true"), 400);
  await sandbox.start();
  assert.equal(await output(sandbox, "cat note; grep -l python /proc/*/comm"), "kept");
  await sandbox.delete();
  assert.equal(sandbox.state, "destroying");
  await untilState(sandbox.id, undefined);
  await refused(daytona.get(sandbox.id), 404);
});

test("an idle sandbox stops, is archived, and can still start", async () => {
  const sandbox = await daytona.create();
  const { url, token } = await sandbox.getPreviewLink(PORT);
  for (const touch of [() => output(sandbox, `echo kept > note; ${SERVE}`),
    () => sandbox.refreshActivity(), () => statusOf(url, { "X-Daytona-Preview-Token": token })]) {
    await advance(10 * MINUTE);
    await touch();
  }
  await advance(10 * MINUTE);
  assert.equal((await daytona.get(sandbox.id)).state, "started");
  await advance(5 * MINUTE);
  assert.equal(await stateOf(sandbox.id), "stopped");
  await advance(7 * DAY);
  assert.equal(await stateOf(sandbox.id), "archived");
  await sandbox.start();
  await sandbox.setAutostopInterval(0);
  await advance(DAY);
  assert.equal(await output(sandbox, "cat note"), "kept");
});

test("the timers that destroy count from the stop, or from the creation", async () => {
  const all = await Promise.all(
    [{ autoDeleteInterval: 0 }, { autoDeleteInterval: 5 }, { ttlMinutes: 10 }, { ttlMinutes: 10 }]
      .map((timers) => daytona.create(timers)));
  const survivors = async () => (await Promise.all(all.map(({ id }) => truthOf(id)))).map(Boolean);
  await Promise.all(all.map((each) => each.stop()));
  assert.deepEqual(await survivors(), [false, true, true, true]);
  await advance(5 * MINUTE);
  assert.deepEqual(await survivors(), [false, false, true, true]);
  await all[3].setTtl(10);
  await advance(5 * MINUTE);
  assert.deepEqual(await survivors(), [false, false, false, true]);
});

test("a list has pages, filters by label, and lags", async () => {
  await set({ page_size: 1 });
  for (const name of "abc") await daytona.create({ name, labels: { odd: `${name !== "b"}` } });
  assert.deepEqual(await names({ labels: { odd: "true" } }), ["c", "a"]);
  await set({ list_lag: 600 });
  await daytona.create({ name: "d" });
  await (await daytona.get("a")).delete(60, true);
  assert.deepEqual(await names(), ["c", "b", "a"]);
  await advance(600);
  assert.deepEqual(await names(), ["d", "c", "b"]);
  await refused(names({ limit: 201 }), 400);
});

test("the network can be blocked, except on the low tiers", async () => {
  const sandbox = await daytona.create({ networkBlockAll: true });
  assert.equal(await output(sandbox, TRY_INTERNET), "blocked");
  await sandbox.updateNetworkSettings({ networkBlockAll: false });
  assert.equal(await output(sandbox, TRY_INTERNET), "internet");
  await refused(sandbox.updateNetworkSettings({ networkAllowList: "203.0.113.10" }), 400);
  await sandbox.updateNetworkSettings({ networkAllowList: "198.51.100.0/24" });
  assert.equal(await output(sandbox, TRY_INTERNET), "blocked");
  await set({ fixed_network: true });
  await refused(sandbox.updateNetworkSettings({ networkBlockAll: true }), 400);
  await refused(daytona.create({ networkBlockAll: true }), 400);
  assert.equal(await output(await daytona.create(), TRY_INTERNET), "internet");
});

test("a port needs the token of the present run", async () => {
  const sandbox = await daytona.create({ networkBlockAll: true });
  const { url, token } = await sandbox.getPreviewLink(PORT);
  const showing = (shown) => ({ "X-Daytona-Preview-Token": shown });
  assert.equal(await statusOf(url, showing(token)), 502);
  await output(sandbox, SERVE);
  assert.deepEqual([await statusOf(url), await statusOf(url, showing(token))], [401, 200]);
  const socket = await upgrade(url, showing(token));
  await sandbox.stop();
  await until(() => socket.closed, "the connection ends");
  await sandbox.start();
  await output(sandbox, SERVE);
  assert.equal(await statusOf(url, showing(token)), 401);
  assert.equal(await statusOf(url, showing((await sandbox.getPreviewLink(PORT)).token)), 200);
});

test("a sandbox's snapshot outlives it, goes inactive unused, and is deleted by id", async () => {
  const source = await daytona.create();
  await output(source, "echo before > note");
  await source.createSnapshot("kept");
  assert.equal(await output(source, "echo after > note; cat note"), "after");
  await refused(source.createSnapshot("kept"), 409);
  await source.delete(60, true);
  assertFields((await control("artifacts"))[0], { source: source.id, source_state: "started" });

  await advance(13 * DAY);
  assert.equal((await daytona.snapshot.get("kept")).state, "active");
  await advance(DAY);
  await refused(daytona.create({ snapshot: "kept" }), 400);
  await daytona.snapshot.activate("kept");
  await until(async () => (await daytona.snapshot.get("kept")).state === "active", "it revives");
  await refused(daytona.create({ snapshot: "kept", target: "eu" }), 400);
  const copy = await daytona.create({ snapshot: "kept" });

  const { items, totalPages } = await daytona.snapshot.list(1, 2);
  assert.deepEqual([items[0].name, totalPages], ["kept", 2]);
  await refused(daytona.snapshot.delete({ id: "kept" }), 404);
  await daytona.snapshot.delete("kept");
  await until(async () => (await control("artifacts")).length === 0, "it is gone");
  assert.equal(await output(copy, "cat note"), "before");
});

test("a snapshot of an image has a size, and runs commands as root", async () => {
  await set({ missing_images: ["absent:1"] });
  const pull = (name, image, resources) => daytona.snapshot.create({ name, image, resources });
  await Promise.all([
    pull("debian", "debian:12", { cpu: 2, memory: 3 }),
    assert.rejects(pull("absent", "absent:1"), /Failed to pull/),
    refused(pull("untagged", "localhost:5000/debian"), 400),
    refused(pull("latest", "debian:latest"), 400),
    refused(pull("huge", "debian:12", { cpu: 5 }), 400),
  ]);
  const sandbox = await daytona.create({ snapshot: "debian" });
  assertFields(await truthOf(sandbox.id), { cpus: 2, memory_mib: 3072 });
  assert.equal(await output(sandbox, "id -un"), "root");
});

test("the tests' controls show through the SDK", async () => {
  await control("fault", { method: "POST", path: "/sandbox$", status: 429, retry_after: 7 });
  await assert.rejects(daytona.create(), ({ headers }) =>
    headers["retry-after-sandbox-create"] === "7" && !headers["retry-after"]);
  const sandbox = await daytona.create();
  await control("act", "state", sandbox.id, "drifting");
  assert.equal((await daytona.get(sandbox.id)).state, "drifting");
  await control("act", "state", sandbox.id, null);
  await control("act", "stop", sandbox.id);
  assert.equal((await daytona.get(sandbox.id)).state, "stopped");
  await sandbox.createSnapshot("lost");
  await control("act", "lose_artifact", (await daytona.snapshot.get("lost")).id);
  await refused(daytona.snapshot.get("lost"), 404);
  await control("act", "destroy", sandbox.id);
  await refused(daytona.get(sandbox.id), 404);
});
