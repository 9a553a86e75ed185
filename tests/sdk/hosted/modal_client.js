// Loads Modal's SDK so that it knows only the stand-in. It ignores its own `endpoint` option.

import assert from "node:assert/strict";
import { standIn } from "./support.js";

for (const name of Object.keys(process.env)) {
  if (/^MODAL_|_proxy$/i.test(name)) delete process.env[name];
}
const [tokenId, tokenSecret] = standIn.key.split(":");
Object.assign(process.env, {
  // With one URL the SDK has no second host to fall back on.
  MODAL_SERVER_URL: standIn.url,
  MODAL_TOKEN_ID: tokenId,
  MODAL_TOKEN_SECRET: tokenSecret,
  MODAL_CONFIG_PATH: "/dev/null",
  MODAL_LOGLEVEL: "error",
});

export const sdk = await import("modal");

export function newClient(options) {
  const client = new sdk.ModalClient(options);
  assert.match(client.profile.serverUrl, /^https?:\/\/(127\.0\.0\.1|localhost):\d+$/);
  return client;
}

/** A new client, with an app, an image, and a way to make sandboxes of them. */
export async function connect(options) {
  const modal = newClient(options);
  const app = await modal.apps.fromName("tests", { createIfMissing: true });
  const image = modal.images.fromRegistry("debian:12");
  const create = (params, from = image) => modal.sandboxes.create(app, from, params);
  return { modal, app, image, create };
}

export async function run(sandbox, script, params) {
  const command = await sandbox.exec(["bash", "-c", script], params);
  const [out, err, status] = await Promise.all([
    command.stdout.readText(), command.stderr.readText(), command.wait()]);
  return { out, err, status };
}

export async function output(sandbox, script, params) {
  const { out, err, status } = await run(sandbox, script, params);
  assert.equal(status, 0, err);
  return out.trim();
}
