// A terminal echoes what is typed, so each test looks for text that only the shell can produce.
import assert from "node:assert/strict";
import { test } from "node:test";

import { createSandbox, e2b, isOldSdk, until } from "../support.js";
import { UNUSED_PID, assertFields, fails, isAlive, output } from "./support.js";

const { CommandExitError, NotFoundError, TimeoutError } = e2b;

const encode = (text) => new TextEncoder().encode(text);

async function attach(sandbox, open) {
  const chunks = [];
  const handle = await open({ timeoutMs: 0, onData: (data) => void chunks.push(data) });
  const screen = () => Buffer.concat(chunks);
  return {
    handle,
    screen,
    type: (text) => sandbox.pty.sendInput(handle.pid, encode(text)),
    shows: (text) => until(() => screen().includes(text), `the terminal shows ${text}`),
  };
}

const openTerminal = (sandbox, options) =>
  attach(sandbox, (common) => sandbox.pty.create({ cols: 91, rows: 27, ...common, ...options }));
const joinTerminal = (sandbox, pid) =>
  attach(sandbox, (common) => sandbox.pty.connect(pid, common));

test("a terminal is an interactive login shell of user", async (t) => {
  const terminal = await openTerminal(await createSandbox(t));
  await terminal.type("[[ $- = *i* && -t 0 && -t 1 && -t 2 ]] && shopt -q login_shell && ");
  await terminal.type('echo "<$$ $(whoami) $PWD $TERM>"\n');
  await terminal.shows(`<${terminal.handle.pid} user /home/user xterm-256color>\r\n`);
});

test("a terminal takes a user, a folder and variables", async (t) => {
  const sandbox = await createSandbox(t, { envs: { SHIP: "Fram" } });
  const envs = { TERM: "vt100", CREW: "12" };
  const terminal = await openTerminal(sandbox, { user: "root", cwd: "/etc", envs });
  await terminal.type('echo "<$(whoami) $PWD $TERM $SHIP $CREW>"\n');
  await terminal.shows("<root /etc vt100 Fram 12>");
});

test("an unknown user or folder is refused", async (t) => {
  const sandbox = await createSandbox(t);
  await fails(openTerminal(sandbox, { user: "stowaway" }), e2b.AuthenticationError);
  await fails(openTerminal(sandbox, { cwd: "/nowhere" }), e2b.InvalidArgumentError);
  await openTerminal(sandbox, { user: "user", cwd: "/tmp" });
});

test("sudo works in a terminal", async (t) => {
  const terminal = await openTerminal(await createSandbox(t));
  await terminal.type('echo "<$(sudo whoami)>"\n');
  await terminal.shows("<root>");
});

test("everything printed arrives before the shell's end", async (t) => {
  const terminal = await openTerminal(await createSandbox(t));
  await terminal.type("seq 50000; exit\n");
  assert.equal((await terminal.handle.wait()).exitCode, 0);
  const lines = Array.from({ length: 50_000 }, (_, n) => `${n + 1}\r\n`).join("");
  assert.ok(terminal.screen().includes(lines), "lines are missing");
});

test("the shell's status is reported", async (t) => {
  const terminal = await openTerminal(await createSandbox(t));
  await terminal.type("exit 19\n");
  assert.equal((await fails(terminal.handle.wait(), CommandExitError)).exitCode, 19);
});

test("output is raw bytes", async (t) => {
  const terminal = await openTerminal(await createSandbox(t));
  await terminal.type("printf '\\xfe\\x00\\xc3\\x1b'\n");
  await terminal.shows(Buffer.from([0xfe, 0x00, 0xc3, 0x1b]));
});

test("a terminal has the size asked for, and programs hear of a new one", async (t) => {
  const sandbox = await createSandbox(t);
  const terminal = await openTerminal(sandbox);
  const script = [
    'measure() { echo "<$(stty size)>"; }',
    "trap measure WINCH",
    "measure",
    "while sleep 0.05; do :; done",
  ];
  await sandbox.files.write("measure.sh", script.join("\n"));
  await terminal.type("bash measure.sh\n");
  await terminal.shows("<27 91>");
  await sandbox.pty.resize(terminal.handle.pid, { cols: 133, rows: 41 });
  await terminal.shows("<41 133>");
});

test("Ctrl-C interrupts the foreground program, and not the shell", async (t) => {
  const sandbox = await createSandbox(t);
  const terminal = await openTerminal(sandbox);
  await terminal.type("sleep 600\n");
  await until(() => output(sandbox, "pgrep -fx 'sleep 600' || true"), "the program runs");
  await terminal.type("\x03");
  await terminal.type('echo "<$?>"\n');
  await terminal.shows("<130>");
});

test("a shell keeps its state while nobody is connected", async (t) => {
  const sandbox = await createSandbox(t);
  const first = await openTerminal(sandbox);
  await first.type('course=270; echo "<set $course>"\n');
  await first.shows("<set 270>");
  await first.handle.disconnect();

  const second = await joinTerminal(sandbox, first.handle.pid);
  await second.type('echo "<still $course>"; exit\n');
  assert.equal((await second.handle.wait()).exitCode, 0);
  assert.match(second.screen().toString(), /<still 270>/);
  assert.doesNotMatch(second.screen().toString(), /<set 270>/);
});

test("two clients can watch one terminal", async (t) => {
  const sandbox = await createSandbox(t);
  const first = await openTerminal(sandbox);
  const second = await joinTerminal(sandbox, first.handle.pid);
  await second.type('echo "<$((8 * 8))>"\n');
  await first.shows("<64>");
  await second.shows("<64>");
});

test("a terminal is listed until it is killed, by pid or by handle", async (t) => {
  const sandbox = await createSandbox(t);
  for (const kill of [({ pid }) => sandbox.pty.kill(pid), (handle) => handle.kill()]) {
    const { handle } = await openTerminal(sandbox);
    const [listed] = await sandbox.commands.list();
    assertFields(listed, { pid: handle.pid, cmd: "/bin/bash", args: ["-i", "-l"] });

    assert.equal(await kill(handle), true);
    assert.equal(await isAlive(sandbox, handle.pid), false);
    assert.equal((await fails(handle.wait(), CommandExitError)).exitCode, -1);
    assert.deepEqual(await sandbox.commands.list(), []);
    assert.equal(await kill(handle), false);
  }
});

test("an unknown pid is not found", async (t) => {
  const sandbox = await createSandbox(t);
  assert.equal(await sandbox.pty.kill(UNUSED_PID), false);
  await fails(joinTerminal(sandbox, UNUSED_PID), NotFoundError);
  await fails(sandbox.pty.sendInput(UNUSED_PID, encode("ls\n")), NotFoundError);
  await fails(sandbox.pty.resize(UNUSED_PID, { cols: 40, rows: 10 }), NotFoundError);
});

test("a terminal is killed at its deadline", async (t) => {
  const sandbox = await createSandbox(t);
  const { handle } = await openTerminal(sandbox, { timeoutMs: 1000 });
  await fails(handle.wait(), TimeoutError, /timeoutMs/);
  await until(async () => !(await isAlive(sandbox, handle.pid)), "the shell ends");
});

test("killing the sandbox tells whoever waits for a terminal", async (t) => {
  const sandbox = await createSandbox(t);
  const { handle } = await openTerminal(sandbox);
  await sandbox.kill();
  await fails(handle.wait(), TimeoutError, /was killed/);
});

if (!isOldSdk) {
  test("streamed keys are delivered as they are typed, and leave the shell open", async (t) => {
    const sandbox = await createSandbox(t);
    const terminal = await openTerminal(sandbox);
    const keyboard = sandbox.pty.streamInput(terminal.handle.pid);
    for (const key of 'echo "<$((11 * 11))>"\n') await keyboard.send(key);
    await terminal.shows("<121>");
    await keyboard.close();
    await terminal.type('echo "<$((12 * 12))>"\n');
    await terminal.shows("<144>");
  });

  test("streaming keys to an unknown pid is reported", async (t) => {
    const { pty } = await createSandbox(t);
    await fails(pty.streamInput(UNUSED_PID).close(), NotFoundError);
  });
}
