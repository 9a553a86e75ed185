import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";

import { berth, createSandbox, e2b, isOldSdk, until } from "../support.js";
import {
  HOUR,
  NotRunningError,
  assertFields,
  assertLifetime,
  fails,
  output,
  pages,
} from "./support.js";

const { AuthenticationError, Sandbox, SandboxError, SandboxNotFoundError, TimeoutError } = e2b;

const idsOf = (sandboxes) => sandboxes.map((sandbox) => sandbox.sandboxId);
const listIds = async (options) => idsOf((await pages(Sandbox.list(options))).flat());
const berthNames = async () => JSON.parse(await berth("ls", "--json")).map(({ name }) => name);

/** Sandboxes, oldest first, and the metadata that only they have. */
async function createGroup(t, count) {
  const metadata = { group: randomUUID() };
  const sandboxes = [];
  while (sandboxes.length < count) sandboxes.push(await createSandbox(t, { metadata }));
  return { metadata, sandboxes, ids: idsOf(sandboxes) };
}

describe("creating", () => {
  test("a new sandbox runs the base template and describes itself", async (t) => {
    const sandbox = await createSandbox(t);
    assert.match(sandbox.sandboxId, /^[a-z0-9]+$/);
    assert.equal(await sandbox.isRunning(), true);

    const info = await sandbox.getInfo();
    assertFields(info, {
      sandboxId: sandbox.sandboxId,
      templateId: "base",
      state: "running",
      metadata: {},
      lifecycle: { onTimeout: "kill", autoResume: false },
      volumeMounts: [],
      sandboxDomain: sandbox.sandboxDomain,
    });
    assert.ok(Number.isInteger(info.cpuCount) && info.cpuCount >= 1, `${info.cpuCount} CPUs`);
    assert.ok(Number.isInteger(info.memoryMB) && info.memoryMB >= 1, `${info.memoryMB} MB`);
    assert.match(info.envdVersion, /^\d+\.\d+\.\d+$/);
    assert.ok(info.startedAt < info.endAt);
    assert.deepEqual(await Sandbox.getInfo(sandbox.sandboxId), info);
    assert.deepEqual(await Sandbox.getFullInfo(sandbox.sandboxId), info);
  });

  test("metadata comes back exactly as it was given", async (t) => {
    const metadata = { "Owner Name": "Zoë & co.", "a/b=c": "100% + more", blank: "" };
    const sandbox = await createSandbox(t, { metadata });
    assert.deepEqual((await sandbox.getInfo()).metadata, metadata);
  });

  test("a template can be named, and an unknown one is refused", async (t) => {
    const sandbox = await Sandbox.create("base");
    t.after(() => sandbox.kill());
    assert.equal((await sandbox.getInfo()).templateId, "base");
    await fails(Sandbox.create("never-built"), SandboxError, /^404: .*never-built/);
  });

  test("sandboxes made at once share neither an id nor files", async (t) => {
    const sandboxes = await Promise.all([1, 2, 3, 4].map(() => createSandbox(t)));
    assert.equal(new Set(idsOf(sandboxes)).size, 4);
    for (const { commands, sandboxId } of sandboxes) {
      await commands.run(`echo ${sandboxId} | sudo tee -a ~/mark /tmp/mark /etc/mark`);
    }
    for (const sandbox of sandboxes) {
      const marks = await output(sandbox, "cat ~/mark /tmp/mark /etc/mark");
      assert.deepEqual(marks.split("\n"), Array(3).fill(sandbox.sandboxId));
    }
  });

  test("the operator sees a sandbox under its id until it is killed", async (t) => {
    const sandbox = await createSandbox(t);
    assert.ok((await berthNames()).includes(sandbox.sandboxId));
    await sandbox.kill();
    assert.ok(!(await berthNames()).includes(sandbox.sandboxId));
  });

  if (!isOldSdk) {
    test("an idempotency key makes one sandbox, however often it is sent", async (t) => {
      const options = { idempotencyKey: randomUUID(), metadata: { group: randomUUID() } };
      const first = await createSandbox(t, options);
      const again = await createSandbox(t, options);
      assert.equal(again.sandboxId, first.sandboxId);
      assert.equal(await output(again, "echo usable"), "usable");

      const other = await createSandbox(t, { ...options, idempotencyKey: randomUUID() });
      const query = { metadata: options.metadata };
      assert.deepEqual(await listIds({ query }), idsOf([other, first]));
    });

    test("an idempotency key is refused for a different request", async (t) => {
      const idempotencyKey = randomUUID();
      await createSandbox(t, { idempotencyKey, envs: { SIZE: "small" } });
      const changed = Sandbox.create({ idempotencyKey, envs: { SIZE: "large" } });
      assert.equal((await fails(changed, SandboxError)).statusCode, 409);
    });
  }
});

describe("connecting", () => {
  test("a second client reaches the same sandbox with the same tokens", async (t) => {
    const sandbox = await createSandbox(t, { envs: { HARBOUR: "Bergen" } });
    await sandbox.files.write("cargo.txt", "timber");

    const second = await Sandbox.connect(sandbox.sandboxId);
    assert.equal(await output(second, 'echo "$(cat cargo.txt) to $HARBOUR"'), "timber to Bergen");
    assert.equal(second.trafficAccessToken, sandbox.trafficAccessToken);
    assert.equal(second.getHost(80), sandbox.getHost(80));
    assert.equal(await second.downloadUrl("cargo.txt"), await sandbox.downloadUrl("cargo.txt"));
  });

  test("connecting puts expiry off, but never brings it closer", async (t) => {
    const sandbox = await createSandbox(t);
    await assertLifetime(HOUR / 2, () => sandbox.connect({ timeoutMs: HOUR / 2 }));
    const { endAt } = await sandbox.getInfo();
    await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 60_000 });
    assert.deepEqual((await sandbox.getInfo()).endAt, endAt);
  });
});

describe("credentials", () => {
  test("a wrong API key can do nothing that the right one can", async (t) => {
    const { sandboxId } = await createSandbox(t);
    const calls = [
      (options) => createSandbox(t, options),
      (options) => Sandbox.list(options).nextItems(),
      (options) => Sandbox.listSnapshots(options).nextItems(),
      (options) => Sandbox.getInfo(sandboxId, options),
      (options) => Sandbox.getMetrics(sandboxId, options),
      (options) => Sandbox.setTimeout(sandboxId, 60_000, options),
      (options) => Sandbox.pause(sandboxId, options),
      (options) => Sandbox.connect(sandboxId, options),
      (options) => Sandbox.kill(sandboxId, options),
    ];
    for (const call of calls) {
      await fails(call({ apiKey: `e2b_${"5".repeat(40)}` }), AuthenticationError, /Unauthorized/);
      assert.notEqual(await call({ apiKey: process.env.E2B_API_KEY }), false);
    }
  });

  test("commands and files need the sandbox's own access token", async (t) => {
    const [sandbox, neighbour] = [await createSandbox(t), await createSandbox(t)];
    const { sandboxId, envdVersion } = await sandbox.getInfo();
    const holding = (envdAccessToken) => new Sandbox({ sandboxId, envdVersion, envdAccessToken });
    const calls = [
      (client) => client.commands.run("true"),
      (client) => client.commands.list(),
      (client) => client.files.write("note.txt", "hello"),
      (client) => client.files.read("note.txt"),
      (client) => client.files.list("/"),
    ];
    for (const call of calls) {
      await fails(call(holding(undefined)), AuthenticationError);
      await fails(call(holding(neighbour.envdAccessToken)), AuthenticationError);
      await call(holding(sandbox.envdAccessToken));
    }
  });

  test("a client that asks for no security still gets a working sandbox", async (t) => {
    const sandbox = await createSandbox(t, { secure: false });
    assert.equal(await output(sandbox, "echo usable"), "usable");
  });
});

describe("listing", () => {
  test("a listed sandbox agrees with its own description", async (t) => {
    const sandbox = await createSandbox(t, { metadata: { purpose: "listing" } });
    const listed = await Sandbox.list().nextItems();
    const entry = listed.find(({ sandboxId }) => sandboxId === sandbox.sandboxId);
    assert.ok(entry);
    assertFields(await sandbox.getInfo(), entry);
  });

  test("the newest comes first unless asked otherwise, paused or not", async (t) => {
    const { metadata, sandboxes, ids } = await createGroup(t, 4);
    await sandboxes[1].pause();
    const query = { metadata };
    assert.deepEqual(await listIds({ query }), ids.toReversed());
    assert.deepEqual(await listIds({ query, order: "desc" }), ids.toReversed());
    assert.deepEqual(await listIds({ query, order: "asc" }), ids);
  });

  test("every pair of a metadata filter must match, whatever its characters", async (t) => {
    const awkward = { "cost centre&=": "50% of ü+x=y&z" };
    const red = await createSandbox(t, { metadata: { ...awkward, colour: "red" } });
    const blue = await createSandbox(t, { metadata: { ...awkward, colour: "blue" } });
    await createSandbox(t, { metadata: { colour: "red" } });

    const matching = (metadata) => listIds({ query: { metadata } });
    assert.deepEqual(await matching(awkward), idsOf([blue, red]));
    assert.deepEqual(await matching({ ...awkward, colour: "red" }), idsOf([red]));
    assert.deepEqual(await matching({ ...awkward, colour: "re" }), []);
  });

  test("sandboxes can be picked by state", async (t) => {
    const { metadata, sandboxes, ids } = await createGroup(t, 2);
    await sandboxes[0].pause();
    const inState = (...state) => listIds({ query: { metadata, state } });
    assert.deepEqual(await inState("paused"), [ids[0]]);
    assert.deepEqual(await inState("running"), [ids[1]]);
    assert.deepEqual(await inState("running", "paused"), ids.toReversed());
  });

  test("sandboxes can be picked by template", async (t) => {
    const { metadata, ids } = await createGroup(t, 1);
    assert.deepEqual(await listIds({ query: { metadata, template: "base" } }), ids);
    assert.deepEqual(await listIds({ query: { metadata, template: "never-built" } }), []);
  });

  test("sandboxes can be picked by when they started", async (t) => {
    const { metadata, sandboxes } = await createGroup(t, 1);
    const startedAfter = new Date((await sandboxes[0].getInfo()).startedAt.getTime() + 1);
    await until(() => Date.now() > startedAfter.getTime(), "the clock has moved on");
    const later = await createSandbox(t, { metadata });
    assert.deepEqual(await listIds({ query: { metadata, startedAfter } }), [later.sandboxId]);
  });

  test("pages hold each sandbox once, and no empty page follows a full one", async (t) => {
    const { metadata, ids } = await createGroup(t, 4);
    const [a, b, c, d] = ids;
    const paged = async (options) =>
      (await pages(Sandbox.list({ query: { metadata }, ...options }))).map(idsOf);
    assert.deepEqual(await paged({ limit: 2 }), [[d, c], [b, a]]);
    assert.deepEqual(await paged({ limit: 3, order: "asc" }), [[a, b, c], [d]]);
  });

  test("a page token holds its place while sandboxes come and go", async (t) => {
    const { metadata, sandboxes, ids } = await createGroup(t, 3);
    const paginator = Sandbox.list({ query: { metadata }, limit: 1 });
    assert.deepEqual(idsOf(await paginator.nextItems()), [ids[2]]);

    await sandboxes[2].kill();
    await createSandbox(t, { metadata });
    await createSandbox(t, { metadata });
    const rest = await listIds({ query: { metadata }, nextToken: paginator.nextToken });
    assert.deepEqual(rest, [ids[1], ids[0]]);
  });

  test("a made-up page token is refused", async () => {
    await fails(Sandbox.list({ nextToken: "?!" }).nextItems(), SandboxError, /^400: /);
  });
});

describe("the passing of time", { concurrency: true }, () => {
  const untilGone = ({ sandboxId }) =>
    until(async () => !(await listIds()).includes(sandboxId), "the sandbox expires");

  test("a sandbox gets five minutes, or what it asks for", async (t) => {
    await assertLifetime(300_000, () => createSandbox(t));
    await assertLifetime(HOUR, () => createSandbox(t, { timeoutMs: HOUR }));
  });

  test("setTimeout counts from now, and lengthens or shortens", async (t) => {
    const sandbox = await createSandbox(t);
    await assertLifetime(HOUR, async () => {
      await sandbox.setTimeout(HOUR);
      return sandbox;
    });
    await assertLifetime(90_000, async () => {
      await Sandbox.setTimeout(sandbox.sandboxId, 90_000);
      return sandbox;
    });
  });

  test("a sandbox is removed when its time is up, and others are not", async (t) => {
    const lasting = await createSandbox(t);
    const brief = await createSandbox(t, { timeoutMs: 1000 });
    await untilGone(brief);
    assert.equal(await brief.isRunning(), false);
    await fails(brief.connect(), SandboxNotFoundError);
    assert.equal(await lasting.isRunning(), true);
  });

  test("a running command does not put expiry off", async (t) => {
    const sandbox = await createSandbox(t);
    const command = await sandbox.commands.run("sleep 600", { background: true });
    await sandbox.setTimeout(1000);
    await fails(command.wait(), TimeoutError, /end of life/);
    await untilGone(sandbox);
  });

  test("metrics describe the sandbox's processors, memory and disk", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.commands.run("true");
    const { cpuCount, memoryMB } = await sandbox.getInfo();
    const [sample] = await sandbox.getMetrics();
    const described = JSON.stringify(sample);

    assertFields(sample, { cpuCount, memTotal: memoryMB * 2 ** 20 });
    assert.ok(sample.timestamp.getTime() > 0, described);
    assert.ok(sample.cpuUsedPct >= 0 && sample.cpuUsedPct <= 100, described);
    assert.ok(sample.memUsed > 0 && sample.memUsed <= sample.memTotal, described);
    assert.ok(sample.memCache >= 0, described);
    assert.ok(sample.diskUsed >= 0 && sample.diskUsed < sample.diskTotal, described);
  });

  test("metrics pile up, oldest first, and can be narrowed to a period", async (t) => {
    const sandbox = await createSandbox(t);
    const [first] = await sandbox.getMetrics();
    const samples = await until(async () => {
      const all = await Sandbox.getMetrics(sandbox.sandboxId);
      return all.length > 1 && all;
    }, "there is a second sample");
    assert.deepEqual(samples[0], first);
    assert.ok(samples[1].timestamp > first.timestamp);

    const [past, future] = [new Date(Date.now() - HOUR), new Date(Date.now() + HOUR)];
    assert.deepEqual((await sandbox.getMetrics({ start: past, end: future }))[0], first);
    assert.deepEqual(await sandbox.getMetrics({ start: new Date(0), end: past }), []);
    const farFuture = new Date(Date.now() + 2 * HOUR);
    assert.deepEqual(await sandbox.getMetrics({ start: future, end: farFuture }), []);
  });
});

describe("network settings", () => {
  test("what a sandbox was created with is reported", async (t) => {
    const network = { allowPublicTraffic: false, maskRequestHost: "app.invalid" };
    const sandbox = await createSandbox(t, { allowInternetAccess: false, network });
    const info = await sandbox.getInfo();
    assert.equal(info.allowInternetAccess, false);
    assertFields(info.network, network);
  });

  test("an update replaces the one before it", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.updateNetwork({ denyOut: [e2b.ALL_TRAFFIC] });
    assert.deepEqual((await sandbox.getInfo()).network.denyOut, [e2b.ALL_TRAFFIC]);

    await Sandbox.updateNetwork(sandbox.sandboxId, { allowInternetAccess: false });
    const info = await sandbox.getInfo();
    assert.equal(info.allowInternetAccess, false);
    assert.deepEqual(info.network?.denyOut ?? [], []);
  });
});

describe("killing", () => {
  test("kill says whether there was a sandbox, and spares the others", async (t) => {
    const { metadata, sandboxes, ids } = await createGroup(t, 3);
    assert.equal(await sandboxes[0].kill(), true);
    assert.equal(await sandboxes[0].kill(), false);
    assert.equal(await Sandbox.kill(ids[1]), true);
    assert.equal(await Sandbox.kill(ids[1]), false);
    assert.deepEqual(await listIds({ query: { metadata } }), [ids[2]]);
  });

  test("an id that was never issued is simply not found", async () => {
    for (const id of ["abc123", "no-such-id", "Not An Id"]) {
      assert.equal(await Sandbox.kill(id), false);
      await fails(Sandbox.getInfo(id), SandboxNotFoundError);
    }
  });

  test("the control API no longer knows a killed sandbox", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.kill();
    const calls = [
      () => Sandbox.connect(sandbox.sandboxId),
      () => sandbox.connect(),
      () => sandbox.getInfo(),
      () => sandbox.getMetrics(),
      () => sandbox.setTimeout(60_000),
      () => sandbox.updateNetwork({ allowInternetAccess: false }),
      () => sandbox.pause(),
      () => sandbox.createSnapshot(),
      () => sandbox.fork(),
    ];
    for (const call of calls) await fails(call(), SandboxNotFoundError);
  });

  test("commands, terminals and files say that a killed sandbox is not running", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.kill();
    assert.equal(await sandbox.isRunning(), false);
    await fails(sandbox.commands.run("true"), NotRunningError);
    await fails(sandbox.pty.create({ cols: 80, rows: 24, onData() {} }), NotRunningError);
    await fails(sandbox.files.watchDir("/tmp", () => {}), NotRunningError);

    const UnaryError = isOldSdk ? TimeoutError : NotRunningError;
    await fails(sandbox.commands.list(), UnaryError);
    await fails(sandbox.files.exists("/tmp"), UnaryError);
    await fails(sandbox.files.read("/etc/passwd"), UnaryError, /was not found/);
    await fails(sandbox.files.write("late.txt", "too late"), UnaryError, /was not found/);
  });
});
