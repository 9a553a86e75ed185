import assert from "node:assert/strict";
import { test } from "node:test";

import {
  api,
  button,
  chooseAction,
  expect,
  go,
  link,
  row,
  run,
  signedIn,
  startSandbox,
  stateOf,
  submit,
} from "./support.js";

test("the list follows what happens, and can pause, stop and fork", async (t) => {
  const page = await signedIn(t, "sandboxes");
  await startSandbox("busy", { egress: { mode: "allow", allow: ["site.test"] } });
  await api("POST", "/v1/sandboxes/busy/processes", { command: "while :; do :; done" });
  await expect(row(page, "busy")).toContainText(
    /Runningoperatornative1 host[1-9]\d*%[\d.]+ [KM]iB/,
  );
  await startSandbox("brief", { settings: { sandboxTimeoutMs: 1 } }).catch(() => {});
  await expect(row(page, "brief")).toContainText("Stopped · timed out");

  await chooseAction(page, "Actions for busy", "Pause");
  await expect(row(page, "busy")).toContainText("Paused");
  await chooseAction(page, "Actions for busy", "Stop");
  await expect(row(page, "busy")).toContainText("Stopped · on request");
  await chooseAction(page, "Actions for busy", "Fork");
  await page.getByLabel("Names").fill("try-1 try/2");
  await button(page, "Fork").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("try/2");
  await page.getByLabel("Names").fill("try-1, try-2");
  await submit(page, "Fork");

  await page.getByLabel("Select all").check();
  await page.getByRole("combobox", { name: "State" }).selectOption("created");
  await page.reload();
  await expect(page.getByRole("row")).toHaveText([/Name/, /try-1/, /try-2/]);
  await page.getByLabel("Select all").check();
  await page.getByLabel("Filter by name or label").fill("TRY-2");
  await button(page, "Destroy…").click();
  await submit(page, "Destroy");
  await button(page, "Clear the filters").click();
  await expect(page.getByRole("row")).toHaveText([/Name/, /brief/, /busy/, /try-1/]);
});

test("it works by keyboard alone", async (t) => {
  const page = await signedIn(t, "sandboxes");
  const tabTo = async (target) => {
    await expect(target).toBeVisible();
    for (let presses = 0; presses < 60; presses++) {
      if (await target.evaluate((element) => element === document.activeElement)) return;
      await page.keyboard.press("Tab");
    }
    assert.fail(`Tab does not reach ${target}`);
  };
  await tabTo(button(page, "New sandbox"));
  await page.keyboard.press("Enter");
  await page.keyboard.type("keys\n");
  await expect(page.getByLabel("Terminal input")).toBeFocused();
  await page.keyboard.press("Control+m");
  await expect(button(page, "New shell")).toBeFocused();
  await tabTo(link(page.getByRole("navigation", { name: "Pages" }), "Sandboxes"));
  await page.keyboard.press("Enter");
  await expect(row(page, "keys")).toBeVisible();
  await page.keyboard.type("/keys");
  await expect(page.getByRole("row")).toHaveCount(2);
  await tabTo(button(page, "Actions for keys"));
  await page.keyboard.press("Enter");
  await expect(page.getByRole("menuitem", { name: "Pause" })).toBeFocused();
  await page.keyboard.press("ArrowUp");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toContainText("Destroy keys?");
  await page.keyboard.press("Escape");
  await expect(button(page, "Actions for keys")).toBeFocused();
});

test("commands show with their output, and looking wakes nothing", async (t) => {
  await startSandbox("worker");
  await api("POST", "/v1/sandboxes/worker/exec", {
    command: "printf '\\033[31m10%%\\r99%%\\n'; exit 3",
  });
  const page = await signedIn(t, "sandboxes/operator/worker/commands");
  await page.getByText("Exit 3", { exact: true }).click();
  await expect(page.getByRole("log")).toHaveText("99%");

  await page
    .getByRole("textbox", { name: "Command" })
    .fill("echo one; until [ -e go ]; do sleep .05; done; echo two; sleep 600");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("log").first()).toHaveText("one");
  await run("worker", "touch go");
  await expect(page.getByRole("log").filter({ hasText: "one" })).toHaveText("one two");
  await button(page, "End it").click();
  await expect(page.getByText("Cancelled")).toBeVisible();

  await link(page, "Overview").click();
  await expect(page.getByRole("figure", { name: "Memory" })).toContainText(/iB of 2 GiB/);
  await expect(page.getByRole("figure", { name: "CPU" }).locator("polyline")).toHaveAttribute(
    "points",
    / /,
  );
  await link(page, "Files").click();
  await expect(link(page, "go")).toBeVisible();
  await button(page, "Stop").click();
  for (const tab of ["Files", "Terminal", "Ports"]) {
    await link(page, tab).click();
    await expect(page.getByText("worker is not running")).toBeVisible();
  }
  await link(page, "Commands").click();
  await expect(page.getByText("Exit 3", { exact: true })).toBeVisible();
  assert.equal(await stateOf("worker"), "stopped");
});

test("a preview finds the server, and its page cannot use the console's session", async (t) => {
  await startSandbox("web");
  await run("web", "echo '<h1>From the sandbox</h1>' > index.html");
  await api("POST", "/v1/sandboxes/web/processes", { command: "python3 -m http.server 8123" });
  await run("web", "until curl -so /dev/null localhost:8123; do sleep .05; done");
  const page = await signedIn(t, "sandboxes/operator/web/ports");
  await button(page, "8123").click();
  const framed = page.getByTitle("Preview of port 8123").contentFrame();
  await expect(framed.getByRole("heading")).toHaveText("From the sandbox");
  const reach = () => {
    try {
      return top.localStorage.length;
    } catch (error) {
      return error.name;
    }
  };
  assert.equal(await framed.locator("body").evaluate(reach), "SecurityError");
  assert.ok((await page.evaluate(reach)) > 0);

  // Out of view, the page would not hear of a stop, and the frame's requests would undo it.
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await expect(page.locator("iframe")).toHaveCount(0);
});

test("a failure says why, and the page recovers by itself", async (t) => {
  const page = await signedIn(t, "sandboxes/operator/missing");
  await expect(page.getByRole("alert")).toContainText(/Not found.*missing/);
  await page.route("**/v1/**", (route) => route.abort());
  await go(page, "workspaces");
  await page.reload();
  await expect(page.getByRole("alert")).toContainText("The broker does not answer");
  await expect(page.getByText("The broker is out of reach")).toBeVisible();
  await page.unroute("**/v1/**");
  await expect(link(page, "sandbox:web")).toBeVisible();
  await expect(page.getByText("The broker is out of reach")).toBeHidden();
});

test("of a thousand and more, only a screenful is drawn, and each can be reached", async (t) => {
  await api("POST", "/v1/sandboxes", { name: "seed" });
  const names = Array.from({ length: 1000 }, (_, index) => `rollout-${index + 1}`);
  await api("POST", "/v1/sandboxes/seed/fork", { names, labels: { run: "7" } });
  t.after(() => api("DELETE", "/v1/sandboxes?label=run=7&force=true"));
  const page = await signedIn(t, "sandboxes");
  await expect(link(page, "rollout-1")).toBeVisible();
  await expect(link(page, "worker")).toBeHidden();
  assert.ok((await page.getByRole("row").count()) < 60);
  await page.keyboard.press("End");
  await expect(link(page, "rollout-1000")).toBeInViewport();
  await expect(link(page, "worker")).toBeInViewport(); // Which is on the API's second page.
  await link(page, "rollout-1000").click();
  await expect(page.getByRole("heading", { name: "rollout-1000" })).toBeVisible();
  await page.goBack();
  await expect(link(page, "rollout-1000")).toBeInViewport();
  await page.setViewportSize({ width: 375, height: 700 });
  await expect(async () => {
    await page.keyboard.press("End");
    await expect(link(page, "worker")).toBeInViewport({ timeout: 1000 });
  }).toPass();
  await page.getByLabel("Filter by name or label").fill("run=7 -777");
  await expect(page.getByRole("row")).toHaveText([/rollout-777/]);
});
