import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { afterEach, test } from "node:test";

import { control, reset, standIn, until } from "./support.js";
import {
  PORT, SERVE, TRY_INTERNET, advance, assertFields, set, stateOf, statusOf, truthOf, untilState,
  upgrade,
} from "./probes.js";

const { Sandbox, Snapshot } = await import("@vercel/sandbox");

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;

// The SDK has no option for its address.
const redirectedTo = (base) => (url, options) =>
  fetch(base + url.replace(/^https:\/\/vercel\.com\/api/, ""), options);
const account = {
  token: standIn.key, teamId: standIn.team, projectId: standIn.project,
  fetch: redirectedTo(`${standIn.url}/api`),
};

const create = (options) => Sandbox.create({ ...account, ...options });
const get = (name, options) => Sandbox.get({ ...account, name, resume: false, ...options });
const boot = ({ snapshotId }, options) =>
  create({ source: { type: "snapshot", snapshotId }, ...options });
const output = async (target, script) =>
  (await (await target.runCommand("sh", ["-c", script])).stdout()).trim();
const artifacts = async () => (await control("artifacts")).map(({ id }) => id);

const refused = (promise, status, code) => assert.rejects(promise, ({ response, json }) => {
  assert.equal(response.status, status);
  if (code) assert.equal(json.error.code, code);
  return true;
});

afterEach(reset);

test("a sandbox is made as asked, within the plan", async () => {
  assertFields(await create(), { persistent: true, vcpus: 2, timeout: 5 * MINUTE_MS });
  const made = await create({
    name: "a", resources: { vcpus: 8 }, timeout: 45 * MINUTE_MS, tags: { ship: "tern" },
    env: { SHIP: "tern" }, image: "vercel/sandbox/ubuntu:latest", networkPolicy: "deny-all",
  });
  assertFields(await get("a", { fetch: redirectedTo(standIn.url) }),
    { status: "running", memory: 16384, tags: { ship: "tern" }, networkPolicy: "deny-all" });
  assertFields(await truthOf("a"), { cpus: 8, origin: "vercel/sandbox/ubuntu:latest" });
  assert.equal(await output(made, "echo $SHIP $(id -un) $PWD"), `tern user ${made.cwd}`);

  await refused(create({ name: "a" }), 409);
  for (const options of [
    { resources: { vcpus: 10 } }, { resources: { vcpus: 3 } }, { timeout: 46 * MINUTE_MS },
    { tags: { a: "1", b: "2", c: "3", d: "4", e: "5", f: "6" } }, { name: "a b" },
    { ports: [80] }, { snapshotExpiration: 1000 },
  ]) await refused(create(options), 400);
  await refused(get("b"), 404);
  await refused(get("a", { token: "wrong" }), 403);
  await refused(get("a", { teamId: "team_other" }), 403);
  await refused(get("a", { projectId: "prj_other" }), 404);
});

test("each call needs the team, and the project under the right name", async () => {
  const statusWith = async (query) => (await fetch(`${standIn.url}/v2/sandboxes?${query}`,
    { headers: { Authorization: `Bearer ${standIn.key}` } })).status;
  assert.equal(await statusWith(`teamId=${standIn.team}&project=${standIn.project}`), 200);
  assert.equal(await statusWith(`teamId=${standIn.team}&projectId=${standIn.project}`), 400);
  assert.equal(await statusWith(`project=${standIn.project}`), 400);
});

test("a command is awaited or detached, and its output is text", async () => {
  const sandbox = await create();
  const done = await sandbox.runCommand({
    cmd: "sh", args: ["-c", "cat; echo $WORD $PWD $(id -un); printf '\\377' >&2; exit 3"],
    env: { WORD: "é" }, cwd: "/tmp", sudo: true,
  });
  assert.deepEqual([done.exitCode, await done.stdout(), await done.stderr()],
    [3, "é /tmp root\n", "\ufffd"]);
  await refused(sandbox.runCommand("absent"), 400);
  assert.equal((await sandbox.runCommand("sleep", ["60"], { timeoutMs: 100 })).exitCode, 137);

  const waiting = await sandbox.runCommand({
    cmd: "sh", args: ["-c", "echo one; until [ -e go ]; do sleep 0.02; done; echo two"],
    detached: true,
  });
  const logs = waiting.logs();
  assert.equal((await logs.next()).value.data, "one\n");
  assert.equal((await sandbox.getCommand(waiting.cmdId)).exitCode, null);
  await sandbox.runCommand("touch", ["go"]);
  assert.equal((await logs.next()).value.data, "two\n");
  assert.equal((await waiting.wait()).exitCode, 0);
  assert.equal(await waiting.stdout(), "one\ntwo\n");

  const cutShort = (await sandbox.runCommand({
    cmd: "sh", args: ["-c", "echo begun; sleep 60"], detached: true,
  })).logs();
  await cutShort.next();
  await sandbox.stop();
  await assert.rejects(cutShort.next(), { code: "sandbox_stream_closed" });
});

test("files travel exactly, with the rights of the unprivileged user", async () => {
  const sandbox = await create();
  const content = randomBytes(4 << 20);
  await sandbox.writeFiles([{ path: "hold/cargo", content, mode: 0o755 }]);
  assert.ok(content.equals(await sandbox.readFileToBuffer({ path: "hold/cargo" })));
  assert.equal(await output(sandbox, "stat -c '%U %a' hold/cargo"), "user 755");
  assert.equal(await sandbox.readFileToBuffer({ path: "absent" }), null);
  await refused(sandbox.writeFiles([{ path: "/etc/cargo", content: "tea" }]), 400);
});

test("a resume is a new session, with the files but not the processes", async () => {
  const sandbox = await create({ name: "a", keepLastSnapshots: { count: 1 } });
  const first = sandbox.currentSession();
  await output(sandbox, `echo kept > note; ${SERVE}`);
  await set({ change_delay: 600 });
  const stopping = sandbox.stop();
  await untilState("a", "stopping");
  await refused(output(first, "true"), 422, "sandbox_stopping");
  await set({ change_delay: 0 });
  const { snapshot } = await stopping;
  await refused(output(first, "true"), 410);
  assertFields(await get("a"), { status: "stopped", currentSnapshotId: snapshot.id });

  assert.equal(await output(sandbox, "cat note; grep -l python /proc/*/comm"), "kept");
  assert.notEqual(sandbox.currentSession().sessionId, first.sessionId);
  const { json } = await (await sandbox.ensureClient()).getSession({ sessionId: first.sessionId });
  assert.equal(json.session.status, "stopped");
  const latest = (await sandbox.stop()).snapshot;
  assert.deepEqual(await artifacts(), [latest.id]);
  await advance(600);
  await refused(get("a", { resume: true }), 410, "snapshot_not_found");
});

test("a session ends on time, and what is not persistent ends with it", async () => {
  const sandbox = await create({ name: "a", persistent: false });
  await create({ name: "b" });
  await sandbox.extendTimeout(10 * MINUTE_MS);
  await refused(sandbox.extendTimeout(31 * MINUTE_MS), 400);
  await advance(14 * 60);
  assert.deepEqual([await stateOf("a"), await stateOf("b")], ["running", "stopped"]);
  await advance(60);
  await refused(get("a", { resume: true }), 410, "snapshot_not_found");
  assert.equal((await get("b", { resume: true })).status, "running");
});

test("a live change of network lasts for the session, and a stored one for the next", async () => {
  const sandbox = await create({ name: "a" });
  assert.equal(await output(sandbox, TRY_INTERNET), "internet");
  await sandbox.currentSession().update({ networkPolicy: "deny-all" });
  assert.equal(await output(sandbox, TRY_INTERNET), "blocked");
  await sandbox.stop();
  assert.equal(await output(sandbox, TRY_INTERNET), "internet");

  const networkPolicy = { allow: ["example.com"], subnets: { allow: ["198.51.100.0/24"] } };
  await sandbox.update({ networkPolicy, resources: { vcpus: 1 } });
  assert.deepEqual(sandbox.networkPolicy, networkPolicy);
  assert.equal((await truthOf("a")).cpus, 2);
  await sandbox.stop();
  assert.equal(await output(sandbox, TRY_INTERNET), "blocked");
  assert.equal((await truthOf("a")).cpus, 1);
});

test("only the declared ports of the present session are routed", async () => {
  const sandbox = await create({ ports: [PORT], networkPolicy: "deny-all" });
  const [{ url, subdomain }] = sandbox.routes;
  assert.equal(url, `https://${subdomain}.${standIn.domain}`);
  assert.equal(await statusOf(url), 502);
  await output(sandbox, SERVE);
  await sandbox.update({ ports: [] });
  assert.equal(await statusOf(url), 404);
  await sandbox.update({ ports: [PORT] });
  const socket = await upgrade(url);
  await sandbox.stop();
  await until(() => socket.closed, "the connection ends");
  await output(sandbox, SERVE);
  assert.deepEqual([await statusOf(url), await statusOf(sandbox.routes[0].url)], [410, 200]);
});

test("a list has pages and filters", async () => {
  await set({ page_size: 1 });
  for (const name of ["ab", "b", "aa"]) await create({ name, tags: { size: `${name.length}` } });
  const names = async (query) =>
    (await (await Sandbox.list({ ...account, ...query })).toArray()).map(({ name }) => name);
  assert.deepEqual(await names({ tags: { size: "2" } }), ["aa", "ab"]);
  assert.deepEqual(await names({ namePrefix: "a", sortBy: "name" }), ["ab", "aa"]);
  await refused(names({ namePrefix: "a" }), 400);
  await refused(names({ limit: 51 }), 400);
  await (await get("b")).delete();
  assert.deepEqual(await names({ sortOrder: "asc" }), ["ab", "aa"]);
});

test("a snapshot stops its session, and expires unless told not to", async () => {
  const source = await create({ name: "a" });
  await output(source, "echo before > note");
  await set({ change_delay: 600 });
  const lasting = await source.snapshot({ expiration: 0 });
  await refused(output(source.currentSession(), "true"), 422, "sandbox_snapshotting");
  await set({ change_delay: 0 });
  await output(source, "echo after > note");
  const forDay = await source.snapshot({ expiration: DAY_MS });
  const brief = await source.snapshot();
  await source.delete();
  await advance(3600);

  const listed = await (await Snapshot.list({ ...account, name: "a", limit: 2 })).toArray();
  assert.deepEqual(listed.map(({ status }) => status), ["deleted", "created", "created"]);
  await refused(boot(brief), 410, "snapshot_not_found");
  await refused(boot(lasting, { image: "vercel/sandbox/ubuntu:latest" }), 400);
  assert.equal(await output(await boot(lasting), "cat note"), "before");
  await forDay.delete();
  assert.equal((await Snapshot.get({ ...account, snapshotId: forDay.snapshotId })).status,
    "deleted");
});

test("deleting orphans spares only the snapshots that another sandbox uses", async () => {
  const source = await create();
  const used = await source.snapshot({ expiration: 0 });
  await source.snapshot({ expiration: 0 });
  await boot(used);
  await source.delete({ deleteOrphanSnapshots: true });
  await until(async () => (await artifacts()).length < 2, "the orphan goes");
  assert.deepEqual(await artifacts(), [used.snapshotId]);
});

test("the tests' controls show through the SDK", async () => {
  await control("fault", { method: "POST", path: "/v3/sandboxes$", lose_reply: true });
  await refused(create({ name: "a" }), 409);
  await control("fault", { method: "GET", path: "/a$", status: 429, retry_after: 30 });
  await refused(get("a"), 429);
  await control("act", "state", "a", "drifting");
  await assert.rejects(get("a"), /JSON is not valid/);
  await control("act", "state", "a", null);
  await control("act", "stop", "a");
  await control("act", "lose_artifact", (await get("a")).currentSnapshotId);
  await refused(get("a", { resume: true }), 410, "snapshot_not_found");
  await control("act", "destroy", "a");
  await refused(get("a"), 404);
});
