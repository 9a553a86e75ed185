// Every page, in light and dark and on a phone. It leaves a picture of each in build/screenshots.
import assert from "node:assert/strict";
import { test } from "node:test";

import { populate } from "./populate.js";
import { button, expect, go, newPage, screenOf, signedIn, typeLine } from "./support.js";

await populate();

const sandbox = "sandboxes/operator/fix-retries";
const shows = (text) => (page) => expect(page.getByText(text).first()).toBeVisible();
const opens = (name) => (page) => button(page, name).first().click();
const unfolds = (text) => (page) => page.getByText(text).first().click();

// A name, a place, and the steps after which it has all that it will show.
const tour = [
  ["sandboxes", "sandboxes", (page) => expect(page.getByRole("table")).toContainText("%")],
  ["new-sandbox", "sandboxes", opens("New sandbox"), unfolds("More options")],
  ["overview", sandbox, shows(/\d%/)],
  [
    "terminal",
    `${sandbox}/terminal`,
    (page) => typeLine(page, "clear; ls --color -l; grep --color -n -B4 sleep client/*"),
    (page) => expect(screenOf(page)).toContainText("raise"),
  ],
  ["files", `${sandbox}/files`, shows("README.md")],
  ["editor", `${sandbox}/files?path=/workspace/client/retry.py`, shows("Download")],
  [
    "commands",
    `${sandbox}/commands`,
    unfolds("curl -sS https://other.test/"),
    shows("See the egress log"),
  ],
  [
    "ports",
    `${sandbox}/ports`,
    opens("8000"),
    (page) => shows("checks pass")(page.frameLocator("iframe")),
  ],
  ["egress", `${sandbox}/egress`, shows("Denied")],
  ["destroy", sandbox, opens("More actions"), unfolds("Destroy…"), shows("for good")],
  ["asleep", "sandboxes/ci/lint-main/terminal", shows("is not running")],
  ["workspaces", "workspaces", unfolds("changed by fix-retries"), shows("Back off")],
  ["workspace", "workspaces/operator/payments", shows("tried three times")],
  ["settings", "settings/sandbox", shows("CPU cores")],
  ["images", "settings/images", shows("Ready"), shows("Nothing is waiting")],
  ["environments", "settings/environments", shows("Ready"), shows("Nothing is waiting")],
  ["build", "settings/environments", opens("reviewer"), shows("built")],
  ["secrets", "settings/secrets", shows("MODEL_API_KEY")],
  [
    "dotenv",
    "settings/secrets",
    opens("Paste a .env"),
    (page) => page.getByLabel("Contents").fill("GIT_TOKEN=x\nNPM_TOKEN=y"),
  ],
  ["tokens", "settings/tokens", shows("evals")],
  ["not-found", "nowhere", shows("no such page")],
];

const looks = {
  light: { colorScheme: "light" },
  narrow: { colorScheme: "dark", viewport: { width: 375, height: 740 }, hasTouch: true },
  dark: { colorScheme: "dark", deviceScaleFactor: 2 },
  tablet: { viewport: { width: 768, height: 1024 } },
};

/** What sticks out of the window, and controls that have no name. */
function flaws() {
  const unnamed = [
    ...document.querySelectorAll("a, button, input:not([hidden]), select, textarea"),
  ].filter(
    (control) =>
      !(
        control.ariaLabel ||
        control.labels?.length ||
        (control.matches("a, button") && control.textContent.trim())
      ),
  );
  const wide = [document.documentElement, ...document.querySelectorAll("dialog, .table")].filter(
    (box) => box.scrollWidth > box.clientWidth,
  );
  return [...unnamed, ...wide].map((element) => element.cloneNode().outerHTML);
}

for (const [look, options] of Object.entries(looks)) {
  test(`each page fits its window and names its controls: ${look}`, async (t) => {
    const examine = async (page, name) => {
      await expect(page.locator(".loading")).toHaveCount(0);
      await page.screenshot({
        path: `${process.env.SCREENSHOTS}/${look}-${name}.png`,
        animations: "disabled",
      });
      assert.deepEqual(await page.evaluate(flaws), [], name);
    };
    const stranger = await newPage(t, options);
    await go(stranger, "");
    await shows("Sign in to berth")(stranger);
    await examine(stranger, "sign-in");

    const page = await signedIn(t, "nowhere", options);
    for (const [name, place, ...steps] of tour) {
      await go(page, place);
      for (const step of steps) await step(page);
      await examine(page, name);
      if (await page.getByRole("dialog").count()) await page.keyboard.press("Escape");
    }
  });
}

test("the theme follows the system until one is chosen", async (t) => {
  const page = await signedIn(t, "nowhere", { colorScheme: "dark" });
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(17, 20, 23)");
  await button(page, "Light theme").click();
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(255, 255, 255)");
});
