// Run once for each provider. The hosted ones have stand-ins for their vendors.
import assert from "node:assert/strict";
import { test } from "node:test";

import { api, button, expect, signedIn } from "./support.js";

const provider = process.env.PROVIDER;
const hasNoSize = ["daytona", "e2b", "opencomputer"].includes(provider);
const hasNoTimeout = provider === "daytona";

test(`${provider} is shown, with the fields that it honours and a note on the rest`, async (t) => {
  const page = await signedIn(t, "settings/sandbox");
  const limits = page.getByRole("form", { name: "Limits" });
  await expect(limits).toBeVisible();
  await expect(limits.locator("label")).toHaveText([
    ...(hasNoSize ? [] : ["CPU cores", "Memory, in MiB"]),
    ...(hasNoTimeout ? [] : ["Timeout, in minutes"]),
  ]);
  await expect(page.getByRole("note")).toHaveText([
    ...(hasNoSize ? [new RegExp(`${provider} .* CPU and memory .* the deployment sets them`)] : []),
    ...(hasNoTimeout ? [new RegExp(`${provider} .* timeout .* the deployment sets it`)] : []),
  ]);
  const card = page.getByRole("region", { name: "Provider" });
  await expect(card.locator("strong")).toHaveText(provider);
  await expect(card.locator("input, select, button")).toHaveCount(0);
});

test("only what is changed is saved", async (t) => {
  const page = await signedIn(t, "settings/sandbox");
  await expect(page.getByRole("form", { name: "Limits" })).toBeVisible();
  if (hasNoTimeout) return expect(button(page, "Save")).toBeHidden();

  await api("PUT", "/v1/settings", { maxProcesses: 99 });
  await page.getByLabel("Timeout").fill("99999999");
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("sandboxTimeoutMs");
  await expect(page.getByLabel("Timeout")).toHaveValue("99999999");
  await page.getByLabel("Timeout").fill("1.5");
  if (!hasNoSize) await page.getByLabel("Memory").fill("4096");
  await button(page, "Save").click();
  await expect(page.getByText("Saved.")).toBeVisible();
  const saved = { sandboxTimeoutMs: 90_000, ...(hasNoSize ? {} : { memoryMib: 4096 }) };
  assert.deepEqual(await api("GET", "/v1/settings?onlyChosen=true"), {
    maxProcesses: 99,
    ...saved,
  });
  const { settings } = await api("POST", "/v1/sandboxes", {});
  assert.deepEqual(settings, { ...settings, ...saved });
});
