import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { createSandbox, e2b, isOldSdk, until } from "../support.js";
import {
  HOUR,
  NotRunningError,
  assertFields,
  assertLifetime,
  fails,
  isAlive,
  output,
  pages,
  request,
  routeTo,
  start,
  startMirror,
} from "./support.js";

const { Sandbox, SandboxError, SandboxNotFoundError, TimeoutError } = e2b;

const stateOf = async (sandbox) => (await sandbox.getInfo()).state;

/** Leaves files in the home, the root and /tmp, and a process, whose pid it returns. */
async function furnish(sandbox) {
  await sandbox.commands.run(
    "echo home > ~/kept && chmod 640 ~/kept && echo root | sudo tee /etc/kept && touch /tmp/kept",
  );
  const handle = await start(sandbox, "sleep 600");
  await handle.disconnect();
  return handle.pid;
}

async function assertKeptEverything(sandbox, pid) {
  assert.equal(await output(sandbox, "cat ~/kept /etc/kept /tmp/kept"), "home\nroot");
  assert.equal(await isAlive(sandbox, pid), true);
}

async function assertKeptOnlyFiles(sandbox) {
  assert.deepEqual(await sandbox.commands.list(), []);
  assert.equal(await output(sandbox, "pgrep -fx 'sleep 600' || true"), "");
  assert.equal(await output(sandbox, "cat ~/kept /etc/kept"), "home\nroot");
  assertFields(await sandbox.files.getInfo("kept"), { owner: "user", mode: 0o640 });
  assert.equal(await sandbox.files.exists("/tmp/kept"), false);
}

describe("pausing", () => {
  test("a paused sandbox serves nothing until a client connects", async (t) => {
    const sandbox = await createSandbox(t);
    assert.equal(await sandbox.pause(), true);
    assert.equal(await sandbox.isRunning(), false);
    await fails(sandbox.commands.run("true"), NotRunningError);
    await fails(sandbox.files.read("/etc/passwd"), TimeoutError, /was not found/);
    assert.equal((await request(routeTo(sandbox, 8080))).status, 502);
    assert.equal(await stateOf(sandbox), "paused");

    assert.equal(await sandbox.connect(), sandbox);
    assert.equal(await stateOf(sandbox), "running");
    assert.equal(await sandbox.isRunning(), true);
    assert.equal(await output(sandbox, "echo awake"), "awake");
  });

  test("each way to pause says whether the sandbox was running", async (t) => {
    const sandbox = await createSandbox(t);
    const ways = [
      () => sandbox.pause(),
      () => sandbox.betaPause(),
      () => Sandbox.pause(sandbox.sandboxId),
      () => Sandbox.betaPause(sandbox.sandboxId),
    ];
    for (const pause of ways) {
      assert.equal(await pause(), true);
      assert.equal(await pause(), false);
      await sandbox.connect();
    }
  });

  test("files, variables, metadata and processes outlast a pause", async (t) => {
    const metadata = { voyage: "12" };
    const sandbox = await createSandbox(t, { envs: { TIDE: "high" }, metadata });
    const pid = await furnish(sandbox);
    await sandbox.pause();

    const resumed = await Sandbox.connect(sandbox.sandboxId);
    await assertKeptEverything(resumed, pid);
    assert.equal(await output(resumed, "echo $TIDE"), "high");
    assert.deepEqual((await resumed.getInfo()).metadata, metadata);
  });

  test("a command carries on from where it was", async (t) => {
    const sandbox = await createSandbox(t);
    const adder = await start(sandbox, "read a; read b; echo $((a + b))", { stdin: true });
    await adder.sendStdin("30\n");
    await adder.disconnect();
    await sandbox.pause();
    await sandbox.connect();

    assert.deepEqual((await sandbox.commands.list()).map(({ pid }) => pid), [adder.pid]);
    const rejoined = await sandbox.commands.connect(adder.pid);
    await rejoined.sendStdin("12\n");
    assert.equal((await rejoined.wait()).stdout, "42\n");
  });

  test("nothing runs during a pause", async (t) => {
    const sandbox = await createSandbox(t);
    const ticks = async () => (await output(sandbox, "cat ticks")).split("\n").map(Number);
    await sandbox.files.write("ticks", "0\n");
    const clock = await start(sandbox, "while sleep 0.01; do date +%s%3N >> ticks; done");
    await clock.disconnect();
    await until(async () => (await ticks()).length > 1, "the clock ticks");

    await sandbox.pause();
    const pausedAt = Date.now();
    await until(() => Date.now() > pausedAt + 200, "several ticks are due");
    const resumedAt = Date.now();
    await sandbox.connect();
    await until(async () => (await ticks()).at(-1) > resumedAt, "the clock ticks again");
    assert.deepEqual((await ticks()).filter((tick) => pausedAt < tick && tick < resumedAt), []);
  });

  test("the same server answers after a pause", async (t) => {
    const sandbox = await createSandbox(t);
    await startMirror(sandbox, 8080);
    const { pid } = (await request(routeTo(sandbox, 8080))).json();
    assert.ok(pid > 0);
    await sandbox.pause();
    await sandbox.connect();
    assert.equal((await request(routeTo(sandbox, 8080))).json().pid, pid);
  });

  test("resuming starts a new timeout", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.pause();
    await assertLifetime(HOUR, () => sandbox.connect({ timeoutMs: HOUR }));
  });

  test("clients that resume at once all get a working sandbox", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.pause({ keepMemory: false });
    const answers = [1, 2, 3].map(async (n) =>
      output(await Sandbox.connect(sandbox.sandboxId), `echo ${n}`),
    );
    assert.deepEqual(await Promise.all(answers), ["1", "2", "3"]);
  });

  test("a paused sandbox can be killed", async (t) => {
    const sandbox = await createSandbox(t);
    await furnish(sandbox);
    await sandbox.pause();
    assert.equal(await sandbox.kill(), true);
    await fails(sandbox.connect(), SandboxNotFoundError);
  });

  for (const options of [{ keepMemory: false }, ...(isOldSdk ? [] : [{ mode: "filesystem" }])]) {
    test(`a pause with ${JSON.stringify(options)} keeps only files and variables`, async (t) => {
      const sandbox = await createSandbox(t, { envs: { TIDE: "low" } });
      await furnish(sandbox);
      assert.equal(await sandbox.pause(options), true);
      assert.equal(await stateOf(sandbox), "paused");
      assert.equal(await sandbox.isRunning(), false);
      await sandbox.connect();
      await assertKeptOnlyFiles(sandbox);
      assert.equal(await output(sandbox, "echo $TIDE"), "low");
    });
  }

  if (!isOldSdk) {
    test("onResume reboots a paused sandbox, and leaves a running one alone", async (t) => {
      const sandbox = await createSandbox(t);
      const pid = await furnish(sandbox);
      await sandbox.connect({ onResume: "reboot" });
      await assertKeptEverything(sandbox, pid);

      await sandbox.pause({ mode: "full" });
      await sandbox.connect({ onResume: "restore" });
      await assertKeptEverything(sandbox, pid);

      await sandbox.pause();
      await sandbox.connect({ onResume: "reboot" });
      await assertKeptOnlyFiles(sandbox);
    });
  }
});

describe("pausing on timeout", { concurrency: true }, () => {
  async function expire(sandbox) {
    await sandbox.setTimeout(1000);
    await until(async () => (await stateOf(sandbox)) === "paused", "the sandbox pauses");
  }

  test("without autoResume, only connecting wakes the sandbox", async (t) => {
    const sandbox = await createSandbox(t, { lifecycle: { onTimeout: "pause" } });
    const pid = await furnish(sandbox);
    await expire(sandbox);
    await fails(sandbox.commands.run("true"), NotRunningError);
    assertFields(await sandbox.getInfo(), {
      state: "paused",
      lifecycle: { onTimeout: "pause", autoResume: false },
    });
    await sandbox.connect();
    await assertKeptEverything(sandbox, pid);
  });

  test("it can keep only files", async (t) => {
    const onTimeout = { action: "pause", keepMemory: false };
    const sandbox = await createSandbox(t, { lifecycle: { onTimeout } });
    await furnish(sandbox);
    await expire(sandbox);
    await sandbox.connect();
    await assertKeptOnlyFiles(sandbox);
  });

  const lifecycle = { onTimeout: "pause", autoResume: true };

  test("with autoResume, a command wakes the sandbox", async (t) => {
    const sandbox = await createSandbox(t, { lifecycle });
    const pid = await furnish(sandbox);
    await expire(sandbox);
    await assertKeptEverything(sandbox, pid);
    assertFields(await sandbox.getInfo(), { state: "running", lifecycle });
  });

  test("with autoResume, reading a file wakes the sandbox", async (t) => {
    const sandbox = await createSandbox(t, { lifecycle });
    await sandbox.files.write("log.txt", "calm seas");
    await expire(sandbox);
    assert.equal(await sandbox.files.read("log.txt"), "calm seas");
    assert.equal(await stateOf(sandbox), "running");
  });

  test("with autoResume, a web request wakes the sandbox if it has the token", async (t) => {
    const sandbox = await createSandbox(t, { lifecycle });
    await startMirror(sandbox, 8080);
    await expire(sandbox);
    assert.equal((await request({ Host: sandbox.getHost(8080) })).status, 403);
    assert.equal(await stateOf(sandbox), "paused");
    assert.equal((await request(routeTo(sandbox, 8080))).status, 200);
    assert.equal(await stateOf(sandbox), "running");
  });

  test("a paused sandbox outlives the timeout that it had", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.setTimeout(1000);
    await sandbox.pause();
    const witness = await createSandbox(t, { timeoutMs: 1000 });
    await until(async () => !(await witness.isRunning()), "a later deadline has passed");
    await sandbox.connect();
    assert.equal(await output(sandbox, "echo awake"), "awake");
  });
});

describe("snapshots", () => {
  const restore = (t, { snapshotId }) => createSandbox(t, { template: snapshotId });
  const idsOf = (snapshots) => snapshots.map(({ snapshotId }) => snapshotId).sort();
  const listIds = async (paginator) => idsOf((await pages(paginator)).flat());

  test("a snapshot holds the files of that moment, and disturbs nothing", async (t) => {
    const source = await createSandbox(t);
    const pid = await furnish(source);
    const snapshot = await source.createSnapshot();
    await assertKeptEverything(source, pid);
    await source.commands.run("echo later | sudo tee ~/kept /etc/kept");
    await assertKeptOnlyFiles(await restore(t, snapshot));
  });

  test("a snapshot keeps deletions, links and file metadata", async (t) => {
    const source = await createSandbox(t);
    await source.files.write("chart.txt", "north", { metadata: { edition: "3" } });
    await source.commands.run("ln -s chart.txt latest && sudo rm /etc/debian_version");
    const copy = await restore(t, await Sandbox.createSnapshot(source.sandboxId));
    assert.equal(await output(copy, "readlink latest"), "chart.txt");
    assert.deepEqual((await copy.files.getInfo("chart.txt")).metadata, { edition: "3" });
    assert.equal(await copy.files.exists("/etc/debian_version"), false);
  });

  test("a snapshot outlives its sandbox, and its copies are independent", async (t) => {
    const source = await createSandbox(t);
    await furnish(source);
    const snapshot = await source.createSnapshot();
    await source.kill();

    const [one, two] = [await restore(t, snapshot), await restore(t, snapshot)];
    await one.commands.run("echo changed | sudo tee ~/kept /etc/kept");
    await assertKeptOnlyFiles(two);
    await assertKeptOnlyFiles(await restore(t, snapshot));
  });

  test("a copy can be snapshotted in turn", async (t) => {
    const parent = await createSandbox(t);
    await parent.files.write("/opt/first", "1");
    const child = await restore(t, await parent.createSnapshot());
    await child.files.write("/opt/second", "2");
    const grandchild = await restore(t, await child.createSnapshot());
    assert.equal(await output(grandchild, "cat /opt/first /opt/second"), "12");
  });

  test("a name stands for the latest snapshot that was given it", async (t) => {
    const source = await createSandbox(t);
    for (const draft of ["first", "second"]) {
      await source.files.write("draft.txt", draft);
      const { names } = await source.createSnapshot({ name: "logbook" });
      assert.match(names[0], /(^|\/)logbook(:|$)/);
      const copy = await createSandbox(t, { template: "logbook" });
      assert.equal(await copy.files.read("draft.txt"), draft);
      await copy.kill();
    }
  });

  test("snapshots are listed by sandbox, by name and in pages", async (t) => {
    const [busy, quiet] = [await createSandbox(t), await createSandbox(t)];
    const ofBusy = [await busy.createSnapshot(), await busy.createSnapshot({ name: "manifest" })];
    const ofQuiet = [await quiet.createSnapshot()];

    assert.deepEqual(await listIds(busy.listSnapshots()), idsOf(ofBusy));
    const { sandboxId } = quiet;
    assert.deepEqual(await listIds(Sandbox.listSnapshots({ sandboxId })), idsOf(ofQuiet));
    assert.deepEqual(await Sandbox.listSnapshots({ name: "manifest" }).nextItems(), [ofBusy[1]]);
    const everything = await listIds(Sandbox.listSnapshots());
    for (const id of idsOf([...ofBusy, ...ofQuiet])) assert.ok(everything.includes(id), id);

    const singles = await pages(busy.listSnapshots({ limit: 1 }));
    assert.deepEqual(singles.map((page) => page.length), [1, 1]);
    assert.deepEqual(idsOf(singles.flat()), idsOf(ofBusy));
  });

  for (const [kind, options] of [["an unnamed", {}], ["a named", { name: "jetsam" }]]) {
    test(`${kind} snapshot can be deleted, once`, async (t) => {
      const source = await createSandbox(t);
      const kept = await source.createSnapshot();
      const doomed = await source.createSnapshot(options);
      assert.equal(await Sandbox.deleteSnapshot(doomed.snapshotId), true);
      assert.equal(await Sandbox.deleteSnapshot(doomed.snapshotId), false);
      assert.deepEqual(await listIds(source.listSnapshots()), [kept.snapshotId]);
      await fails(restore(t, doomed), SandboxError, /^404: /);
      await restore(t, kept);
    });
  }

  if (!isOldSdk) {
    test("a snapshot of memory is refused, and one of files is not", async (t) => {
      const source = await createSandbox(t);
      await fails(source.createSnapshot({ mode: "full" }), SandboxError);
      const snapshot = await source.createSnapshot({ mode: "filesystem" });
      assert.deepEqual(await listIds(source.listSnapshots()), [snapshot.snapshotId]);
    });
  }
});

describe("forks", () => {
  async function adopt(t, forking) {
    const forks = await forking;
    for (const fork of forks) {
      assert.ok(fork instanceof Sandbox, `a fork failed: ${fork}`);
      t.after(() => fork.kill());
    }
    return forks;
  }

  test("a fork has the source's files and variables, and the source runs on", async (t) => {
    const source = await createSandbox(t, { envs: { TIDE: "turning" } });
    const pid = await furnish(source);
    const { endAt } = await source.getInfo();
    const forks = await adopt(t, source.fork());
    assert.equal(forks.length, 1);
    await assertKeptOnlyFiles(forks[0]);
    assert.equal(await output(forks[0], "echo $TIDE"), "turning");
    await assertKeptEverything(source, pid);
    assertFields(await source.getInfo(), { state: "running", endAt });
  });

  test("each fork has an id, tokens and files of its own", async (t) => {
    const source = await createSandbox(t);
    await source.files.write("owner.txt", "nobody");
    const family = [source, ...(await adopt(t, Sandbox.fork(source.sandboxId, { count: 3 })))];
    for (const field of ["sandboxId", "envdAccessToken", "trafficAccessToken"]) {
      assert.equal(new Set(family.map((member) => member[field])).size, 4, field);
    }
    for (const { files, sandboxId } of family) await files.write("owner.txt", sandboxId);
    for (const member of family) {
      assert.equal(await member.files.read("owner.txt"), member.sandboxId);
      assert.equal(await output(member, "echo $E2B_SANDBOX_ID"), member.sandboxId);
    }
  });

  test("a fork has its own timeout, and outlives the source", async (t) => {
    const source = await createSandbox(t);
    await furnish(source);
    let fork;
    await assertLifetime(HOUR, async () => {
      [fork] = await adopt(t, source.fork({ timeoutMs: HOUR }));
      return fork;
    });
    await source.kill();
    await assertKeptOnlyFiles(await Sandbox.connect(fork.sandboxId));
  });

  test("more than twenty forks at once are refused", async (t) => {
    const source = await createSandbox(t);
    await fails(source.fork({ count: 21 }), SandboxError, /count/);
    assert.equal((await adopt(t, source.fork({ count: 2 }))).length, 2);
  });
});
