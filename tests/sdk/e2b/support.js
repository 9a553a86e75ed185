// What the tests of the `e2b` package share.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";

import { e2b, isOldSdk, until } from "../support.js";

export const UNUSED_PID = 4_000_001;
export const HOUR = 3_600_000;

/** What starting a command throws when the sandbox is paused or gone. */
export const NotRunningError = isOldSdk ? e2b.SandboxNotFoundError : e2b.SandboxNotRunningError;

/** The error that `promise` must reject with. */
export async function fails(promise, ErrorClass, pattern) {
  const error = await promise.then(
    () => assert.fail(`expected a ${ErrorClass.name}, but the call succeeded`),
    (reason) => reason,
  );
  assert.ok(error instanceof ErrorClass, `expected a ${ErrorClass.name}, but got ${error}`);
  if (pattern) assert.match(error.message, pattern);
  return error;
}

/** Compares only the properties that `expected` names. */
export function assertFields(actual, expected) {
  const fields = Object.keys(expected).map((key) => [key, actual[key]]);
  assert.deepEqual(Object.fromEntries(fields), expected);
}

/** Checks that `action` gives a sandbox `timeoutMs` to live; it returns that sandbox. */
export async function assertLifetime(timeoutMs, action) {
  const earliest = Date.now() + timeoutMs - 1000;
  const sandbox = await action();
  const latest = Date.now() + timeoutMs + 1000;
  const endAt = (await sandbox.getInfo()).endAt.getTime();
  assert.ok(earliest <= endAt && endAt <= latest, `${endAt} is not in ${earliest}..${latest}`);
}

/** What a command prints, trimmed. */
export async function output(sandbox, command, options) {
  return (await sandbox.commands.run(command, options)).stdout.trim();
}

/** The handle of a background command that has no deadline. */
export function start(sandbox, command, options) {
  return sandbox.commands.run(command, { background: true, timeoutMs: 0, ...options });
}

/** The first line that a background command prints. */
export async function firstLine(handle) {
  await until(() => {
    assert.equal(handle.exitCode, undefined, `the command ended: ${handle.stderr}`);
    return handle.stdout.includes("\n");
  }, "the command prints a line");
  return handle.stdout.split("\n")[0];
}

export async function isAlive(sandbox, pid) {
  return (await output(sandbox, `if [ -d /proc/${pid} ]; then echo alive; fi`)) === "alive";
}

/** Every page of a paginator. */
export async function pages(paginator) {
  const result = [];
  while (paginator.hasNext) result.push(await paginator.nextItems());
  return result;
}

const MIRROR = `
const server = require("node:http").createServer(async (request, response) => {
  if (request.url === "/live") return request.pipe(response);
  const { method, url, headers } = request;
  const body = await require("node:stream/consumers").text(request);
  response.writeHead(method === "POST" ? 201 : 200, { "X-Served-By": "mirror" });
  response.end(JSON.stringify({ method, url, headers, body, pid: process.pid }));
});
server.on("upgrade", (request, socket) => {
  socket.write("HTTP/1.1 101 Switching Protocols\\r\\n");
  socket.write("Connection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n");
  socket.pipe(socket);
});
server.listen(Number(process.argv[2]), "127.0.0.1", () => console.log("listening"));
`;

/** Starts a web server that describes each request in JSON, and echoes /live and upgrades. */
export async function startMirror(sandbox, port) {
  await sandbox.files.write("mirror.cjs", MIRROR);
  const handle = await start(sandbox, `node mirror.cjs ${port}`);
  await firstLine(handle);
  await handle.disconnect();
}

/** The headers that take a request through the broker to a port of the sandbox. */
export function routeTo(sandbox, port) {
  return { Host: sandbox.getHost(port), "E2B-Traffic-Access-Token": sandbox.trafficAccessToken };
}

/** An unfinished request to the broker. Unlike fetch, it can set Host. */
export function openRequest(headers, { method = "GET", path = "/" } = {}) {
  return http.request(new URL(path, process.env.E2B_SANDBOX_URL), {
    method,
    headers,
    agent: false,
  });
}

export async function request(headers, options = {}) {
  const [response] = await once(openRequest(headers, options).end(options.body), "response");
  const body = await text(response);
  return { status: response.statusCode, headers: response.headers, json: () => JSON.parse(body) };
}
