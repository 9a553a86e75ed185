// One sandbox from its making to its end, with no call but the browser's.
import assert from "node:assert/strict";
import { test } from "node:test";

import {
  api,
  berth,
  button,
  chooseAction,
  expect,
  link,
  newPage,
  operatorToken,
  row,
  screenOf,
  submit,
  typeLine,
  go,
} from "./support.js";

test("sign in, create, type, edit, compare, roll back, allow a host, destroy", async (t) => {
  const page = await newPage(t);
  await page.goto((await berth("console", "--no-open")).trim());
  await expect(page.getByText("No sandboxes yet")).toBeVisible();
  assert.ok(!page.url().includes("sign-in"));

  await button(page, "New sandbox").click();
  await page.getByRole("dialog").getByLabel("Name").fill("dev");
  await submit(page, "Create");
  await expect(page.getByText("Connected", { exact: true })).toBeVisible();
  await page.keyboard.type("echo first draft > notes.txt; echo $((6 * 7))\n");
  await expect(screenOf(page)).toContainText("42");
  await button(page, "Save a version").click();
  await expect(page.getByText("Saved as version 1")).toBeVisible();

  await link(page, "Files").click();
  await link(page, "notes.txt").click();
  await expect(page.getByLabel("Contents of notes.txt")).toHaveValue("first draft\n");
  await page.getByLabel("Contents of notes.txt").fill("second draft\n");
  await button(page, "Save").click();
  await expect(page.getByText("Unsaved changes")).toBeHidden();
  await button(page, "Save a version").click();
  await page.locator(".toast", { hasText: "version 2" }).getByText("See the diff").click();
  await expect(page.locator(".diff .removed")).toContainText("first draft");
  await expect(page.locator(".diff .added")).toContainText("second draft");

  await page.getByRole("link", { name: /^Version 1/ }).click();
  await button(page, "Roll back to this…").click();
  await expect(page.getByRole("dialog")).toContainText("dev is writing to this workspace");
  await submit(page, "Roll back");
  await expect(page.getByRole("link", { name: /^Version 3/ })).toContainText("head");
  await link(page, "dev").click();
  await link(page, "Files").click();
  await link(page, "notes.txt").click();
  await expect(page.getByLabel("Contents of notes.txt")).toHaveValue("first draft\n");

  const fetchSite = (label) => `curl -so /dev/null -w '${label} %{http_code}\\n' http://site.test/`;
  await link(page, "Terminal").click();
  await typeLine(page, fetchSite("before"));
  await expect(screenOf(page)).toContainText("before 000");
  await link(page, "Egress").click();
  await expect(row(page, "site.test")).toContainText("Denied");
  await button(page, "Allow site.test").click();
  await expect(row(page, "site.test")).toContainText("Allowed since");
  await link(page, "Terminal").click();
  await typeLine(page, fetchSite("after"));
  await expect(screenOf(page)).toContainText("after 200");

  await chooseAction(page, "More actions", "Destroy");
  await expect(page.getByRole("dialog")).toContainText("Its files go for good");
  await page.keyboard.press("Enter"); // Which is on Cancel.
  await expect(page.getByRole("dialog")).toBeHidden();
  assert.equal((await api("GET", "/v1/sandboxes")).items.length, 1);
  await chooseAction(page, "More actions", "Destroy");
  await submit(page, "Destroy");
  await expect(page.getByText("No sandboxes yet")).toBeVisible();
  assert.deepEqual((await api("GET", "/v1/sandboxes")).items, []);
});

test("a used link and a wrong token say so, and the right one is not kept", async (t) => {
  const page = await newPage(t);
  await go(page, "sign-in/0123");
  await expect(page.getByText("has been used, or has expired")).toBeVisible();
  await page.getByLabel("Token").fill("guess");
  await button(page, "Sign in").click();
  await expect(page.getByRole("alert")).toContainText("does not know that token");
  await page.getByLabel("Token").fill(operatorToken);
  await button(page, "Sign in").click();
  await expect(page.getByText("No sandboxes yet")).toBeVisible();

  const [cookie] = await page.context().cookies();
  assert.deepEqual([cookie.httpOnly, cookie.sameSite], [true, "Strict"]);
  const kept = JSON.stringify(await page.context().storageState());
  assert.ok(!kept.includes(operatorToken));

  await button(page, "Sign out").click();
  await expect(page.getByLabel("Token")).toBeVisible();
  assert.deepEqual(await page.context().cookies(), []);
});
