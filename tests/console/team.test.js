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
  submit,
} from "./support.js";

test("a member sees only its own things, and is refused the operator's", async (t) => {
  const operator = await signedIn(t, "settings/tokens");
  await button(operator, "New token").click();
  await operator.getByLabel("Member's name").fill("ci");
  await submit(operator, "Create");
  const token = await operator.getByRole("textbox", { name: "Token" }).inputValue();
  await submit(operator, "Done");
  await startSandbox("operators-own");
  await startSandbox("members-own", {}, token);
  await run("members-own", "curl -s http://site.test/; true", token);

  const member = await signedIn(t, "sandboxes", { token });
  await expect(member.getByRole("row")).toHaveText([/Name/, /members-own/]);
  await go(operator, "sandboxes");
  await expect(operator.getByRole("row")).toHaveText([
    /Name/,
    /members-ownRunningci/,
    /operators-own/,
  ]);

  const operatorsControls = {
    "sandboxes/ci/members-own/egress": ["Allow site.test", "Denied"],
    "settings/sandbox": ["Save", "CPU cores"],
    "settings/images": ["Pull an image", "No builds yet"],
    "settings/tokens": ["New token", "Only the operator manages tokens"],
  };
  for (const [place, [control, sign]] of Object.entries(operatorsControls)) {
    await Promise.all([go(operator, place), go(member, place)]);
    await expect(button(operator, control)).toBeVisible();
    await expect(member.getByText(sign)).toBeVisible();
    await expect(button(member, control)).toBeHidden();
  }
  await expect(link(member, "Tokens")).toBeHidden();

  await go(member, "sandboxes/operator/operators-own/terminal");
  await expect(member.getByRole("alert")).toContainText("Not allowed");
  await go(member, "sandboxes");
  await button(member, "New sandbox").click();
  await member.getByRole("dialog").getByLabel("Egress").selectOption("open");
  await button(member, "Create").click();
  await expect(member.getByRole("dialog").getByRole("alert")).toContainText("operator");

  await chooseAction(operator, "Actions for ci", "Change its terms");
  await operator.getByLabel("The most egress").selectOption("open");
  await operator.getByRole("spinbutton", { name: "Sandboxes" }).fill("5");
  await submit(operator, "Save");
  await submit(member, "Create");
  await expect(member.getByText("Connected", { exact: true })).toBeVisible();
  await expect(row(operator, "ci")).toContainText("2 of 5Open");

  await chooseAction(operator, "Actions for ci", "Rotate");
  await submit(operator, "Rotate");
  await submit(operator, "Done");
  await expect(member.getByText("Your session has ended")).toBeVisible();
  await chooseAction(operator, "Actions for ci", "Revoke");
  await expect(button(operator, "Revoke and destroy")).toBeDisabled();
  await operator.getByLabel("Type ci to go on").fill("ci");
  await submit(operator, "Revoke and destroy");
  await expect(operator.getByText("No members yet")).toBeVisible();
});

test("a closed address takes a second look before it is allowed", async (t) => {
  await startSandbox("curious", { egress: { mode: "allow", allow: ["wiki.corp.test"] } });
  const fetchWiki = () =>
    run("curious", "curl -so /dev/null -w %{http_code} http://wiki.corp.test/; true");
  assert.equal(await fetchWiki(), "000");
  const page = await signedIn(t, "sandboxes/operator/curious/egress");
  await row(page, "Closed address").getByRole("button").click();
  await expect(page.getByRole("dialog")).toContainText("wiki.corp.test leads to 10.77.0.10");
  await submit(page, "Allow");
  assert.equal(await fetchWiki(), "200");

  const hosts = page.locator("td.main");
  const before = await hosts.allTextContents();
  await run("curious", "curl -s http://other.test/; true");
  await expect(hosts.filter({ hasText: "other.test" }).first()).toBeVisible();
  assert.deepEqual((await hosts.allTextContents()).slice(0, before.length), before);
});

test("a pasted .env becomes secrets, whose values are never shown", async (t) => {
  const values = {
    PLAIN: "hunter2",
    EXPORTED: "a b",
    URL: "https://x.test/?a=1#part",
    DOUBLE: 'say "hi"\n$HOME # kept',
    SINGLE: "C:\\new",
    PEM: "-----BEGIN-----\nab==\n-----END-----",
    TWICE: "last",
  };
  const lines = [
    "\ufeff# From the team's vault",
    "PLAIN=hunter2",
    "",
    "  export EXPORTED = a b  # a comment",
    "URL=https://x.test/?a=1#part",
    'DOUBLE="say \\"hi\\"\\n$HOME # kept" # dropped',
    "SINGLE='C:\\new'",
    'PEM="-----BEGIN-----\r\nab==\r\n-----END-----"',
    "TWICE=first\nTWICE=last",
    "BLANK=",
  ];
  const page = await signedIn(t, "settings/secrets");
  await button(page, "Paste a .env").click();
  await page.getByLabel("Contents").fill('A="1\n2"\nsk-stray\n9LIVES=x\nOPEN="hunter2');
  await expect(page.getByRole("alert")).toHaveText(
    /Line 3: expected NAME=value.*Line 4: a name.*Line 5: the quote/s,
  );
  await expect(button(page, "Save")).toBeDisabled();
  await page.getByLabel("Contents").fill(lines.join("\r\n"));
  await expect(page.getByRole("dialog")).toContainText("Left out, as empty: BLANK");
  await submit(page, "Save 7 secrets");

  await button(page, "Replace PLAIN").click();
  await expect(page.getByLabel("Value")).toHaveValue("");
  await page.getByLabel("Value").fill(`${(values.PLAIN = "hunter3")}\n`);
  await submit(page, "Save");
  await startSandbox("user", { secrets: Object.keys(values) });
  for (const [name, value] of Object.entries(values))
    assert.equal(await run("user", `printf %s "$${name}"`), value);
  assert.ok(!(await page.content()).includes("hunter"));

  await button(page, "New secret").click();
  await page.getByRole("dialog").getByLabel("Name").fill("SITE_KEY");
  await page.getByLabel("Value").fill("hunter4");
  await page.getByLabel("Who may use it").selectOption("deployment");
  await page.getByText("Keep the value out of the sandbox").click();
  await page.getByLabel("Hosts").fill("site.test");
  await submit(page, "Save");
  await expect(row(page, "SITE_KEY")).toContainText("Every membersite.test");
  await api("PUT", "/v1/secrets/TWICE", { value: "x", hosts: ["site.test"] });
  await button(page, "Replace TWICE").click();
  await page.getByLabel("Value").fill("still bound");
  await submit(page, "Save");
  await expect(row(page, "TWICE")).toContainText("site.test");
  await button(page, "Remove SITE_KEY").click();
  await submit(page, "Remove");
  assert.equal((await api("GET", "/v1/secrets")).items.length, 7);
});
