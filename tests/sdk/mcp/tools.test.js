import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { constants, inflateSync } from "node:zlib";

import { berth, connect, overHttp, overStdio } from "./support.js";

let count = 0;

/** A session with a new sandbox, unless one is named. */
async function open(t, sandbox = `box-${++count}`) {
  const isHttp = process.env.MCP_TRANSPORT === "http";
  const transport = isHttp ? overHttp(sandbox) : overStdio(["--sandbox", sandbox]);
  return { sandbox, ...(await connect(t, transport)) };
}

async function startInBackground(use, command) {
  return (await use("shell", { command, background: true })).match(/id (\w+)$/)[1];
}

async function until(probe) {
  for (const deadline = Date.now() + 60_000; !(await probe()); await sleep(20)) {
    assert.ok(Date.now() < deadline, `gave up on ${probe}`);
  }
}

async function serve(use, port) {
  const id = await startInBackground(use, `python3 -m http.server ${port}`);
  await until(async () => (await use("process", { action: "read", id })).includes("Serving"));
}

test("the shell keeps its directory and variables through whatever ends a command", async (t) => {
  const { misuse, output } = await open(t);
  await output("mkdir sub && cd sub && export WORD=kept");
  for (const [command, ending] of [
    ["echo 'unclosed", /unexpected EOF.*\n\[exit code 2\]$/],
    ["set -euo pipefail; false", /^\[exit code 1\]$/],
    ["exit 3", /^\[exit code 3\]$/],
  ]) {
    assert.match(await misuse("shell", { command }), ending);
    assert.equal(await output("false; echo $PWD $WORD $UNSET"), "/workspace/sub kept");
  }
  assert.equal(await output("cat <<END\nlast line\nEND"), "last line");
});

test("the shell can be reset, and two sessions do not share one", async (t) => {
  const first = await open(t);
  const second = await open(t, first.sandbox);
  await first.output("touch shared; cd /tmp; PATH=/nowhere");
  assert.equal(await second.output("ls"), "shared");
  assert.equal(await first.output("pwd"), "/tmp");
  await first.use("shell", { command: "true", reset: true });
  assert.equal(await first.output("ls"), "shared");
});

test("output keeps its order, and loses its colours and progress bars", async (t) => {
  const { output } = await open(t);
  assert.equal(await output(String.raw`printf 'a\r\e[0m\n\e]8;;u\ab\e(B\e[\nc'`), "a\nb\nc");
  assert.equal(await output("echo 1; echo 2 >&2; echo 3"), "1\n2\n3");
  assert.equal(
    await output(String.raw`printf '\e[1;31mred\e[0m\r\n10%%\r99%%\n\xff'`),
    "red\n99%\n\ufffd",
  );
});

test("long output keeps both ends, and says that it was cut", async (t) => {
  const shown = await (await open(t)).output("seq 1000000");
  assert.ok(shown.length < 31_000);
  assert.match(shown, /^1\n2\n[\d\n]+\[6\.\d MiB of output were cut here.*\]\n[\d\n]+\n1000000$/);
});

test("a command that takes too long is killed, and the shell goes on", async (t) => {
  const { misuse, output } = await open(t);
  const command = "cd /tmp; echo begun; sleep 600";
  assert.match(await misuse("shell", { command, timeout_seconds: 1 }), /^begun\n[^]*killed after/);
  assert.equal(await output("pwd; pgrep sleep || true"), "/tmp");
});

test("a cancelled call ends its command", async (t) => {
  const { client, sandbox } = await open(t);
  const { output } = await open(t, sandbox);
  const controller = new AbortController();
  const input = { name: "shell", arguments: { command: "sleep 600" } };
  const call = client.callTool(input, undefined, { signal: controller.signal });
  await until(() => output("pgrep -x sleep || true"));
  controller.abort();
  await assert.rejects(call);
  await until(async () => !(await output("pgrep -x sleep || true")));
});

test("a denied connection says how to grant it", async (t) => {
  const { sandbox, misuse } = await open(t);
  const told = await misuse("shell", { command: "getent hosts site.test" });
  assert.ok(told.includes(`berth egress ${sandbox} allow site.test`), told);
});

test("a background command takes input, is read by offset, and can be killed", async (t) => {
  const { use, misuse, output } = await open(t);
  await output("cd /work");
  const id = await startInBackground(use, "pwd; cat; seq 10000");
  assert.match(
    await use("process", { action: "list" }),
    new RegExp(`^${id} \\[running\\] pwd; cat`),
  );
  await use("process", { action: "write", id, input: "typed\n", close: true });
  const first = await use("process", { action: "read", id, wait_seconds: 50 });
  assert.match(first, /^\/work\ntyped\n1\n[^]*\[output was cut; read on from offset 30000\]$/);
  const rest = await use("process", { action: "read", id, offset: 30_000, wait_seconds: 50 });
  assert.match(rest, /\n10000\n\[exit code 0\]$/);

  assert.match(await use("process", { action: "read", id, offset: -6 }), /^10000\n\[exit/);

  const sleeper = await startInBackground(use, "sleep 600");
  assert.match(await use("process", { action: "read", id: sleeper }), /still running/);
  assert.equal(await use("process", { action: "kill", id: sleeper }), "[killed]");
  assert.match(await misuse("process", { action: "read", id: "unknown" }), /no command/);
});

test("files are written, read in pages and edited", async (t) => {
  const { use, misuse, output } = await open(t);
  await use("write_file", { path: "a/é.txt", content: "one\ntwo\nthree\ntwo\n" });
  assert.equal(
    await use("read_file", { path: "a/é.txt", line: 2, limit: 2 }),
    "2\ttwo\n3\tthree\n[cut: the file has 4 lines; read on from line 4]",
  );
  const edit = { path: "/workspace/a/é.txt", old_text: "two", new_text: "$& 2" };
  assert.match(await misuse("edit_file", edit), /more than once, first at lines 2 and 4/);
  assert.match(await use("edit_file", { ...edit, replace_all: true }), /^Replaced 2 .*\n1\tone\n/);
  assert.equal(await output("cat a/é.txt"), "one\n$& 2\nthree\n$& 2");
  assert.match(await misuse("read_file", { path: "missing" }), /No such file/);

  await use("write_file", { path: "empty.png", content: "" });
  assert.equal(await use("read_file", { path: "empty.png" }), "[the file is empty]");
});

test("glob and grep give paths that read_file takes, and say when there is more", async (t) => {
  const { use, output } = await open(t);
  await output("mkdir src; echo 'let a;' > src/a.js; echo 'LET b;' > src/b.ts; seq 1000 > numbers");
  assert.equal(await use("glob", { pattern: "*.{js,ts}" }), "src/a.js\nsrc/b.ts\n");
  assert.equal(
    await use("grep", { pattern: String.raw`let \w`, path: "src" }),
    "src/a.js:1:let a;\n",
  );
  assert.equal(
    await use("grep", { pattern: "let", path: "src/b.ts", ignore_case: true }),
    "src/b.ts:1:LET b;\n",
  );
  assert.equal(
    await use("grep", { pattern: "^2$", context: 1 }),
    "numbers-1-1\nnumbers:2:2\nnumbers-3-3\n",
  );
  assert.match(await use("grep", { pattern: "." }), /narrow the search\]$/);
  await output("echo numbers > .gitignore");
  assert.match(
    await use("glob", { pattern: "numbers" }),
    /^Nothing matches; 3 .* 1 .*include_ignored/,
  );
});

test("wrong arguments are a tool's error, which names them", async (t) => {
  const { misuse } = await open(t);
  assert.match(await misuse("shell", {}), /'command' must be given/);
  assert.match(await misuse("read_file", { path: "a", lines: 2 }), /did you mean 'line'/);
  assert.match(await misuse("screenshot", { url: "--flag" }), /'url' must be/);
});

test("a preview URL reaches the sandbox's server", async (t) => {
  const { use } = await open(t);
  assert.match(await use("preview_url", { port: 8000 }), /nothing listens/);
  await use("write_file", { path: "index.html", content: "served" });
  await serve(use, 8000);
  const { host, port, search } = new URL(await use("preview_url", { port: 8000 }));
  const request = http.get({
    host: "127.0.0.1",
    port,
    path: `/${search}`,
    headers: { host },
    agent: false,
  });
  assert.equal(await text((await once(request, "response"))[0]), "served");
});

test("a screenshot is an image of the page", async (t) => {
  const { use, misuse } = await open(t);
  const content = '<body><script>document.body.style.background = "#123456"</script>';
  await use("write_file", { path: "index.html", content });
  await serve(use, 8000);
  const image = await use("screenshot", { url: "http://localhost:8000", width: 640, height: 480 });
  assert.equal(image.mimeType, "image/png");
  const png = Buffer.from(image.data, "base64");
  assert.deepEqual([png.readUInt32BE(16), png.readUInt32BE(20)], [640, 480]);
  // No filter changes the first pixel.
  const start = png.indexOf("IDAT") + 4;
  const chunk = png.subarray(start, start + png.readUInt32BE(start - 8));
  const rows = inflateSync(chunk, { finishFlush: constants.Z_SYNC_FLUSH });
  assert.equal(rows.subarray(1, 4).toString("hex"), "123456");

  await use("write_file", { path: "page.b64", content: image.data });
  await use("shell", { command: "base64 -d page.b64 > page.png" });
  assert.deepEqual(await use("read_file", { path: "page.png" }), image);
  assert.match(await misuse("screenshot", { url: "http://localhost:8001" }), /CONNECTION_REFUSED/);
});

test("a checkpoint can be compared with, gone back to, and that undone", async (t) => {
  const { use, misuse, output } = await open(t);
  assert.match(await misuse("rollback", {}), /no checkpoint/);
  await output("echo old > file");
  assert.equal(await use("checkpoint"), "Saved as version 1.");
  assert.match(await use("diff"), /^Nothing has changed/);
  await output("echo new > file; touch added");
  assert.match(await use("diff"), /added[^]*-old\n\+new\n/);

  const [, undo] = (await use("rollback")).match(/roll back to version (\d+)\./);
  assert.equal(await output("ls; cat file"), "file\nold");
  await use("rollback", { version: Number(undo) });
  assert.equal(await output("ls; cat file"), "added\nfile\nnew");
  assert.match(await misuse("rollback", { version: 99 }), /99/);
});

test("a long diff is cut, and still names the files", async (t) => {
  const { use, output } = await open(t);
  await use("checkpoint");
  await output("seq 100000 > big; echo x > last");
  const shown = await use("diff");
  assert.ok(shown.length < 31_000);
  assert.match(shown, /\+x\n\[cut: big has changed too/);
  assert.match(await use("diff", { path: "/workspace/big" }), /\+1\n[^]*was cut here/);
  await use("rollback");
  assert.equal(await output("ls"), "");
});

test("a diff shows the work, and not .git or what is ignored", async (t) => {
  const { use, output } = await open(t);
  await use("checkpoint");
  await output("git init -q; mkdir deps; touch deps/{1..500}; echo deps/ > .gitignore; echo x > z");
  const shown = await use("diff");
  assert.match(shown, /^diff --git a\/.gitignore[^]*\+x\n\[ignored: 500 files in deps [^\n]*\n$/);
  assert.doesNotMatch(shown, /\.git\//);
  assert.match(await use("diff", { path: "deps" }), /^diff --git a\/deps\/1 /);
});

test("each session goes back to its own checkpoint", async (t) => {
  const first = await open(t);
  const second = await open(t, first.sandbox);
  await first.use("checkpoint");
  await first.output("touch file");
  assert.match(await second.misuse("diff", {}), /no checkpoint/);
  await second.use("checkpoint");
  await first.use("rollback");
  assert.equal(await first.output("ls"), "");
});

test("after a stop the shell is where it was, and any tool tells of the stop", async (t) => {
  const { client, sandbox, output } = await open(t);
  await output("cd /work; WORD=kept");
  await berth(["stop", sandbox]);
  const { content } = await client.callTool({ name: "glob", arguments: { pattern: "*" } });
  assert.match(content[1].text, /the sandbox had stopped/);
  assert.equal(await output("echo $PWD $WORD"), "/work kept");
});
