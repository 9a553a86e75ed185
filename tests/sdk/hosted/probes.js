// What the checks of several vendors run in a sandbox, and how they look at its ports.

import assert from "node:assert/strict";
import { once } from "node:events";
import https from "node:https";

import { control, until } from "./support.js";

export const PORT = 8000;

// Shell text. The first prints "internet" or "blocked".
export const TRY_INTERNET = `python3 -c '
import socket
try:
    socket.create_connection(("203.0.113.10", 80), 0.3)
    print("internet")
except OSError:
    print("blocked")'`;

// It answers 200, or 101 to an upgrade, which it then holds open.
export const SERVE = `python3 -c '
import os, socket
listener, held = socket.create_server(("", ${PORT})), []
if os.fork():
    os._exit(0)
while True:
    held.append(client := listener.accept()[0])
    if b"upgrade" in client.recv(65536).lower():
        client.send(b"HTTP/1.1 101 OK\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n")
    else:
        client.send(b"HTTP/1.1 200 OK\\r\\nContent-Length: 0\\r\\n\\r\\n")
        client.close()' > /dev/null 2>&1`;

export async function statusOf(url, headers = {}) {
  const [response] = await once(https.get(url, { headers, agent: false }), "response");
  response.resume();
  return response.statusCode;
}

export async function upgrade(url, headers = {}) {
  const asking = { ...headers, Connection: "Upgrade", Upgrade: "websocket" };
  const request = https.get(url, { headers: asking, agent: false });
  request.on("response", ({ statusCode }) => request.destroy(new Error(`got ${statusCode}`)));
  const [, socket] = await once(request, "upgrade");
  return socket.on("error", () => {}).resume();
}

export const advance = (seconds) => control("advance", seconds);
export const set = (settings) => control("set", settings);

/** What the stand-in knows of a sandbox, or undefined once it is destroyed. */
export const truthOf = async (id) => (await control("sandboxes")).find((each) => each.id === id);
export const stateOf = async (id) => (await truthOf(id))?.state;
export const untilState = (id, state) => until(async () => (await stateOf(id)) === state, state);

export function assertFields(actual, expected) {
  const names = Object.keys(expected);
  assert.deepEqual(Object.fromEntries(names.map((name) => [name, actual[name]])), expected);
}
