// Modal's SDK against its stand-in: sandboxes, commands, images and networks.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { afterEach, test } from "node:test";
import { connect, output, run, sdk } from "./modal_client.js";
import { control, reset, until } from "./support.js";

const INVALID = { code: 3 };
const FETCH = `python3 -c 'import urllib.request as r
print(r.urlopen("http://203.0.113.10/", timeout=5).read().decode())'`;

afterEach(reset);

test("a sandbox has what was asked for, and only a limit is a cap", async () => {
  const { create, image } = await connect();
  const capped = await create({
    name: "capped", env: { WORD: "one" }, workdir: "/new/place", runtime: "vm",
    cpu: 0.25, cpuLimit: 0.5, memoryMiB: 64, memoryLimitMiB: 256,
  });
  await create({ cpu: 0.25, memoryMiB: 64 });
  await create({ experimentalOptions: { vm_runtime: true } });
  const sandboxes = await control("sandboxes");
  assert.deepEqual(
    sandboxes.map((s) => [s.name, s.cpus, s.memory_mib, s.memory_reserved_mib, s.runtime]),
    [["capped", 1, 256, 64, "vm"], [null, null, null, 64, null], [null, null, null, 128, "vm"]]);
  assert.equal(sandboxes[0].origin, image.imageId);
  assert.equal(await output(capped, "echo $(id -u) $PWD $WORD"), "0 /new/place one");
  assert.equal(await output(capped, "echo $PWD $WORD", { workdir: "/etc", env: { WORD: "two" } }),
    "/etc two");
});

test("commands carry any bytes, and end with a code or a signal", async () => {
  const sandbox = await (await connect()).create();
  assert.deepEqual(await run(sandbox, "echo a; echo b >&2; exit 3"),
    { out: "a\n", err: "b\n", status: 3 });
  assert.equal((await run(sandbox, "kill -TERM $$")).status, 143);
  await assert.rejects(sandbox.exec(["no-such-program"]), /Failed to start/);

  const bytes = randomBytes(3 << 20);
  const cat = await sandbox.exec(["cat"], { mode: "binary" });
  await cat.stdin.writeBytes(bytes.subarray(0, 5));
  assert.equal(await cat._poll(), null);
  await cat.stdin.writeBytes(bytes.subarray(5));
  await cat.stdin.close();
  assert.equal(await cat.wait(), 0);
  assert.equal(await cat._poll(), 0);
  assert.ok(bytes.equals(await cat.stdout.readBytes()));
});

test("commands and sandboxes time out on the vendor's clock", async () => {
  const { create } = await connect();
  await assert.rejects(create({ timeoutMs: 86_401_000 }), INVALID);
  const [short, long, idle] = [await create(), await create({ timeoutMs: 86_400_000 }),
    await create({ idleTimeoutMs: 50_000 })];
  const command = await long.exec(["sleep", "1000"], { timeoutMs: 100_000 });
  await control("advance", 60);
  assert.deepEqual([await short.poll(), await command._poll()], [null, null]);
  assert.notEqual(await idle.poll(), null);
  await control("advance", 240);
  assert.deepEqual([await short.poll(), await long.poll(), await command.wait()], [124, null, 137]);
});

test("a sandbox ends with its main process, or when it is terminated", async () => {
  const { create } = await connect();
  assert.equal(await (await create({ command: ["sh", "-c", "exit 7"] })).wait(), 7);
  const sandbox = await create();
  await output(sandbox, "true");
  assert.equal(await sandbox.terminate({ wait: true }), 137);
  await assert.rejects(sandbox.exec(["true"]), /already shut down/);
  assert.deepEqual(await control("sandboxes"), []);
});

test("a name belongs to one live sandbox", async () => {
  const { create, modal } = await connect();
  const first = await create({ name: "one" });
  await assert.rejects(create({ name: "one" }), sdk.AlreadyExistsError);
  await assert.rejects(create({ name: "x".repeat(64) }), INVALID);
  const found = await modal.sandboxes.fromName("tests", "one");
  assert.equal(await output(found, "echo $MODAL_SANDBOX_ID"), first.sandboxId);
  await control("act", "destroy", first.sandboxId);
  await assert.rejects(modal.sandboxes.fromName("tests", "one"), sdk.NotFoundError);
  await create({ name: "one" });
});

test("a list has pages, newest first, and is filtered by tags", async () => {
  const { create, modal, app } = await connect();
  await control("set", { page_size: 2 });
  const ids = [];
  for (const kind of "aaba") ids.unshift((await create({ tags: { kind } })).sandboxId);
  const list = async (tags) => {
    const found = [];
    for await (const each of modal.sandboxes.list({ appId: app.appId, tags })) {
      found.push(each.sandboxId);
    }
    return found;
  };
  assert.deepEqual(await list(), ids);
  const pages = (await control("requests")).filter(({ path }) => path.endsWith("/SandboxListV2"));
  assert.equal(pages.length, 3);
  await control("act", "stop", ids[0]);
  assert.deepEqual(await list({ kind: "a" }), ids.slice(2));
});

test("a tunnel leads to its port, even if the start is slow and nothing may go out", async () => {
  const { create } = await connect();
  await assert.rejects(create({ encryptedPorts: [8000], blockNetwork: true }), INVALID);
  await control("set", { slow_start: true });
  const sandbox = await create({ encryptedPorts: [8000], outboundCidrAllowlist: [] });
  const { url } = (await sandbox.tunnels())[8000];
  assert.equal((await fetch(url)).status, 502);
  await sandbox.exec(["sh", "-c", "echo hello >page; python3 -m http.server"], { workdir: "/tmp" });
  await until(async () => await (await fetch(`${url}/page`)).text() === "hello\n", "it serves");
  const methods = (await control("requests")).map(({ path }) => path.split("/").at(-1));
  for (const name of ["GetTunnelsV2", "GetTaskIdV2", "GetCommandRouterAccess"]) {
    assert.ok(methods.includes(`Sandbox${name}`), name);
  }
  await sandbox.terminate({ wait: true });
  assert.equal((await fetch(url)).status, 404);
});

test("the network is open, blocked, or an allowlist that can change", async () => {
  const { create } = await connect();
  const reaches = async (sandbox) => (await run(sandbox, FETCH)).out.startsWith("internet");
  const allow = (sandbox, ...outboundCidrAllowlist) =>
    sandbox.updateNetworkPolicy({ outboundCidrAllowlist, outboundDomainAllowlist: [] });
  const [open, blocked, listed] = [await create(), await create({ blockNetwork: true }),
    await create({ outboundCidrAllowlist: [] })];
  assert.deepEqual(await Promise.all([open, blocked, listed].map(reaches)), [true, false, false]);
  await allow(listed, "203.0.113.0/24");
  assert.equal(await reaches(listed), true);
  await allow(listed, "198.51.100.0/24");
  assert.equal(await reaches(listed), false);
  await assert.rejects(allow(open), /not created with an allowlist/);
  await assert.rejects(allow(blocked, "0.0.0.0/0"), /not created with an allowlist/);
  await assert.rejects(allow(listed, "nonsense"), INVALID);
});

test("a snapshot outlives its sandbox, until it expires or is deleted", async () => {
  const { create, modal } = await connect();
  const source = await create();
  await output(source, "echo kept >/note");
  const brief = await source.snapshotFilesystem({ ttlMs: 60_000 });
  const lasting = await source.snapshotFilesystem({ ttlMs: null });
  await output(source, "echo later >/note");
  await source.terminate({ wait: true });
  await modal.images.fromId(brief.imageId);
  await control("advance", 60);
  await assert.rejects(modal.images.fromId(brief.imageId), sdk.NotFoundError);
  await assert.rejects(create({}, brief), { code: 5 });

  const copy = await create({}, await modal.images.fromId(lasting.imageId));
  await modal.images.delete(lasting.imageId);
  await assert.rejects(modal.images.delete(lasting.imageId), sdk.NotFoundError);
  await control("advance", 0);
  assert.equal(await output(copy, "cat /note"), "kept");
});

test("builds are cached, can fail, and run their steps only if told to", async () => {
  const { create, modal, app } = await connect();
  const recipe = (...lines) => modal.images.fromRegistry("debian:12").dockerfileCommands(lines);
  const recorded = await recipe("RUN false").build(app);
  assert.equal((await recipe("RUN false").build(app)).imageId, recorded.imageId);
  assert.deepEqual((await control("artifacts")).map((each) => each.run_lines), [[], ["false"]]);

  await control("set", { runs_build_steps: true, missing_images: ["absent:1"] });
  await assert.rejects(modal.images.fromRegistry("absent:1").build(app), /manifest unknown/);
  await assert.rejects(recipe("RUN exit 4").build(app), /exit status 4/);
  const built = recipe("ENV WORD=one", "WORKDIR /app", "RUN echo $WORD >note")
    .dockerfileCommands(["RUN echo two >>note"]);
  assert.equal(await output(await create({}, built), "echo $PWD $WORD $(cat note)"),
    "/app one one two");
});
