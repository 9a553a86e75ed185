// Steers the stand-in that support/stand_in.py started. Import this before any SDK.

import assert from "node:assert/strict";
import dns from "node:dns";
import net from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

// It has url, tls_url, domain, key and ca_file.
export const standIn = JSON.parse(process.env.STAND_IN);

// Not every resolver knows *.localhost. Other names fail, so that no SDK can find its vendor.
const lookup = dns.lookup;
dns.lookup = (name, ...rest) => {
  if (/(^|\.)localhost$|^127\.0\.0\.1$/.test(name)) return lookup("127.0.0.1", ...rest);
  process.nextTick(rest.at(-1), new Error(`${name} is not the stand-in`));
};

// The operations are those of stand_ins/control.py: control("advance", 60), control("set", {...}).
export async function control(...request) {
  const connection = net.connect(standIn.control);
  connection.write(`${JSON.stringify(request)}\n`);
  const { result, error } = await json(connection);
  assert.equal(error, undefined);
  return result;
}

export async function reset() {
  assert.deepEqual(await control("reset"), []);
}

export async function until(condition, what) {
  for (const end = Date.now() + 30_000; Date.now() < end; await setTimeout(20)) {
    const value = await condition();
    if (value) return value;
  }
  assert.fail(`gave up waiting until ${what}`);
}
