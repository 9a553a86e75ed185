import assert from "node:assert/strict";
import { test } from "node:test";

import { createSandbox, e2b, isOldSdk, until } from "../support.js";
import { assertFields, fails } from "./support.js";

async function watch(sandbox, path, options) {
  const events = [];
  const exits = [];
  const handle = await sandbox.files.watchDir(path, (event) => void events.push(event), {
    onExit: (error) => void exits.push(error),
    ...options,
  });
  const find = (type, name) => events.find((event) => event.type === type && event.name === name);
  return {
    handle,
    events,
    sees: (type, name) => until(() => find(type, name), `there is a ${type} event for ${name}`),
    ended: async () => (await until(() => exits.length > 0 && exits, "the watch ends"))[0],
  };
}

/** A sandbox with the folders bay and bay/inlet. */
async function createBay(t) {
  const sandbox = await createSandbox(t);
  await sandbox.files.makeDir("bay/inlet");
  return sandbox;
}

const namesSeen = ({ events }) => [...new Set(events.map(({ name }) => name))];

test("each kind of change by a command is reported, in order", async (t) => {
  const sandbox = await createBay(t);
  const watcher = await watch(sandbox, "bay");
  await sandbox.commands.run("cd bay; echo x > boat; chmod 600 boat; mv boat ship; rm ship");
  await watcher.sees("remove", "ship");
  const story = new Set(watcher.events.map(({ type, name }) => `${type} ${name}`));
  assert.deepEqual(
    [...story],
    ["create boat", "write boat", "chmod boat", "rename boat", "create ship", "remove ship"],
  );
});

test("changes made through the SDK are reported under the file's own name", async (t) => {
  const sandbox = await createBay(t);
  await sandbox.files.write("bay/old", "1");
  const watcher = await watch(sandbox, "/home/user/bay");

  await sandbox.files.write("bay/old", "2");
  await watcher.sees("write", "old");
  await sandbox.files.write("bay/ny båt", "3");
  await watcher.sees("create", "ny båt");
  await watcher.sees("write", "ny båt");
  await sandbox.files.rename("bay/old", "bay/older");
  await watcher.sees("rename", "old");
  await sandbox.files.remove("bay/older");
  await watcher.sees("remove", "older");
  assert.deepEqual(namesSeen(watcher), ["old", "ny båt", "older"]);
});

test("only a recursive watch looks into folders", async (t) => {
  const sandbox = await createBay(t);
  const shallow = await watch(sandbox, "bay");
  const deep = await watch(sandbox, "bay", { recursive: true });
  await sandbox.commands.run("touch outside bay/inlet/canoe bay/last");
  await shallow.sees("create", "last");
  await deep.sees("create", "last");
  assert.deepEqual(namesSeen(shallow), ["last"]);
  assert.deepEqual(namesSeen(deep), ["inlet/canoe", "last"]);
});

test("a recursive watch takes in folders that are made later", async (t) => {
  const sandbox = await createBay(t);
  const watcher = await watch(sandbox, "bay", { recursive: true });
  await sandbox.files.makeDir("bay/inlet/creek");
  await watcher.sees("create", "inlet/creek");
  await sandbox.files.write("bay/inlet/creek/raft", "logs");
  await watcher.sees("write", "inlet/creek/raft");
});

test("a recursive watch follows a folder that is renamed", async (t) => {
  const sandbox = await createBay(t);
  const watcher = await watch(sandbox, "bay", { recursive: true });
  await sandbox.commands.run("mv bay/inlet bay/cove");
  await watcher.sees("create", "cove");
  await sandbox.commands.run("touch bay/cove/dinghy");
  await watcher.sees("create", "cove/dinghy");
});

test("an event describes the file only if that was asked for", async (t) => {
  const sandbox = await createBay(t);
  const plain = await watch(sandbox, "bay");
  const detailed = await watch(sandbox, "bay", { includeEntry: true, allowNetworkMounts: true });
  await sandbox.commands.run("printf tack > bay/sail");
  assert.equal((await plain.sees("write", "sail")).entry, undefined);
  assertFields((await detailed.sees("write", "sail")).entry, {
    name: "sail",
    path: "/home/user/bay/sail",
    type: "file",
    size: 4,
    owner: "user",
  });

  await sandbox.files.remove("bay/sail");
  assert.equal((await detailed.sees("remove", "sail")).entry, undefined);
});

test("a burst of changes is reported in full", async (t) => {
  const sandbox = await createBay(t);
  const watcher = await watch(sandbox, "bay");
  await sandbox.commands.run("cd bay; touch {1..1000}");
  await watcher.sees("create", "1000");
  assert.deepEqual(namesSeen(watcher), Array.from({ length: 1000 }, (_, n) => String(n + 1)));
});

test("root's home, /tmp and folders of the image can be watched", async (t) => {
  const sandbox = await createSandbox(t);
  for (const folder of ["~", "/tmp", "/etc"]) {
    const watcher = await watch(sandbox, folder, { user: "root" });
    await sandbox.commands.run(`touch ${folder}/beacon`, { user: "root" });
    await watcher.sees("create", "beacon");
  }
});

test("only a folder that exists can be watched, by a user that exists", async (t) => {
  const sandbox = await createBay(t);
  await fails(watch(sandbox, "lagoon"), e2b.FileNotFoundError);
  await fails(watch(sandbox, "/etc/passwd"), e2b.InvalidArgumentError);
  await fails(watch(sandbox, "bay", { user: "stowaway" }), e2b.AuthenticationError);
  await watch(sandbox, "bay", { user: "user" });
});

test("stopping one watch leaves another on the same folder", async (t) => {
  const sandbox = await createBay(t);
  const [stopped, kept] = [await watch(sandbox, "bay"), await watch(sandbox, "bay")];
  await stopped.handle.stop();
  const error = await stopped.ended();
  // The old SDK reports its own cancellation.
  if (!isOldSdk) assert.equal(error, undefined);

  await sandbox.files.write("bay/late", "x");
  await kept.sees("create", "late");
  assert.deepEqual(stopped.events, []);
});

test("stopped watches are released, so they can be made without end", async (t) => {
  const sandbox = await createBay(t);
  for (let count = 0; count < 150; count++) await (await watch(sandbox, "bay")).handle.stop();
  const watcher = await watch(sandbox, "bay");
  await sandbox.files.write("bay/finally", "x");
  await watcher.sees("create", "finally");
});

test("a watch ends at its deadline", async (t) => {
  const watcher = await watch(await createBay(t), "bay", { timeoutMs: 1000 });
  const error = await watcher.ended();
  assert.ok(error instanceof e2b.TimeoutError, String(error));
  assert.match(error.message, /timeoutMs/);
});

test("a watch ends when its sandbox is killed", async (t) => {
  const sandbox = await createBay(t);
  const watcher = await watch(sandbox, "bay");
  await sandbox.kill();
  const error = await watcher.ended();
  assert.ok(error instanceof e2b.TimeoutError, String(error));
  assert.match(error.message, /was killed/);
});
