// Modal's SDK against a stand-in whose setting `vm_broker` is set, so that a VM is a real one.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { release } from "node:os";
import { after, test } from "node:test";
import { connect, output, run } from "./modal_client.js";
import { control, until } from "./support.js";

const { create } = await connect();
const vm = await create({
  runtime: "vm", memoryMiB: 1024, encryptedPorts: [8000], env: { WORD: "one" }, timeoutMs: 900_000,
});
after(() => vm.terminate({ wait: true }));

test("only a VM has a kernel of its own", async () => {
  assert.notEqual(await output(vm, "uname -r"), release());
  assert.equal(await output(await create({ runtime: "gvisor" }), "uname -r"), release());
});

test("its commands carry bytes, and end with a code, a signal or a timeout", async () => {
  assert.deepEqual(await run(vm, "echo $(id -u) $WORD; pwd >&2; exit 3", { workdir: "/etc" }),
    { out: "0 one\n", err: "/etc\n", status: 3 });
  assert.equal((await run(vm, "kill -TERM $$")).status, 143);
  const bytes = randomBytes(1 << 20);
  const cat = await vm.exec(["cat"], { mode: "binary" });
  await cat.stdin.writeBytes(bytes);
  await cat.stdin.close();
  assert.ok(bytes.equals(await cat.stdout.readBytes()));
  const sleep = await vm.exec(["sleep", "1000"], { timeoutMs: 100_000 });
  await control("advance", 100);
  assert.equal(await sleep.wait(), 137);
});

test("its tunnel leads to its port", async () => {
  const { url } = (await vm.tunnels())[8000];
  assert.equal((await fetch(url)).status, 502);
  await vm.exec(["sh", "-c", "echo hello >page; python3 -m http.server"], { workdir: "/tmp" });
  await until(async () => await (await fetch(`${url}/page`)).text() === "hello\n", "it serves");
});

test("it can turn on swap", async () => {
  const swapMib = async () => Number(await output(vm, "awk '/SwapTotal/ {print $2}' /proc/meminfo"))
    / 1024;
  assert.equal(await swapMib(), 0);
  // Its root is an overlay, on which no swap file can be.
  await output(vm, "cd /tmp; fallocate -l 64M swap && mkswap swap && swapon swap");
  assert.equal(Math.round(await swapMib()), 64);
});

test("it can run Docker", async () => {
  await output(vm, `setsid dockerd </dev/null >/tmp/dockerd.log 2>&1 &
    until docker version; do kill -0 $! || exit; sleep 0.5; done`);
  const load = await vm.exec(["docker", "import", "-", "local"], { mode: "binary" });
  await load.stdin.writeBytes(await readFile(process.env.IMAGE_TAR));
  await load.stdin.close();
  assert.equal(await load.wait(), 0);
  assert.equal(await output(vm, "docker run --rm local sh -c 'echo nested $$'"), "nested 1");
});
