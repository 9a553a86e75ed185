// The code interpreter, through the unmodified @e2b/code-interpreter.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";

import { createSandbox } from "./support.js";

const { NotFoundError, Sandbox, TimeoutError } = await import("@e2b/code-interpreter");

const PNG_SIGNATURE = /^iVBORw0KGgo/;
const js = { language: "js" };
const bash = { language: "bash" };

let sandbox;

/** An execution that must succeed. */
async function run(code, options = {}, where = sandbox) {
  const execution = await where.runCode(code, options);
  assert.equal(execution.error, undefined);
  return execution;
}

const textOf = async (...args) => (await run(...args)).text;
const stdoutOf = async (...args) => (await run(...args)).logs.stdout.join("");
const errorOf = async (code, options) => (await sandbox.runCode(code, options)).error;

// After a refusal the SDK leaves its request timer running, which would keep this process alive.
const runRefused = (options) => sandbox.runCode("1", { ...options, requestTimeoutMs: 0 });

async function createContext(t, options) {
  const context = await sandbox.createCodeContext(options);
  t.after(() => sandbox.removeCodeContext(context));
  return context;
}

/** Resolves when the code has printed something, with the promise of its end. */
function begin(code, options = {}, where = sandbox) {
  return new Promise((resolve, reject) => {
    const end = where.runCode(code, { ...options, onStdout: () => resolve({ end }) });
    end.then(() => reject(new Error("the code ended without printing")), reject);
  });
}

/** A request as the SDK would make it, for what the SDK cannot do. */
function request(method, path, { body, signal, token = sandbox.trafficAccessToken } = {}) {
  const headers = {
    "E2b-Sandbox-Id": sandbox.sandboxId,
    "E2b-Sandbox-Port": "49999",
    ...(token && { "E2B-Traffic-Access-Token": token }),
    ...(path === "/execute" && { "X-Access-Token": sandbox.envdAccessToken }),
  };
  const url = process.env.E2B_SANDBOX_URL + path;
  return fetch(url, { method, headers, signal, body: body && JSON.stringify(body) });
}

/** Disconnects, as the SDK does on a timeout, but only once the code has printed. */
async function abandon(code, { language } = {}) {
  const controller = new AbortController();
  const { signal } = controller;
  const response = await request("POST", "/execute", { body: { code, language }, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let seen = ""; !seen.includes('"stdout"'); ) {
    const { done, value } = await reader.read();
    assert.ok(!done, `the code ended without printing: ${seen}`);
    seen += value;
  }
  controller.abort();
}

async function chartOf(code) {
  const { results } = await run(`import matplotlib.pyplot as plt\n${code}\nplt.show()`);
  assert.equal(results.length, 1);
  assert.match(results[0].png, PNG_SIGNATURE);
  return results[0].chart;
}

function assertHas(actual, expected) {
  const fields = Object.keys(expected).map((name) => [name, actual?.[name]]);
  assert.deepEqual(Object.fromEntries(fields), expected);
}

describe("one sandbox", () => {
  before(async () => {
    sandbox = await Sandbox.create({ envs: { FLAVOUR: "plain" } });
  });
  after(() => sandbox?.kill());

  describe("python", () => {
    test("keeps state and counts executions", async () => {
      const first = await run("kept = 20");
      const second = await run("kept + 22");
      assert.deepEqual(first.results, []);
      assertHas(second.results[0], { text: "42", data: undefined, chart: undefined });
      assert.equal(second.executionCount, first.executionCount + 1);
    });

    test("separates the streams, and captures child processes", async () => {
      const { logs } = await run("import sys; print('żółw 🐢'); print('no', file=sys.stderr)");
      assert.deepEqual(logs, { stdout: ["żółw 🐢\n"], stderr: ["no\n"] });
      assert.equal(await stdoutOf("import os; os.system('echo child')"), "child\n");
    });

    test("reports an error with a traceback without colour", async () => {
      const error = await errorOf("def divide(): 1 / 0\ndivide()");
      assertHas(error, { name: "ZeroDivisionError", value: "division by zero" });
      assert.match(error.traceback, /in divide/);
      assert.ok(!error.traceback.includes("\x1b"));
    });

    test("gives strings without quotes, and collections as JSON", async () => {
      assert.equal(await textOf("'bare'"), "bare");
      const { results } = await run("{'a': [1, float('nan')]}");
      assert.deepEqual(results[0].json, { a: [1, null] });
    });

    test("passes every rich format on", async () => {
      const { results } = await run(`display({
        'text/html': 'h', 'text/markdown': 'm', 'image/svg+xml': 's', 'image/jpeg': 'j',
        'application/pdf': 'p', 'text/latex': 'l', 'application/javascript': 'x'}, raw=True)`);
      assertHas(results[0], { html: "h", markdown: "m", svg: "s", jpeg: "j", pdf: "p" });
      assertHas(results[0], { latex: "l", javascript: "x", isMainResult: false });
    });

    test("gives the columns of a DataFrame", async () => {
      const { results } = await run(`import pandas as pd
pd.DataFrame({'n': [1.5, None], 'day': pd.to_datetime(['2024-02-29', None])})`);
      assert.deepEqual(results[0].data, { n: [1.5, null], day: ["2024-02-29T00:00:00", null] });
      assert.match(results[0].html, /<table/);
    });

    test("shows a figure that was left open, once", async () => {
      const { results } = await run("import matplotlib.pyplot as plt\n_ = plt.plot([1, 2])");
      assert.match(results[0].png, PNG_SIGNATURE);
      assert.deepEqual((await run("pass")).results, []);
    });

    test("shows a Pillow image that is shown or saved", async () => {
      const { results } = await run(`from PIL import Image
image = Image.new('RGB', (2, 2)); image.show(); image.save('/tmp/interpreter-test.png')`);
      assert.deepEqual(results.map(({ png }) => PNG_SIGNATURE.test(png)), [true, true]);
    });

    test("reads a file that the SDK wrote", async () => {
      await sandbox.files.write("/home/user/note.txt", "from outside");
      assert.equal(await textOf("open('note.txt').read()"), "from outside");
    });
  });

  describe("charts", () => {
    test("line, over dates", async () => {
      const chart = await chartOf(`from datetime import date
plt.plot([date(2024, 1, 1), date(2024, 1, 2)], [1, 10], label='depth')
plt.title('Tide'); plt.ylabel('Height (m)'); plt.yscale('log')`);
      assertHas(chart, { type: "line", title: "Tide", x_label: null, y_unit: "m" });
      assertHas(chart, { x_scale: "datetime", y_scale: "log" });
      const points = [["2024-01-01T00:00:00+00:00", 1], ["2024-01-02T00:00:00+00:00", 10]];
      assert.deepEqual(chart.elements, [{ label: "depth", points }]);
    });

    test("superchart of scatter, bar, pie and unknown", async () => {
      const chart = await chartOf(`figure, axes = plt.subplots(1, 4); figure.suptitle('All')
axes[0].scatter(['a', 'b'], [3, 4], label='dots')
axes[1].barh(['x', 'y'], [5, 5], label='same')
axes[2].pie([3, 1], labels=['most', 'rest'])
axes[3].imshow([[0]])`);
      assertHas(chart, { type: "superchart", title: "All" });
      const [scatter, bar, pie, unknown] = chart.elements;
      assertHas(scatter, { type: "scatter", x_scale: "categorical", x_tick_labels: ["a", "b"] });
      assert.deepEqual(scatter.elements, [{ label: "dots", points: [["a", 3], ["b", 4]] }]);
      const bars = ["x", "y"].map((label) => ({ label, group: "same", value: 5 }));
      assertHas(bar, { type: "bar", elements: bars });
      assert.deepEqual(pie.elements, [
        { label: "most", angle: 270, radius: 1 },
        { label: "rest", angle: 90, radius: 1 },
      ]);
      assertHas(unknown, { type: "unknown", elements: [] });
    });

    test("box and whisker, however it is drawn", async () => {
      const chart = await chartOf(`figure, axes = plt.subplots(1, 2)
axes[0].boxplot([1, 2, 3, 4, 50])
axes[1].boxplot([1, 2, 3, 4, 50], vert=False, notch=True, patch_artist=True, showmeans=True)`);
      const box = { label: "1", min: 1, first_quartile: 2, median: 3, third_quartile: 4, max: 4 };
      const expected = { type: "box_and_whisker", elements: [{ ...box, outliers: [50] }] };
      assertHas(chart.elements[0], expected);
      assertHas(chart.elements[1], expected);
    });
  });

  describe("javascript", () => {
    test("keeps declarations, also beside await, and lets a cell run twice", async () => {
      const code = "const a = await Promise.resolve(2); let b = 3; function sum() { return a + b }";
      assert.deepEqual((await run(code, js)).results, []);
      await run(code, js);
      assert.equal(await textOf("({ sum: sum() })", { language: "javascript" }), "{ sum: 5 }");
    });

    test("loads modules from the working directory, in all three ways", async (t) => {
      const context = await createContext(t, { ...js, cwd: "/tmp" });
      await run("require('fs').writeFileSync('seven.mjs', 'export default 7')", { context });
      const code = `import seven, * as all from "./seven.mjs"
        import { sep as slash } from "node:path";
        [seven, all.default, (await import("./seven.mjs")).default, slash, "import('x')"].join()`;
      assert.equal(await textOf(code, { context }), "7,7,7,/,import('x')");
    });

    test("delivers all output before the execution ends", async () => {
      const code = "console.error('no'); void process.stdout.write('é'.repeat(500_000))";
      const { logs } = await run(code, js);
      assert.equal(logs.stdout.join(""), "é".repeat(500_000));
      assert.deepEqual(logs.stderr, ["no\n"]);
    });

    test("reports errors, wherever they are thrown", async () => {
      const error = await errorOf("function fail() { throw new RangeError('far') }\nfail()", js);
      assertHas(error, { name: "RangeError", value: "far" });
      assert.match(error.traceback, /at fail \(cell-\d+:1/);
      assert.equal((await errorOf("let let", js)).name, "SyntaxError");
      assert.equal((await errorOf("await new Promise(() => setTimeout(fail))", js)).value, "far");
      assert.equal((await errorOf("void Promise.reject(new Error('lost'))", js)).value, "lost");
    });
  });

  describe("bash", () => {
    test("keeps variables, functions and the directory", async (t) => {
      const context = await createContext(t, bash);
      await run("declare word=hi; greet() { echo $word $PWD; }; cd /usr", { context });
      const { logs } = await run("greet; cat", { context });
      assert.deepEqual(logs, { stdout: ["hi /usr\n"], stderr: [] });
    });

    for (const [code, status] of [
      ["false", "1"],
      ["if then", "2"],
      ["echo 'unclosed", "2"],
      ["leave() { exit 7; }; leave; echo after", "7"],
      ["set -e; (exit 3); echo after", "3"],
    ]) {
      test(`reports and survives: ${code}`, async () => {
        await run(`kept=${status}`, bash);
        const { error, logs } = await sandbox.runCode(code, bash);
        assertHas(error, { name: "ExitStatus", value: status });
        assert.deepEqual(logs.stdout, []);
        assert.equal(await stdoutOf("echo $kept; exit 0; echo after", bash), `${status}\n`);
      });
    }
  });

  for (const { language, remember, recall, printEnv, endless, die } of [
    {
      language: "python",
      remember: "memory = 'kept'",
      recall: "print(memory)",
      printEnv: "import os; print(os.environ['FLAVOUR'], os.getenv('EXTRA', 'none'))",
      endless: [
        "print('in')\nwhile True: pass",
        "import time; print('in'); time.sleep(600)",
        "import asyncio; print('in'); await asyncio.sleep(600)",
      ],
      die: "import os; os._exit(3)",
    },
    {
      language: "javascript",
      remember: "const memory = 'kept'",
      recall: "console.log(memory)",
      printEnv: "console.log(process.env.FLAVOUR, process.env.EXTRA ?? 'none')",
      endless: [
        "for (;;) console.log('in')",
        "await new Promise(() => setTimeout(() => { console.log('in'); for (;;); }))",
        "console.log('in'); await new Promise(() => {})",
      ],
      die: "process.exit(3)",
    },
    {
      language: "bash",
      remember: "memory=kept",
      recall: "echo $memory",
      printEnv: "sh -c 'echo $FLAVOUR ${EXTRA:-none}'",
      endless: ["spin() { while :; do :; done; }; echo in; spin; spin", "echo in; sleep 600"],
      die: "builtin exit 3",
    },
  ]) {
    describe(`any language: ${language}`, () => {
      test("sees the sandbox's envs, and an execution's for that execution only", async () => {
        const envs = { FLAVOUR: `it's"$odd`, EXTRA: "more" };
        assert.equal(await stdoutOf(printEnv, { language, envs }), `it's"$odd more\n`);
        assert.equal(await stdoutOf(printEnv, { language }), "plain none\n");
      });

      test("is interrupted by a disconnect, and keeps its state", async () => {
        await run(remember, { language });
        for (const code of endless) {
          await abandon(code, { language });
          assert.equal(await stdoutOf(recall, { language }), "kept\n");
        }
      });

      test("reports the death of its kernel, and carries on with a new one", async () => {
        const error = await errorOf(die, { language });
        assert.equal(error.name, "KernelDied");
        assert.match(error.value, /status 3/);
        assert.equal((await run(remember, { language })).executionCount, 1);
      });
    });
  }

  describe("contexts", () => {
    test("are created, listed, isolated, restarted and removed", async () => {
      const context = await sandbox.createCodeContext({ cwd: "/usr" });
      assertHas(context, { language: "python", cwd: "/usr" });
      const listed = await sandbox.listCodeContexts();
      assert.deepEqual(listed.slice(0, 2).map((each) => each.language), ["python", "javascript"]);
      assert.deepEqual(listed.at(-1), context);

      assert.equal(await textOf("import os; own = os.getcwd(); own", { context }), "/usr");
      assert.equal((await errorOf("own")).name, "NameError");
      await sandbox.restartCodeContext(context);
      assert.equal((await errorOf("own", { context })).name, "NameError");

      await sandbox.removeCodeContext(context);
      assert.deepEqual(await sandbox.listCodeContexts(), listed.slice(0, -1));
      await assert.rejects(runRefused({ context }), NotFoundError);
      await assert.rejects(sandbox.restartCodeContext(context), NotFoundError);
      await assert.rejects(sandbox.removeCodeContext(context), NotFoundError);
    });

    test("queue their own executions, while other contexts run", async (t) => {
      const context = await createContext(t, bash);
      const gate = `/tmp/gate-${context.id}`;
      const { end } = await begin(`mkfifo ${gate}; echo waiting; read word <${gate}`, { context });
      const body = { code: "echo got $word", context_id: context.id };
      const queued = await request("POST", "/execute", { body });
      await run(`echo through >${gate}`, bash);
      assert.equal((await end).error, undefined);
      assert.match(await queued.text(), /got through/);
    });

    test("end a running execution when they are restarted", async (t) => {
      const context = await createContext(t, bash);
      const { end } = await begin("echo in; sleep 600", { context });
      await sandbox.restartCodeContext(context);
      assert.match((await end).error.value, /restarted/);
    });

    test("work again after the SDK's timeout", async () => {
      const execution = sandbox.runCode("sleep 600", { ...bash, timeoutMs: 200 });
      await assert.rejects(execution, TimeoutError);
      assert.equal(await stdoutOf("echo free", bash), "free\n");
    });

    test("are limited in number", async (t) => {
      for (let count = 0; count < 32; count++) await createContext(t, bash);
      await assert.rejects(sandbox.createCodeContext(bash), /429.*32 contexts/);
    });

    test("refuse what they cannot do", async () => {
      await assert.rejects(runRefused({ language: "ts" }), /400.*'typescript'/);
      await assert.rejects(sandbox.createCodeContext({ language: "cobol" }), /400.*'cobol'/);
      await assert.rejects(sandbox.createCodeContext({ cwd: "/absent" }), /400.*\/absent/);
      await assert.rejects(runRefused({ envs: { "a=b": "c" } }), /400.*'a=b'/);
    });

    test("need the traffic token", async (t) => {
      const { id } = await createContext(t, bash);
      const spare = await sandbox.createCodeContext(bash);
      for (const [method, path, body] of [
        ["GET", "/contexts"],
        ["POST", "/contexts", bash],
        ["POST", `/contexts/${id}/restart`],
        ["DELETE", `/contexts/${spare.id}`],
      ]) {
        assert.equal((await request(method, path, { body, token: null })).status, 403, path);
        assert.equal((await request(method, path, { body })).status, 200, path);
      }
    });
  });

  test("nothing of Jupyter or matplotlib is left in the home", async () => {
    const code = "find ~ -iname '*ipython*' -o -iname '*jupyter*' -o -name matplotlib";
    assert.equal(await stdoutOf(code, bash), "");
  });
});

describe("a sandbox's life", () => {
  test("state survives pause and connect", async (t) => {
    const paused = await createSandbox(t, {}, Sandbox);
    await run("kept = 41", {}, paused);
    await paused.pause();
    assert.equal((await paused.getInfo()).state, "paused");
    const resumed = await Sandbox.connect(paused.sandboxId);
    assert.equal(await textOf("kept + 1", {}, resumed), "42");
  });

  test("killing the sandbox during an execution gives TimeoutError", async (t) => {
    const doomed = await createSandbox(t, {}, Sandbox);
    const { end } = await begin("echo in; sleep 600", bash, doomed);
    const expected = (error) => error instanceof TimeoutError && /killed/.test(error.message);
    await Promise.all([assert.rejects(end, expected), doomed.kill()]);
  });
});
