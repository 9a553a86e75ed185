import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { afterEach, test } from "node:test";

import { control, reset, standIn, until } from "./support.js";

Object.assign(process.env, {
  E2B_API_URL: standIn.tls_url,
  E2B_API_KEY: standIn.key,
  E2B_DOMAIN: standIn.domain,
});
const { Sandbox, Template, ...e2b } = await import("e2b");

const MINUTE = 60_000;
const FILESYSTEM = { mode: "filesystem" };
const BACKGROUND = { background: true, timeoutMs: 0 };

afterEach(reset);

const output = async (sandbox, ...command) => (await sandbox.commands.run(...command)).stdout;
const stateOf = async (sandbox) => (await sandbox.getInfo()).state;
const isAlive = async (sandbox, name) => (await output(sandbox, `pgrep -x ${name}; true`)) !== "";
const browse = (sandbox) => output(sandbox, "curl -s http://203.0.113.10/ || printf blocked");

async function pages(paginator, field) {
  const found = [];
  while (paginator.hasNext) found.push((await paginator.nextItems()).map((each) => each[field]));
  return found;
}

test("a sandbox is created, described and killed", async () => {
  await assert.rejects(Sandbox.create({ apiKey: "e2b_00" }), e2b.AuthenticationError);
  await assert.rejects(Sandbox.create("large"), /not found/);
  assert.equal(await Template.exists("large"), false);
  await control("set", { templates: { large: { cpus: 4, memory_mib: 1024 } } });
  assert.equal(await Template.exists("large"), true);

  const sandbox = await Sandbox.create("large", { metadata: { a: "b" }, timeoutMs: MINUTE });
  const { name, cpuCount, memoryMB, metadata, startedAt, endAt } = await sandbox.getInfo();
  assert.deepEqual([name, cpuCount, memoryMB, metadata], ["large", 4, 1024, { a: "b" }]);
  assert.equal(endAt - startedAt, MINUTE);
  assert.equal(await sandbox.isRunning(), true);

  const command = await sandbox.commands.run("sleep 600", BACKGROUND);
  const cut = assert.rejects(command.wait(), e2b.TimeoutError);
  assert.equal(await sandbox.kill(), true);
  await cut;
  assert.equal(await sandbox.kill(), false);
  assert.equal(await sandbox.isRunning(), false);
  await assert.rejects(sandbox.getInfo(), e2b.SandboxNotFoundError);
  await assert.rejects(sandbox.commands.run("true"), e2b.SandboxNotRunningError);
});

test("an idempotency key makes one sandbox, even if a reply is lost", async () => {
  const options = { idempotencyKey: "once" };
  await control("fault", { method: "POST", path: "sandboxes$", lose_reply: true });
  await Sandbox.create(options).catch(() => {});
  const [first] = await control("sandboxes");
  assert.equal((await Sandbox.create(options)).sandboxId, first.id);
  await assert.rejects(Sandbox.create({ ...options, timeoutMs: MINUTE }), /409/);
  assert.equal((await control("sandboxes")).length, 1);
});

test("lists are filtered and paged", async () => {
  const metadata = { "a b": "c&d=%41+" };
  const ids = [];
  for (const each of [metadata, { "a b": "c" }, metadata]) {
    ids.push((await Sandbox.create({ metadata: each })).sandboxId);
  }
  await Sandbox.pause(ids[0]);
  const list = (options) => pages(Sandbox.list(options), "sandboxId");
  assert.deepEqual(await list({ limit: 2 }), [[ids[2], ids[1]], [ids[0]]]);
  assert.deepEqual(await list({ query: { state: ["paused"] } }), [[ids[0]]]);
  await control("set", { page_size: 1 });
  assert.deepEqual(await list({ query: { metadata } }), [[ids[2]], [ids[0]]]);
});

test("commands have users, variables, folders and statuses", async () => {
  const sandbox = await Sandbox.create({ envs: { A: "1", B: "1" } });
  const show = "echo $(whoami) $PWD $A$B";
  assert.equal(await output(sandbox, show), "user /home/user 11\n");
  const options = { user: "root", cwd: "/tmp", envs: { B: "2" } };
  assert.equal(await output(sandbox, show, options), "root /tmp 12\n");
  await assert.rejects(output(sandbox, show, { user: "nemo" }), e2b.AuthenticationError);
  await assert.rejects(output(sandbox, show, { cwd: "/none" }), e2b.InvalidArgumentError);
  await assert.rejects(output(sandbox, "echo no >&2; exit 3"), {
    exitCode: 3,
    stderr: "no\n",
    message: "exit status 3",
  });
  await assert.rejects(output(sandbox, "kill -9 $$"), { exitCode: -1, message: "signal: killed" });
  const orphan = "(tail --pid $$ -s 0.02 -f /dev/null; echo late) &";
  assert.equal(await output(sandbox, orphan), "late\n");
});

test("a command's deadline kills it, and a disconnection does not", async () => {
  const sandbox = await Sandbox.create();
  const command = await sandbox.commands.run("exec sleep 600", { background: true });
  await command.disconnect();
  await until(() => isAlive(sandbox, "sleep"), "it runs");
  await control("advance", 61);
  await until(async () => !(await isAlive(sandbox, "sleep")), "it is killed");
  await assert.rejects(output(sandbox, "exec sleep 600", { timeoutMs: 300 }), e2b.TimeoutError);
  await until(async () => !(await isAlive(sandbox, "sleep")), "it is killed");
});

test("files go up in each form and come down unchanged", async () => {
  const sandbox = await Sandbox.create();
  const data = randomBytes(300_000);
  for (const [index, options] of [{}, { useOctetStream: true }, { gzip: true }].entries()) {
    const { path } = await sandbox.files.write(`new/${index}`, new Blob([data]), options);
    assert.equal(path, `/home/user/new/${index}`);
    assert.ok(data.equals(await sandbox.files.read(path, { format: "bytes" })));
  }
  const batch = ["/opt/é a", "/opt/b"].map((path) => ({ path, data: path }));
  await sandbox.files.write(batch, { user: "root" });
  assert.equal(await output(sandbox, "stat -c %U new new/0 /opt/é*"), "user\nuser\nroot\n");
  await assert.rejects(sandbox.files.read("none"), e2b.FileNotFoundError);
  await assert.rejects(sandbox.files.read("new"), e2b.InvalidArgumentError);
});

test("envd is reached by routing headers too, and wants its token", async () => {
  const { sandboxId } = await Sandbox.create();
  const sandbox = await Sandbox.connect(sandboxId, { sandboxUrl: standIn.url });
  assert.equal(await output(sandbox, "echo hello"), "hello\n");
  assert.equal((await control("requests")).at(-1).headers.host, new URL(standIn.url).host);
  const url = `https://${sandbox.getHost(49983)}/files?path=/etc/hosts`;
  const status = async (token) =>
    (await fetch(url, { headers: { "X-Access-Token": token } })).status;
  assert.deepEqual([await status("wrong"), await status(sandbox.envdAccessToken)], [401, 200]);
});

test("a private port wants the traffic token, and a pause cuts its connections", async () => {
  const sandbox = await Sandbox.create({ network: { allowPublicTraffic: false } });
  const url = `https://${sandbox.getHost(8000)}/`;
  const headers = { "E2B-Traffic-Access-Token": sandbox.trafficAccessToken };
  assert.match((await (await fetch(url, { headers })).json()).message, /port is not open/);
  await output(sandbox, "truncate -s 1G large; python3 -m http.server 8000 &>/dev/null &");
  await until(async () => (await fetch(url, { headers })).ok, "it listens");
  assert.equal((await fetch(url)).status, 403);

  const download = await fetch(`${url}large`, { headers });
  await sandbox.pause();
  await assert.rejects(download.arrayBuffer(), /terminated/);
  assert.match((await (await fetch(url, { headers })).json()).message, /was not found/);
  await sandbox.connect();
  assert.equal((await fetch(url, { headers })).status, 200);
});

test("a pause keeps processes, or only files", async () => {
  const sandbox = await Sandbox.create();
  await output(sandbox, "echo kept > note; sleep 600 &>/dev/null &");
  assert.deepEqual([await sandbox.pause(), await sandbox.pause()], [true, false]);
  assert.equal(await stateOf(sandbox), "paused");
  await assert.rejects(sandbox.setTimeout(MINUTE), e2b.SandboxNotFoundError);
  await sandbox.connect();
  assert.equal(await isAlive(sandbox, "sleep"), true);
  await sandbox.pause(FILESYSTEM);
  await sandbox.connect();
  assert.equal(await isAlive(sandbox, "sleep"), false);
  assert.equal(await sandbox.files.read("note"), "kept\n");
});

test("the timeout kills or pauses, whatever the activity", async () => {
  const doomed = await Sandbox.create();
  const napping = await Sandbox.create({ lifecycle: { onTimeout: "pause" } });
  await doomed.setTimeout(2 * MINUTE);
  await doomed.connect({ timeoutMs: 1000 });
  await napping.connect({ timeoutMs: 10 * MINUTE });
  await control("advance", 90);
  await output(doomed, "true");
  await control("advance", 31);
  assert.equal(await doomed.isRunning(), false);
  await control("advance", 300);
  assert.equal(await stateOf(napping), "running");
  await control("advance", 200);
  assert.equal(await stateOf(napping), "paused");
});

test("a plan limits time and number", async () => {
  await control("set", { max_timeout: 3600, max_running: 1 });
  await assert.rejects(Sandbox.create({ timeoutMs: 61 * MINUTE }), /greater than 1 hours/);
  const sandbox = await Sandbox.create({ timeoutMs: 60 * MINUTE });
  await control("advance", 1800);
  await sandbox.setTimeout(60 * MINUTE);
  const { startedAt, endAt } = await sandbox.getInfo();
  assert.equal(endAt - startedAt, 60 * MINUTE);
  await assert.rejects(Sandbox.create({ retries: 0 }), e2b.RateLimitError);
  await sandbox.pause();
  await Sandbox.create();
});

test("a snapshot outlives its source, and cannot be deleted while in use", async () => {
  const source = await Sandbox.create();
  await source.files.write("note", "before");
  const command = await source.commands.run("sleep 600", BACKGROUND);
  const cut = assert.rejects(command.wait());
  const plain = await source.createSnapshot();
  await cut;
  await source.files.write("note", "after");
  const named = await source.createSnapshot({ name: "kept", ...FILESYSTEM });
  await source.kill();
  const list = (options) => pages(Sandbox.listSnapshots(options), "snapshotId");
  assert.deepEqual(await list({ limit: 1 }), [[named.snapshotId], [plain.snapshotId]]);
  assert.deepEqual(await list({ name: "kept" }), [["team/kept:default"]]);

  for (const [{ snapshotId }, note] of [[plain, "before"], [named, "after"]]) {
    const copy = await Sandbox.create(snapshotId);
    assert.equal(await copy.files.read("note"), note);
    await assert.rejects(Sandbox.deleteSnapshot(snapshotId), /running sandboxes using it/);
    await copy.kill();
    assert.equal(await Sandbox.deleteSnapshot(snapshotId), true);
    assert.equal(await Sandbox.deleteSnapshot(snapshotId), false);
  }
});

test("the internet is blocked and allowed while a sandbox runs", async () => {
  const sandbox = await Sandbox.create({ allowInternetAccess: false });
  assert.equal(await browse(sandbox), "blocked");
  await sandbox.updateNetwork({});
  assert.equal(await browse(sandbox), "internet");
  await sandbox.updateNetwork({ denyOut: [e2b.ALL_TRAFFIC] });
  assert.equal(await browse(sandbox), "blocked");
  await sandbox.updateNetwork({ allowInternetAccess: false, allowOut: ["203.0.113.0/24"] });
  assert.equal(await browse(sandbox), "internet");
});

test("an injected status has the shape that the SDK retries", async () => {
  await control("fault", { method: "GET", path: "sandboxes$", status: 429, retry_after: 0 });
  assert.deepEqual(await Sandbox.list().nextItems(), []);
  assert.equal((await control("requests")).length, 2);
});
