// What the SDK tests share. tests/system/e2b runs them, with the variables of `berth e2b env`.
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

for (const name of ["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"]) {
  if (!/^https?:\/\/127\.0\.0\.1:\d+$/.test(process.env[name] ?? "")) {
    throw new Error(`${name} must name a berthd on loopback; run these tests with scripts/test`);
  }
}

export const e2b = await import(process.env.E2B_PACKAGE ?? "e2b");
export const isOldSdk = process.env.E2B_PACKAGE === "e2b-2.45";

/** A sandbox that is killed when the test ends. */
export async function createSandbox(t, options = {}, Sandbox = e2b.Sandbox) {
  const sandbox = await Sandbox.create(options);
  t.after(() => sandbox.kill());
  return sandbox;
}

/** The first value of `probe` that is truthy. */
export async function until(probe, what) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`gave up waiting until ${what}`);
}

/** What the CLI prints, as the operator. */
export async function berth(...argv) {
  return (await promisify(execFile)(process.env.BERTH, argv)).stdout;
}
