import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { describe, test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";

import { createSandbox, e2b, isOldSdk, until } from "../support.js";
import { UNUSED_PID, assertFields, fails, firstLine, isAlive, output, start } from "./support.js";

const { CommandExitError, NotFoundError, SandboxError, TimeoutError } = e2b;

const untilDead = (sandbox, pid) =>
  until(async () => !(await isAlive(sandbox, pid)), `process ${pid} ends`);
const untilPrinted = (handle, text) =>
  until(() => handle.stdout === text, `the command has printed ${JSON.stringify(text)}`);

describe("results", () => {
  test("standard output and standard error are kept apart", async (t) => {
    const { commands } = await createSandbox(t);
    assert.deepEqual(await commands.run("echo ahoy; printf avast >&2"), {
      exitCode: 0,
      error: undefined,
      stdout: "ahoy\n",
      stderr: "avast",
    });
  });

  test("the command line reaches bash untouched", async (t) => {
    const sandbox = await createSandbox(t);
    const text = "'single' \"double\" $HOME `date` \\n\n\t* ; | & ⚓";
    assert.equal(await output(sandbox, `cat <<'END'\n${text}\nEND`), text);
    assert.equal(await output(sandbox, "shopt -q login_shell && echo {1..3}"), "1 2 3");
  });

  test("a failure carries its status and its output", async (t) => {
    const { commands } = await createSandbox(t);
    const error = await fails(commands.run("echo out; echo err >&2; exit 23"), CommandExitError);
    assertFields(error, {
      message: "exit status 23",
      error: "exit status 23",
      exitCode: 23,
      stdout: "out\n",
      stderr: "err\n",
    });
  });

  test("a missing program gives status 127", async (t) => {
    const { commands } = await createSandbox(t);
    const error = await fails(commands.run("never-installed"), CommandExitError);
    assert.equal(error.exitCode, 127);
    assert.match(error.stderr, /never-installed: command not found/);
  });

  test("death by a signal gives status -1, unlike exiting with 143", async (t) => {
    const { commands } = await createSandbox(t);
    assert.equal((await fails(commands.run("kill -TERM $$"), CommandExitError)).exitCode, -1);
    assert.equal((await fails(commands.run("exit 143"), CommandExitError)).exitCode, 143);
  });

  test("a command ends with its main process, and what it left behind runs on", async (t) => {
    const sandbox = await createSandbox(t);
    const pid = await output(sandbox, "sleep 600 & echo $!");
    assert.match(pid, /^\d+$/);
    assert.equal(await isAlive(sandbox, pid), true);
  });

  test("commands run side by side without mixing their output", async (t) => {
    const sandbox = await createSandbox(t);
    const numbers = Array.from({ length: 24 }, (_, n) => String(n));
    const meet = "until [ $(ls /tmp/here.* | wc -l) = 24 ]; do sleep 0.05; done";
    const printed = numbers.map((n) => output(sandbox, `touch /tmp/here.${n}; ${meet}; echo ${n}`));
    assert.deepEqual(await Promise.all(printed), numbers);
  });
});

describe("surroundings", () => {
  const WHO = 'echo "$(id -un) $(id -u) $USER $LOGNAME $HOME $PWD"';

  test("commands run as user in its home, or as root when asked", async (t) => {
    const sandbox = await createSandbox(t);
    assert.equal(await output(sandbox, WHO), "user 1000 user user /home/user /home/user");
    assert.equal(await output(sandbox, WHO, { user: "root" }), "root 0 root root /root /root");
  });

  test("user changes the system only through sudo", async (t) => {
    const { commands } = await createSandbox(t);
    const error = await fails(commands.run("touch /etc/mine"), CommandExitError);
    assert.match(error.stderr, /Permission denied/);
    assertFields(await commands.run("sudo touch /etc/mine && stat -c %U /etc/mine"), {
      stdout: "root\n",
      stderr: "",
    });
  });

  test("an unknown user is refused until it is added", async (t) => {
    const sandbox = await createSandbox(t);
    await fails(sandbox.commands.run("true", { user: "pilot" }), e2b.AuthenticationError, /pilot/);
    await sandbox.commands.run("sudo useradd -m -u 1500 -G audio pilot");
    const asPilot = (command) => output(sandbox, command, { user: "pilot" });
    assert.equal(await asPilot(WHO), "pilot 1500 pilot pilot /home/pilot /home/pilot");
    assert.equal(await asPilot("id -Gn"), "pilot audio");
  });

  test("cwd is absolute or under the home, and must exist", async (t) => {
    const sandbox = await createSandbox(t);
    await fails(sandbox.commands.run("pwd", { cwd: "deck" }), e2b.InvalidArgumentError, /deck/);
    await sandbox.commands.run("mkdir deck");
    for (const cwd of ["deck", "~/deck", "/home/user/deck"]) {
      assert.equal(await output(sandbox, "pwd", { cwd }), "/home/user/deck");
    }
  });

  test("a command's variables override the sandbox's, for that command only", async (t) => {
    const sandbox = await createSandbox(t, { envs: { WIND: "west", SEA: "calm" } });
    const report = 'echo "$WIND $SEA ${SKY-unset}"';
    const envs = { SEA: "rough", SKY: "grey" };
    assert.equal(await output(sandbox, report, { envs }), "west rough grey");
    assert.equal(await output(sandbox, report), "west calm unset");
    assert.equal(await output(sandbox, report, { user: "root" }), "west calm unset");
  });

  test("the values of variables are not interpreted", async (t) => {
    const value = "a=b 'c' \"d\" $HOME\nñ";
    const sandbox = await createSandbox(t, { envs: { OUTER: value } });
    const envs = { INNER: value, BLANK: "" };
    const printed = await output(sandbox, "printenv OUTER BLANK INNER", { envs });
    assert.equal(printed, `${value}\n\n${value}`);
  });

  test("a command can tell which sandbox it is in, but not the API key", async (t) => {
    const sandbox = await createSandbox(t);
    const environment = await output(sandbox, "env");
    assert.match(environment, /^E2B_SANDBOX=true$/m);
    assert.match(environment, /^E2B_TEMPLATE_ID=base$/m);
    assert.match(environment, new RegExp(`^E2B_SANDBOX_ID=${sandbox.sandboxId}$`, "m"));
    assert.ok(!environment.includes(process.env.E2B_API_KEY));
  });

  test("the base template has the usual tools", async (t) => {
    const sandbox = await createSandbox(t);
    const tools = "python python3 node git curl sudo setfattr ss ps pgrep tput";
    const missing = `for tool in ${tools}; do type $tool >/dev/null || echo $tool; done`;
    assert.equal(await output(sandbox, missing), "");
  });
});

describe("output", () => {
  test("output arrives while the command is still running", async (t) => {
    const sandbox = await createSandbox(t);
    const heard = { out: "", err: "" };
    const handle = await start(sandbox, "printf ready; printf set >&2; read; printf go", {
      stdin: true,
      onStdout: (text) => void (heard.out += text),
      onStderr: (text) => void (heard.err += text),
    });
    await until(() => heard.out === "ready" && heard.err === "set", "both callbacks have run");
    assertFields(handle, { stdout: "ready", stderr: "set", exitCode: undefined });

    await handle.sendStdin("\n");
    await handle.wait();
    assert.equal(heard.out, "readygo");
    assertFields(handle, { stdout: "readygo", exitCode: 0, error: undefined });
  });

  test("characters survive being split between chunks", async (t) => {
    const { commands } = await createSandbox(t);
    const { stdout, stderr } = await commands.run("yes 'ø海🚢!' | head -n 50000");
    assert.ok(stdout === "ø海🚢!\n".repeat(50_000), "the text was damaged");
    assert.equal(stderr, "");
  });

  test("tens of MiB reach a reader that falls behind, complete and in order", async (t) => {
    const sandbox = await createSandbox(t);
    const hash = createHash("sha256");
    let expected;
    await sandbox.commands.run("seq 4000000", {
      async onStdout(text) {
        expected ??= await output(sandbox, "seq 4000000 | sha256sum");
        hash.update(text);
        await nextTurn();
      },
    });
    assert.equal(`${hash.digest("hex")}  -`, expected);
  });

  if (!isOldSdk) {
    test("output that is not retained still reaches the callback", async (t) => {
      const { commands } = await createSandbox(t);
      let heard = "";
      const onStdout = (text) => void (heard += text);
      const result = await commands.run("echo fleeting", { retainOutput: false, onStdout });
      assertFields(result, { exitCode: 0, stdout: undefined });
      assert.equal(heard, "fleeting\n");
    });
  }
});

describe("input", () => {
  test("input is empty and closed unless it was asked for", async (t) => {
    const sandbox = await createSandbox(t);
    assert.equal(await output(sandbox, "wc -c"), "0");
    const [deaf, listening] = [
      await start(sandbox, "sleep 600"),
      await start(sandbox, "sleep 600", { stdin: true }),
    ];
    await fails(deaf.sendStdin("anyone?"), SandboxError);
    await listening.sendStdin("anyone?");
  });

  test("input goes in by handle or by pid, until it is closed", async (t) => {
    const sandbox = await createSandbox(t);
    const handle = await start(sandbox, "cat", { stdin: true });
    await handle.sendStdin("fore ");
    await handle.sendStdin("");
    await sandbox.commands.sendStdin(handle.pid, "and äft");
    await untilPrinted(handle, "fore and äft");

    assert.equal(sandbox.commands.supportsStdinClose, true);
    await sandbox.commands.closeStdin(handle.pid);
    assertFields(await handle.wait(), { exitCode: 0, stdout: "fore and äft" });
  });

  test("binary input larger than a pipe arrives whole", async (t) => {
    const sandbox = await createSandbox(t);
    const bytes = randomBytes(2 * 2 ** 20);
    const handle = await start(sandbox, "sha256sum", { stdin: true });
    await handle.sendStdin(new Uint8Array(bytes));
    await handle.closeStdin();
    const digest = createHash("sha256").update(bytes).digest("hex");
    assert.equal((await handle.wait()).stdout, `${digest}  -\n`);
  });

  test("input after closing is refused", async (t) => {
    const sandbox = await createSandbox(t);
    const handle = await start(sandbox, "cat; sleep 600", { stdin: true });
    await handle.sendStdin("in time");
    await handle.closeStdin();
    await fails(handle.sendStdin("too late"), SandboxError);
  });

  if (!isOldSdk) {
    test("streamed input is delivered as it is sent, and leaves stdin open", async (t) => {
      const sandbox = await createSandbox(t);
      const handle = await start(sandbox, "cat", { stdin: true });
      const input = sandbox.commands.streamInput(handle.pid);
      await input.send("depths:");
      await untilPrinted(handle, "depths:");

      const depths = Array.from({ length: 200 }, (_, n) => ` ${n}`);
      for (const depth of depths) await input.send(new TextEncoder().encode(depth));
      await input.close();
      await handle.sendStdin(" end");
      await handle.closeStdin();
      assert.equal((await handle.wait()).stdout, `depths:${depths.join("")} end`);
    });

    test("streaming to an unknown pid is reported", async (t) => {
      const { commands } = await createSandbox(t);
      await fails(commands.streamInput(UNUSED_PID).close(), NotFoundError);
    });
  }
});

describe("background commands", () => {
  test("a handle's pid is the process's own", async (t) => {
    const sandbox = await createSandbox(t);
    const handle = await start(sandbox, "echo $$");
    assert.equal((await handle.wait()).stdout, `${handle.pid}\n`);
  });

  test("the list shows running commands as they were started, and no others", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.commands.run("true");
    assert.deepEqual(await sandbox.commands.list(), []);

    const handle = await start(sandbox, "cat", { stdin: true, cwd: "/tmp", envs: { KNOTS: "9" } });
    assert.deepEqual(await sandbox.commands.list(), [
      {
        pid: handle.pid,
        cmd: "/bin/bash",
        args: ["-l", "-c", "cat"],
        envs: { KNOTS: "9" },
        cwd: "/tmp",
      },
    ]);
    await handle.closeStdin();
    await handle.wait();
    assert.deepEqual(await sandbox.commands.list(), []);
  });

  test("a second client gets later output and the status, but no replay", async (t) => {
    const sandbox = await createSandbox(t);
    const script = "echo before; read; echo after; echo oops >&2; exit 4";
    const starter = await start(sandbox, script, { stdin: true });
    await firstLine(starter);

    const { commands } = await e2b.Sandbox.connect(sandbox.sandboxId);
    const joiner = await commands.connect(starter.pid);
    assert.equal(joiner.pid, starter.pid);
    await joiner.sendStdin("\n");
    const ending = { exitCode: 4, error: "exit status 4", stderr: "oops\n" };
    await fails(joiner.wait(), CommandExitError);
    await fails(starter.wait(), CommandExitError);
    assertFields(joiner, { ...ending, stdout: "after\n" });
    assertFields(starter, { ...ending, stdout: "before\nafter\n" });
  });

  test("a command goes on after disconnect, however much it prints", async (t) => {
    const sandbox = await createSandbox(t);
    const handle = await start(sandbox, "read && seq 4000000 && touch done", { stdin: true });
    await handle.disconnect();
    await sandbox.commands.sendStdin(handle.pid, "\n");
    await until(() => sandbox.files.exists("done"), "the command finishes");
  });

  test("a command goes on after its request is aborted", async (t) => {
    const sandbox = await createSandbox(t);
    const controller = new AbortController();
    const handle = await start(sandbox, "cat", { stdin: true, signal: controller.signal });
    controller.abort();
    await fails(handle.wait(), SandboxError);

    const rejoined = await sandbox.commands.connect(handle.pid);
    await rejoined.sendStdin("still here");
    await untilPrinted(rejoined, "still here");
  });

  test("a killed command is gone when kill returns", async (t) => {
    const sandbox = await createSandbox(t);
    const [doomed, spared] = [await start(sandbox, "sleep 600"), await start(sandbox, "sleep 600")];
    assert.equal(await sandbox.commands.kill(doomed.pid), true);
    assert.equal(await isAlive(sandbox, doomed.pid), false);
    assert.equal((await fails(doomed.wait(), CommandExitError)).exitCode, -1);
    assert.equal(await doomed.kill(), false);
    assert.equal(await isAlive(sandbox, spared.pid), true);
  });

  test("kill ends the whole tree, even a child in a session of its own", async (t) => {
    const sandbox = await createSandbox(t);
    const script = "trap '' TERM HUP; sleep 600 & a=$!; setsid sleep 600 & echo $a $!; wait";
    const handle = await start(sandbox, script);
    const children = (await firstLine(handle)).split(" ");
    for (const pid of children) assert.equal(await isAlive(sandbox, pid), true);
    assert.equal(await handle.kill(), true);
    for (const pid of children) await untilDead(sandbox, pid);
  });

  test("an unknown pid is not found", async (t) => {
    const { commands } = await createSandbox(t);
    assert.equal(await commands.kill(UNUSED_PID), false);
    await fails(commands.connect(UNUSED_PID), NotFoundError);
    await fails(commands.sendStdin(UNUSED_PID, "hello"), NotFoundError);
    await fails(commands.closeStdin(UNUSED_PID), NotFoundError);
  });

  test("a pid means nothing in another sandbox", async (t) => {
    const [sandbox, neighbour] = [await createSandbox(t), await createSandbox(t)];
    const { pid } = await start(sandbox, "sleep 600");
    assert.deepEqual(await neighbour.commands.list(), []);
    assert.equal(await neighbour.commands.kill(pid), false);
    assert.equal(await sandbox.commands.kill(pid), true);
  });

  test("killing the sandbox tells whoever waits for a command", async (t) => {
    const sandbox = await createSandbox(t);
    const handle = await start(sandbox, "sleep 600");
    await sandbox.kill();
    await fails(handle.wait(), isOldSdk ? TimeoutError : e2b.SandboxNotRunningError, /was killed/);
  });
});

describe("deadlines", { concurrency: true }, () => {
  test("a command is killed at its deadline, and one without a deadline is not", async (t) => {
    const sandbox = await createSandbox(t);
    const unlimited = await start(sandbox, "sleep 600");
    const limited = await start(sandbox, "sleep 600", { timeoutMs: 1000 });
    await fails(limited.wait(), TimeoutError, /timeoutMs/);
    await untilDead(sandbox, limited.pid);
    assert.equal(await isAlive(sandbox, unlimited.pid), true);
  });

  test("the deadline holds after a disconnect", async (t) => {
    const sandbox = await createSandbox(t);
    const handle = await start(sandbox, "sleep 600", { timeoutMs: 1000 });
    await handle.disconnect();
    await untilDead(sandbox, handle.pid);
  });

  test("the deadline of a connection ends only that connection", async (t) => {
    const sandbox = await createSandbox(t);
    const handle = await start(sandbox, "cat", { stdin: true });
    const connecting = sandbox.commands.connect(handle.pid, { timeoutMs: 1000 });
    await fails(connecting.then((joiner) => joiner.wait()), TimeoutError, /timeoutMs/);
    await handle.sendStdin("still here");
    await handle.closeStdin();
    assert.equal((await handle.wait()).stdout, "still here");
  });

  if (!isOldSdk) {
    test("the deadline of an input stream ends only that stream", async (t) => {
      const sandbox = await createSandbox(t);
      const handle = await start(sandbox, "cat", { stdin: true });
      const input = sandbox.commands.streamInput(handle.pid, { timeoutMs: 1000 });
      await until(() => input.send("").catch(() => true), "the stream times out");
      await fails(input.close(), TimeoutError);
      await handle.sendStdin("still here");
      await handle.closeStdin();
      assert.equal((await handle.wait()).stdout, "still here");
    });
  }
});
