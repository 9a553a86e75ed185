// The agent `coder` has a repository and prebuilds, and `reviewer` a Dockerfile.
import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { test } from "node:test";

import { api, berth, button, expect, row, signedIn, startSandbox, submit } from "./support.js";

test("a build shows its status, its fingerprint and its log, as text", async (t) => {
  const page = await signedIn(t, "settings/environments");
  const [{ fingerprint }] = (await api("GET", "/v1/builds?agent=reviewer")).items;
  const builds = page.getByRole("table", { name: "Builds" });
  await expect(row(builds, "reviewer")).toContainText(`Ready${fingerprint.slice(0, 12)}`);
  await expect(page.getByText("Prebuilds are paused")).toBeHidden();
  await button(builds, "reviewer").click();
  await expect(page.getByRole("dialog")).toContainText(fingerprint);
  await expect(page.getByRole("log")).toContainText("\n<b>built</b>");
});

test("a log is followed as it grows, and its build can be cancelled", async (t) => {
  const page = await signedIn(t, "settings/images");
  await mkdir("slow");
  await writeFile(
    "slow/Dockerfile",
    "FROM base\nRUN for n in $(seq 2000); do echo tick $n; sleep 0.1; done\n",
  );
  const building = berth("image", "build", "slow", "slow").catch((error) => error);
  await expect(row(page, "slow")).toContainText("Building");
  await button(page, "slow").click();
  const log = page.getByRole("log");
  await expect(log).toContainText("tick 1\n");
  const seen = (await log.textContent()).match(/tick \d/g).length;
  await expect(log).toContainText(`tick ${seen + 2}`);
  await button(page, "Cancel the build").click();
  await expect(page.getByRole("dialog")).toContainText("Failed");
  assert.equal((await building).code, 1);
});

test("prebuilds are toggled, and what is still in use waits for its cleanup", async (t) => {
  await startSandbox("old", { agent: "reviewer" });
  await writeFile("../reviewer/sandbox/toolchain/Dockerfile", "FROM base\nRUN echo newer\n");
  const page = await signedIn(t, "settings/environments");
  const cleanups = page.getByRole("region", { name: "Pending cleanup" });
  await expect(cleanups).toContainText("Nothing is waiting");
  await berth("deploy", "../reviewer/agent.md");
  await expect(cleanups).toContainText("In use");

  const coder = row(page.getByRole("table", { name: "Environments" }), "coder");
  const prebuilds = row(page.getByRole("table", { name: "Builds" }), "coder");
  await coder.getByRole("switch").uncheck();
  await expect(prebuilds).toHaveText([/Superseded/]);
  await expect(coder.getByRole("switch")).toHaveAttribute("aria-busy", "false");
  await coder.getByRole("switch").check();
  await expect(prebuilds).toHaveText([/Ready/, /Superseded/]);
  await button(page, "Prebuild coder now").click();
  await expect(page.getByRole("log")).toContainText("installed 212 packages");
  await submit(page, "Done");
});

test("a pull that fails says why, and an image can be removed", async (t) => {
  const page = await signedIn(t, "settings/images");
  await button(page, "Pull an image").click();
  await page.getByLabel("Reference").fill("localhost:1/nothing");
  await submit(page, "Pull");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("localhost:1");
  await submit(page, "Done");

  await writeFile("slow/Dockerfile", "FROM base\nRUN true\n");
  await berth("image", "build", "spare", "slow");
  await button(page, "Remove spare").click();
  await submit(page, "Remove");
  await expect(row(page.getByRole("table", { name: "Images", exact: true }), "spare")).toBeHidden();
});
