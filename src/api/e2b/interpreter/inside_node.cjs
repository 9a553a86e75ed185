// Usage: node inside_node.cjs DESCRIPTOR
//
// The JavaScript kernel's process. Each line on the socket is a cell, or null to interrupt one; the
// answers are the SDK's events. Cells run on the main thread, and a worker keeps the socket, so
// that it can break into a busy loop.
"use strict";
const fs = require("node:fs");
const inspector = require("node:inspector");
const Module = require("node:module");
const net = require("node:net");
const path = require("node:path");
const process = require("node:process"); // a cell may replace the global
const readline = require("node:readline");
const util = require("node:util");
const vm = require("node:vm");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

/** @typedef {{ code: string, env: Record<string, string>, count: number }} Cell */
/** @typedef {Record<string, unknown>} Event */

const END = { type: "end_of_execution" };
const BUSY_AFTER_MS = 100;
const IMPORT = new RegExp(
  String.raw`\bimport(?:(?=\s*\()|\b\s*(?:([\w$\s,*{}]+?)\s*\bfrom\s*)?("[^"\n]*"|'[^'\n]*'))`,
  "g",
);

/** @param {{ descriptor: number, heard: Int32Array }} shared */
function keepSocket({ descriptor, heard }) {
  const socket = new net.Socket({ fd: descriptor });
  const session = new inspector.Session();
  session.connectToMainThread();
  let sent = 0;
  parentPort?.on("message", (event) => socket.write(`${JSON.stringify(event)}\n`));
  socket.on("close", () => process.kill(process.pid, "SIGKILL"));
  readline.createInterface({ input: socket }).on("line", (line) => {
    const cell = JSON.parse(line);
    parentPort?.postMessage(cell);
    const number = ++sent;
    if (cell) return;
    setTimeout(() => {
      if (Atomics.load(heard, 0) < number) session.post("Runtime.terminateExecution");
    }, BUSY_AFTER_MS);
  });
}

/**
 * Whether code follows this source, rather than more of a string or comment. V8 is the judge.
 * @param {string} source
 */
function endsInCode(source) {
  try {
    new vm.Script(`async () => {${source} enum`);
  } catch (error) {
    return String(error).includes("reserved word");
  }
  return false;
}

/**
 * `a, { b as c }` becomes `const { default: a } = ...; const { b: c } = ...`.
 * @param {string} bindings
 * @param {string} module an expression
 */
function declareImports(bindings, module) {
  const declarations = (bindings.match(/\{[^}]*\}|\*\s*as\s+[\w$]+|[\w$]+/g) ?? []).map((part) => {
    if (part.startsWith("{")) return part.replace(/\s+as\s+/g, ": ");
    return part.startsWith("*") ? part.replace(/\*\s*as/, "") : `{ default: ${part} }`;
  });
  return declarations.map((target) => `const ${target} = ${module};`).join(" ");
}

/**
 * The inspector evaluates scripts, which can import nothing.
 * @param {string} code
 */
function rewriteImports(code) {
  let rewritten = "";
  let copied = 0;
  for (const { 0: whole, 1: bindings, 2: specifier, index = 0 } of code.matchAll(IMPORT)) {
    rewritten += code.slice(copied, index);
    copied = index + whole.length;
    const module = `await __import(${specifier})`;
    if (!endsInCode(rewritten)) rewritten += whole;
    else if (!specifier) rewritten += "__import";
    else rewritten += bindings ? declareImports(bindings, module) : `void ${module};`;
  }
  return rewritten + code.slice(copied);
}

/** Gives cells `require` and `import`, as if they were files in the working directory. */
function provideModules() {
  const filename = path.resolve("cell.js");
  const importer = /** @type {any} */ (new Module(filename));
  importer._compile("module.exports = (name, options) => import(name, options)", filename);
  Object.assign(globalThis, {
    require: Module.createRequire(filename),
    __import: importer.exports,
  });
}

/**
 * Output must be in the pipe when its cell ends, and a stream that is interrupted in the middle of
 * a write never recovers. So nothing is buffered.
 * @param {any} stream
 */
function writeDirectly(stream) {
  stream._handle.setBlocking(true);
  stream.write = (/** @type {string | Uint8Array} */ data, /** @type {any[]} */ ...rest) => {
    const encoding = rest.find(Buffer.isEncoding);
    const bytes = typeof data === "string" ? Buffer.from(data, encoding) : data;
    for (let done = 0; done < bytes.length; ) done += fs.writeSync(stream.fd, bytes, done);
    if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
    return true;
  };
}

/**
 * Evaluates as a browser's console does: with top-level await, and const may be declared again.
 * @param {inspector.Session} session
 * @param {Cell} cell
 * @returns {Promise<unknown>}
 */
function evaluate(session, { code, count }) {
  const expression = `${rewriteImports(code)}\n//# sourceURL=cell-${count}`;
  const request = { expression, replMode: true, awaitPromise: true, objectGroup: "cell" };
  return new Promise((resolve, reject) => {
    session.post("Runtime.evaluate", request, (failure, /** @type {any} */ answer) => {
      if (failure) return reject(failure);
      // The inspector returns a handle. Passing it to a function yields the value itself.
      const { objectId, value, unserializableValue } = answer.result;
      Object.assign(globalThis, { __settle: answer.exceptionDetails ? reject : resolve });
      session.post("Runtime.evaluate", { expression: "__settle", objectGroup: "cell" }, (_, to) => {
        session.post("Runtime.callFunctionOn", {
          objectId: to.result.objectId,
          functionDeclaration: "function (value) { this(value); }",
          arguments: [{ objectId, value, unserializableValue }],
        });
        session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
      });
    });
  });
}

/**
 * @param {unknown} value
 * @returns {Event[]}
 */
function resultEvents(value) {
  if (value === undefined) return [];
  const text = typeof value === "string" ? value : util.inspect(value);
  return [{ type: "result", is_main_result: true, text }];
}

/**
 * @param {any} thrown
 * @returns {Event[]}
 */
function errorEvents(thrown) {
  const isError = util.types.isNativeError(thrown) || thrown instanceof Error;
  const { name, message, stack = "" } = isError
    ? thrown
    : { name: "Error", message: util.format("%s", thrown) };
  const [traceback] = String(stack).split(/\n +at .*node:inspector/); // the rest is this file's
  return [{ type: "error", name: String(name), value: String(message), traceback }];
}

/**
 * @param {Record<string, string | undefined>} env
 * @returns what to set afterwards to undo this
 */
function setEnv(env) {
  const previous = Object.fromEntries(Object.keys(env).map((name) => [name, process.env[name]]));
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  return previous;
}

function runCells() {
  const heard = new Int32Array(new SharedArrayBuffer(4));
  const descriptor = Number(process.argv.pop());
  const worker = new Worker(__filename, { workerData: { descriptor, heard } });
  const session = new inspector.Session();
  session.connect();
  provideModules();
  [process.stdout, process.stderr].forEach(writeDirectly);

  /** @type {{ previousEnv: Record<string, string | undefined> } | undefined} */
  let running;

  /** @type {(run: typeof running, events: Event[]) => void} */
  const finish = (run, events) => {
    if (!run || run !== running) return;
    running = undefined;
    setEnv(run.previousEnv);
    for (const event of [...events, END]) worker.postMessage(event);
  };

  worker.on("message", (/** @type {Cell | null} */ cell) => {
    Atomics.add(heard, 0, 1);
    if (!cell) return finish(running, errorEvents(new Error("interrupted")));
    const run = (running = { previousEnv: setEnv(cell.env) });
    // The turn of the event loop lets a rejection that nobody handles fail its own cell.
    evaluate(session, cell)
      .then(resultEvents)
      .catch(errorEvents)
      .then((events) => setImmediate(finish, run, events));
  });
  process.on("uncaughtException", (error) => finish(running, errorEvents(error)));
  process.on("SIGINT", () => {}); // meant for child processes
  worker.postMessage(END);
}

if (isMainThread) runCells();
else keepSocket(workerData);
