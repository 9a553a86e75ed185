import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";

import { createSandbox, e2b, until } from "../support.js";
import { assertFields, fails, openRequest, request, routeTo, startMirror } from "./support.js";

async function exchange(url, options) {
  const response = await fetch(url, options);
  return { status: response.status, body: await response.text() };
}

function upload(url, ...parts) {
  const body = new FormData();
  for (const part of parts) body.append("file", ...part);
  return exchange(url, { method: "POST", body });
}

/** `url` with one parameter changed or, without a value, removed. */
function altered(url, name, value) {
  const result = new URL(url);
  if (value === undefined) result.searchParams.delete(name);
  else result.searchParams.set(name, value);
  return result;
}

describe("signed URLs", () => {
  test("a download URL needs no headers, and finds its own sandbox", async (t) => {
    const sandboxes = [await createSandbox(t), await createSandbox(t)];
    const path = "post/a+b & ç.txt";
    for (const { files, sandboxId } of sandboxes) await files.write(path, sandboxId);
    for (const sandbox of sandboxes) {
      for (const options of [{}, { useSignatureExpiration: 600 }]) {
        const url = await sandbox.downloadUrl(path, options);
        assert.deepEqual(await exchange(url), { status: 200, body: sandbox.sandboxId });
      }
    }
  });

  test("a download URL for a missing file gives 404", async (t) => {
    const sandbox = await createSandbox(t);
    assert.equal((await exchange(await sandbox.downloadUrl("unsent.txt"))).status, 404);
  });

  test("an upload URL takes a form field that has no file name", async (t) => {
    const sandbox = await createSandbox(t);
    const url = await sandbox.uploadUrl("in/parcel.txt", { useSignatureExpiration: 600 });
    const { status, body } = await upload(url, ["fragile"]);
    assert.equal(status, 200);
    assert.deepEqual(JSON.parse(body), [
      { name: "parcel.txt", path: "/home/user/in/parcel.txt", type: "file" },
    ]);
    assert.equal(await sandbox.files.read("in/parcel.txt"), "fragile");
  });

  test("an upload URL with a path ignores the form's file name", async (t) => {
    const sandbox = await createSandbox(t);
    await upload(await sandbox.uploadUrl("agreed.txt"), [new Blob(["goods"]), "other.txt"]);
    assert.equal(await sandbox.files.read("agreed.txt"), "goods");
    assert.equal(await sandbox.files.exists("other.txt"), false);
  });

  test("an upload URL without a path uses the form's file names", async (t) => {
    const sandbox = await createSandbox(t);
    const parts = [[new Blob(["1"]), "sub/one.txt"], [new Blob(["2"]), "/tmp/two.txt"]];
    assert.equal((await upload(await sandbox.uploadUrl(), ...parts)).status, 200);
    assert.equal(await sandbox.files.read("sub/one.txt"), "1");
    assert.equal(await sandbox.files.read("/tmp/two.txt"), "2");
  });

  test("URLs can be signed for root", async (t) => {
    const sandbox = await createSandbox(t);
    await upload(await sandbox.uploadUrl("orders.txt", { user: "root" }), ["sealed"]);
    assert.equal((await sandbox.files.getInfo("/root/orders.txt")).owner, "root");
    const url = await sandbox.downloadUrl("orders.txt", { user: "root" });
    assert.deepEqual(await exchange(url), { status: 200, body: "sealed" });
  });

  test("an expired URL is refused, and says why", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.files.write("ticket", "original");
    const options = { useSignatureExpiration: -60 };
    const refusals = [
      await exchange(await sandbox.downloadUrl("ticket", options)),
      await upload(await sandbox.uploadUrl("ticket", options), ["replaced"]),
    ];
    for (const { status, body } of refusals) {
      assert.equal(status, 401);
      assert.deepEqual(JSON.parse(body), { code: 401, message: "signature is already expired" });
    }
    const valid = await sandbox.downloadUrl("ticket", { useSignatureExpiration: 60 });
    assert.deepEqual(await exchange(valid), { status: 200, body: "original" });
  });

  test("a signature covers the path, the user and the expiry", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.files.write(["/tmp/shared", "/tmp/private"].map((path) => ({ path, data: "x" })));
    const url = await sandbox.downloadUrl("/tmp/shared", { useSignatureExpiration: 600 });
    const changes = [
      ["path", "/tmp/private"],
      ["username", "root"],
      ["signature_expiration", "4000000000"],
      ["signature_expiration"],
      ["signature", `v1_${"A".repeat(43)}`],
    ];
    for (const change of changes) {
      assert.equal((await exchange(altered(url, ...change))).status, 401, change.join("="));
    }
    const route = { "E2b-Sandbox-Id": sandbox.sandboxId, "E2b-Sandbox-Port": "49983" };
    assert.equal((await exchange(altered(url, "signature"), { headers: route })).status, 401);
    assert.equal((await exchange(url, { headers: route })).status, 200);
    assert.equal((await exchange(url)).status, 200);
  });

  test("a URL for reading cannot write, nor one for writing read", async (t) => {
    const sandbox = await createSandbox(t);
    const [reading, writing] = [await sandbox.downloadUrl("log"), await sandbox.uploadUrl("log")];
    assert.equal((await upload(writing, ["first"])).status, 200);
    assert.equal((await upload(reading, ["second"])).status, 401);
    assert.equal((await exchange(writing)).status, 401);
    assert.deepEqual(await exchange(reading), { status: 200, body: "first" });
  });

  test("a URL outlasts a pause, but not a kill", async (t) => {
    const sandbox = await createSandbox(t);
    await sandbox.files.write("log", "entry");
    const url = await sandbox.downloadUrl("log");
    await sandbox.pause();
    assert.equal((await exchange(url)).status, 502);
    await sandbox.connect();
    assert.deepEqual(await exchange(url), { status: 200, body: "entry" });
    await sandbox.kill();
    assert.match(String((await exchange(url)).status), /^(401|502)$/);
  });
});

describe("ports", () => {
  async function createServing(t, options) {
    const sandbox = await createSandbox(t, options);
    await startMirror(sandbox, 8080);
    return sandbox;
  }

  test("a host names the port, the sandbox and the broker's port", async (t) => {
    const sandbox = await createSandbox(t);
    const domain = `localhost:${new URL(process.env.E2B_SANDBOX_URL).port}`;
    assert.equal(sandbox.sandboxDomain, domain);
    assert.equal(sandbox.getHost(5173), `5173-${sandbox.sandboxId}.${domain}`);
    const health = await request({ Host: sandbox.getHost(49983) }, { path: "/health" });
    assert.equal(health.status, 204);
  });

  test("a request and its answer pass through unchanged", async (t) => {
    const sandbox = await createServing(t);
    const headers = { ...routeTo(sandbox, 8080), Authorization: "Bearer app", "X-Flag": "blue" };
    const sent = { method: "POST", path: "/a%2Fb/c?q=1+2&r=%26", body: "søknad" };
    const response = await request(headers, sent);
    assert.equal(response.status, 201);
    assert.equal(response.headers["x-served-by"], "mirror");
    assertFields(response.json(), { method: "POST", url: sent.path, body: sent.body });
    assertFields(response.json().headers, {
      host: "localhost:8080",
      authorization: "Bearer app",
      "x-flag": "blue",
    });
  });

  test("paths that the broker also serves belong to the sandbox's server", async (t) => {
    const sandbox = await createServing(t);
    for (const path of ["/health", "/files?path=x", "/v2/sandboxes", "/v1/sandboxes"]) {
      assert.equal((await request(routeTo(sandbox, 8080), { path })).json().url, path);
    }
  });

  test("routing headers work in place of the host name", async (t) => {
    const sandbox = await createServing(t);
    const route = { "E2b-Sandbox-Id": sandbox.sandboxId, "E2b-Sandbox-Port": "8080" };
    assert.equal((await request(route)).status, 403);
    const token = { "e2b-traffic-access-token": sandbox.trafficAccessToken };
    assert.equal((await request({ ...route, ...token }, { path: "/here" })).json().url, "/here");
  });

  test("a port needs the traffic token of its own sandbox", async (t) => {
    const [sandbox, neighbour] = [await createServing(t), await createSandbox(t)];
    const Host = sandbox.getHost(8080);
    assert.equal((await request({ Host })).status, 403);
    assert.equal((await request({ ...routeTo(neighbour, 8080), Host })).status, 403);
    assert.equal((await request(routeTo(sandbox, 8080))).status, 200);
  });

  test("public ports are refused unless the operator allows them", async (t) => {
    const create = (allowPublicTraffic) => createSandbox(t, { network: { allowPublicTraffic } });
    await fails(create(true), e2b.SandboxError, /public_ports/);
    assert.match((await create(false)).trafficAccessToken, /^\S{16,}$/);
  });

  test("maskRequestHost sets the Host that the server sees", async (t) => {
    const sandbox = await createServing(t, { network: { maskRequestHost: "app.invalid:${PORT}" } });
    assert.equal((await request(routeTo(sandbox, 8080))).json().headers.host, "app.invalid:8080");
  });

  test("a closed port gives 502, though a neighbour has that port open", async (t) => {
    const [serving, idle] = [await createServing(t), await createSandbox(t)];
    const response = await request(routeTo(idle, 8080));
    assert.equal(response.status, 502);
    assert.match(response.json().message, /port is not open/);
    assertFields(response.json(), { sandboxId: idle.sandboxId, port: 8080 });
    assert.equal((await request(routeTo(serving, 8080))).status, 200);
  });

  test("a port of a killed sandbox gives 502, with a token or without", async (t) => {
    const sandbox = await createServing(t);
    await sandbox.kill();
    for (const headers of [routeTo(sandbox, 8080), { Host: sandbox.getHost(8080) }]) {
      const response = await request(headers);
      assert.equal(response.status, 502);
      assertFields(response.json(), {
        code: 502,
        message: "The sandbox was not found",
        sandboxId: sandbox.sandboxId,
      });
    }
  });

  test("bodies stream in both directions", async (t) => {
    const sandbox = await createServing(t);
    const outgoing = openRequest(routeTo(sandbox, 8080), { method: "POST", path: "/live" });
    outgoing.write("ping");
    const [response] = await once(outgoing, "response");
    let echoed = "";
    response.on("data", (chunk) => (echoed += chunk));
    await until(() => echoed === "ping", "the first part comes back");
    outgoing.end(" pong");
    await once(response, "end");
    assert.equal(echoed, "ping pong");
  });

  test("a connection can be upgraded", async (t) => {
    const sandbox = await createServing(t);
    const headers = { ...routeTo(sandbox, 8080), Connection: "Upgrade", Upgrade: "websocket" };
    const outgoing = openRequest(headers).end();
    outgoing.on("response", ({ statusCode }) => outgoing.emit("error", new Error(statusCode)));
    const [, socket] = await once(outgoing, "upgrade");
    socket.write("!");
    const [echoed] = await once(socket, "data");
    socket.destroy();
    assert.equal(echoed.toString(), "!");
  });
});
