// The provider admits no build.
import assert from "node:assert/strict";
import { test } from "node:test";

import { api, expect, signedIn } from "./support.js";

for (const [place, enabled] of [
  ["images", true],
  ["environments", false],
]) {
  test(`${place} says that prebuilds are paused, and still saves a toggle`, async (t) => {
    const page = await signedIn(t, `settings/${place}`);
    await expect(page.getByRole("note")).toContainText("Prebuilds are paused on native");
    const toggle = page.getByRole("switch", { name: "Prebuilds for coder" });
    await expect(toggle).toBeChecked({ checked: !enabled });
    await toggle.click();
    await expect
      .poll(() => api("GET", "/v1/agents/coder/prebuild"))
      .toMatchObject({ enabled, paused: true });
    await page.reload();
    await expect(toggle).toBeChecked({ checked: enabled });
    assert.deepEqual((await api("GET", "/v1/builds")).items, []);
  });
}
