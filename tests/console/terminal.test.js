import assert from "node:assert/strict";
import { test } from "node:test";

import {
  api,
  button,
  expect,
  link,
  run,
  screenOf,
  signedIn,
  startSandbox,
  stateOf,
  typeLine,
} from "./support.js";

async function terminalOf(t, name) {
  await startSandbox(name);
  return signedIn(t, `sandboxes/operator/${name}/terminal`);
}

test("the shell and its screen survive a reload, and old questions get no answer", async (t) => {
  const page = await terminalOf(t, "reloaded");
  await typeLine(page, "kept=$((6 * 7)); read -rsd R -p $'\\e[6n'; echo set $kept");
  await expect(screenOf(page)).toContainText("set 42");
  await page.reload();
  await expect(screenOf(page)).toContainText("set 42");
  await typeLine(page, "echo still $kept");
  await expect(screenOf(page)).toContainText("still 42");
  assert.equal((await api("GET", "/v1/sandboxes/reloaded/processes")).items.length, 1);
});

test("it has colours and the window's size, under the content security policy", async (t) => {
  const page = await terminalOf(t, "coloured");
  await typeLine(page, "printf '\\e[31m%s\\e[38;2;1;200;3m%s\\e[0m\\n' $((100 + 1)) $((200 + 2))");
  await expect(screenOf(page).getByText("101")).toHaveCSS("color", "rgb(248, 113, 113)");
  await expect(screenOf(page).getByText("202")).toHaveCSS("color", "rgb(1, 200, 3)");
  const columns = async () =>
    Number(await run("coloured", "stty -F /dev/pts/0 size | cut -d' ' -f2"));
  const wide = await columns();
  await page.setViewportSize({ width: 900, height: 600 });
  await expect.poll(columns).toBeLessThan(wide - 20);
});

test("a flood can be interrupted", async (t) => {
  const page = await terminalOf(t, "flooded");
  await typeLine(page, "timeout --foreground 100 yes flood");
  const shell = async () => (await api("GET", "/v1/sandboxes/flooded/processes")).items[0];
  await expect.poll(async () => (await shell()).outputBytes).toBeGreaterThan(8 << 20);
  await page.keyboard.press("Control+c");
  await expect(screenOf(page)).toContainText("$ ");
  await typeLine(page, "echo ended with $?");
  await expect(screenOf(page)).toContainText("ended with 130");
});

test("a cut connection goes on from the same byte", async (t) => {
  await startSandbox("cut");
  const page = await signedIn(t, "sandboxes");
  const sockets = [];
  await page.routeWebSocket(/attach/, (socket) => sockets.push(socket.connectToServer()));
  await page.goto(`${page.url()}/operator/cut/terminal`);
  await page.reload();
  await typeLine(page, "echo $((110 + 1)); until [ -e go ]; do sleep .05; done; echo $((220 + 2))");
  await expect(screenOf(page)).toContainText("111");
  await sockets.at(-1).close();
  await run("cut", "touch go");
  await expect(screenOf(page)).toContainText("222");
  await expect(screenOf(page).getByText("111")).toHaveCount(1);
});

test("a pause keeps the shell, and after an exit or a stop there is a new one", async (t) => {
  const page = await terminalOf(t, "resting");
  await typeLine(page, "kept=$((6 * 7)); echo set $kept");
  await expect(screenOf(page)).toContainText("set 42");
  await button(page, "Pause").click();
  await button(page, "Resume it").click();
  await typeLine(page, "exit $kept");
  await expect(page.getByText("The shell ended with the code 42")).toBeVisible();
  await button(page, "New shell").click();
  await typeLine(page, "echo second $((1 + 1))");
  await expect(screenOf(page)).toContainText("second 2");
  await button(page, "Stop").click();
  await button(page, "Start it").click();
  await typeLine(page, "echo third $((1 + 2))");
  await expect(screenOf(page)).toContainText("third 3");
});

test("a second tab takes the shell over, and the first can take it back", async (t) => {
  const first = await terminalOf(t, "shared");
  await typeLine(first, "kept=$((6 * 7)); echo set $kept");
  await expect(screenOf(first)).toContainText("set 42");
  const second = await first.context().newPage();
  await second.goto(first.url());
  await expect(screenOf(second)).toContainText("set 42");
  await button(first, "Use it here").click();
  await expect(second.getByText("It is open in another tab")).toBeVisible();
  await typeLine(first, "echo still $kept");
  await expect(screenOf(first)).toContainText("still 42");
});

test("a page that has not heard of a stop starts no shell", async (t) => {
  await startSandbox("behind");
  const page = await signedIn(t, "sandboxes/operator/behind/commands");
  await page.route("**/v1/events*", () => {});
  await page.reload();
  await expect(page.getByText("No commands yet")).toBeVisible();
  await api("POST", "/v1/sandboxes/behind/stop");
  await link(page, "Terminal").click();
  await expect(page.getByText("The sandbox is stopped")).toBeVisible();
  assert.equal(await stateOf("behind"), "stopped");
});
