import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { api, button, expect, go, link, run, signedIn, startSandbox, submit } from "./support.js";

await startSandbox("box");
const files = "sandboxes/operator/box/files";

async function downloaded(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), link(page, name).click()]);
  return { name: download.suggestedFilename(), bytes: await readFile(await download.path()) };
}

test("an upload comes back whole, and replaces nothing unasked", async (t) => {
  const page = await signedIn(t, files);
  await button(page, "New folder").click();
  await page.getByRole("dialog").getByLabel("Name").fill("in box");
  await submit(page, "Create");
  await expect(page.getByText("This folder is empty")).toBeVisible();

  const name = "100% + ünï&code?#.bin";
  const upload = (buffer) =>
    page.locator("[type=file]").setInputFiles({ name, buffer, mimeType: "text/html" });
  const first = randomBytes(3 << 20);
  await upload(first);
  await expect(link(page, name)).toBeVisible();
  await upload(Buffer.from("second"));
  await submit(page, "Cancel");
  assert.ok((await downloaded(page, `Download ${name}`)).bytes.equals(first));
  await upload(Buffer.from("second"));
  await submit(page, "Replace");
  assert.equal(await run("box", "cat 'in box'/*"), "second");

  await link(page, "workspace").click();
  const folder = await downloaded(page, "Download in box");
  assert.ok(folder.name === "in box.tar" && folder.bytes.includes("second"));
  await button(page, "Delete in box").click();
  await submit(page, "Delete");
  await expect(page.getByText("This folder is empty")).toBeVisible();
});

test("an edit keeps the file's mode, line ends and mark, and a name that is not UTF-8", async (t) => {
  await run("box", "printf '\\357\\273\\277one\\r\\ntwo\\r\\n' > $'caf\\351.bat'; chmod 755 caf*");
  const page = await signedIn(t, files);
  await link(page, "caf\\xe9.bat").click();
  await page.reload();
  await page.getByLabel("Contents of").fill("one\n2\n");
  await page.keyboard.press("Control+s");
  await expect(page.getByText("Unsaved changes")).toBeHidden();
  assert.equal(await run("box", "stat -c %a caf*; cat $'caf\\351.bat'"), "755\n\ufeffone\r\n2\r\n");
});

test("a draft outlasts a stop, and does not overwrite another's change unasked", async (t) => {
  await run("box", "echo original > shared");
  const page = await signedIn(t, `${files}?path=/workspace/shared`);
  await page.getByLabel("Contents of").fill("mine\n");
  await button(page, "Stop").click();
  await expect(page.getByText("box is not running")).toBeVisible();
  await run("box", "echo theirs > shared");
  await expect(page.getByLabel("Contents of")).toHaveValue("mine\n");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toContainText("changed or removed in the sandbox");
  assert.equal(await run("box", "cat shared"), "theirs\n");
  await submit(page, "Overwrite");
  assert.equal(await run("box", "cat shared"), "mine\n");

  await expect(page.getByText("Unsaved changes")).toBeHidden();
  await page.getByLabel("Contents of").fill("orphaned\n");
  await link(page, "workspace").click();
  await run("box", "rm shared");
  await link(page, "/workspace/shared").click();
  await button(page, "Save").click();
  await submit(page, "Overwrite");
  assert.equal(await run("box", "cat shared"), "orphaned\n");
});

test("what cannot be edited without harm is not offered", async (t) => {
  await run(
    "box",
    "printf 'a\\r\\nb\\n' > mixed; printf 'caf\\351' > latin; truncate -s 5G huge; mkfifo pipe",
  );
  const page = await signedIn(t, `${files}?path=/workspace/mixed`);
  await expect(page.getByLabel("Contents of")).not.toBeEditable();
  const expected = {
    latin: "A file of 4 B",
    huge: "A file of 5 GiB",
    pipe: "a pipe",
    gone: "Not found",
  };
  for (const [name, text] of Object.entries(expected)) {
    await go(page, `${files}?path=/workspace/${name}`);
    await expect(page.getByText(text)).toBeVisible();
  }
  await run("box", "rm huge pipe");
});

test("a change to /memory or /skills is read, and approved or rejected", async (t) => {
  await api("PUT", "/v1/agents/coder", {
    memory: { policy: "review" },
    skills: { policy: "review" },
  });
  await startSandbox("learner", { agent: "coder" });
  await run(
    "learner",
    "echo Prefers tabs. > /memory/style.md; printf 'Run\\363\\240\\201\\201 \\343\\205\\244make.\\n' > /skills/build.md; printf 'a\\0b' > /skills/hidden.md",
  );
  await api("POST", "/v1/sandboxes/learner/checkpoint");
  const page = await signedIn(t, "workspaces");
  await page.getByText("/skills", { exact: true }).click();
  await expect(page.locator(".diff .added")).toContainText("Run\\u{e0041} \\u{3164}make.");
  await expect(page.getByRole("note")).toContainText("cannot be read here");
  await expect(button(page, "Approve")).toBeHidden();
  await button(page, "Reject…").click();
  await submit(page, "Reject");
  await expect(page.getByText("/skills", { exact: true })).toBeHidden();
  await page.getByText("/memory", { exact: true }).click();
  await expect(page.locator(".diff .added")).toContainText("Prefers tabs.");
  await button(page, "Approve").click();
  await expect(page.getByText("Waiting for review")).toBeHidden();
  const { memory, skills } = await api("GET", "/v1/agents/coder");
  assert.deepEqual([memory.files, skills.files], [1, 0]);
});

test("a diff tells lines from headers, and says when it is not whole", async (t) => {
  await startSandbox("differ", { workspace: "app" });
  await run(
    "differ",
    "printf -- '-- a/x\\nkept\\nend' > 'naïve 50%.sql'; echo > script; printf '\\0' > blob",
  );
  await api("POST", "/v1/sandboxes/differ/checkpoint");
  await run("differ", "printf '++ b/x\\nkept\\nend\\n' > na*; chmod +x script; rm blob");
  await api("POST", "/v1/sandboxes/differ/checkpoint");
  const page = await signedIn(t, "workspaces/operator/app");
  await expect(page.locator(".patch summary")).toHaveText([
    /blobRemovedBinary/,
    "naïve 50%.sql+2 −2",
    "scriptMode 0644 → 0755",
  ]);
  await expect(page.locator(".diff tr:not(.hunk)")).toHaveText([
    "1−-- a/x",
    "1+++ b/x",
    "22kept",
    "3−end",
    /No newline/,
    "3+end",
  ]);
  await expect(page.getByText("This is not all of it")).toBeHidden();

  await run("differ", "seq 400000 > numbers");
  await api("POST", "/v1/sandboxes/differ/checkpoint");
  await expect(page.getByText("This is not all of it")).toBeVisible();
  assert.ok((await downloaded(page, "Download the patch")).bytes.includes("+400000\n"));
});
