// Whatever a sandbox says stays text.
import assert from "node:assert/strict";
import { test } from "node:test";

import {
  api,
  expect,
  go,
  link,
  row,
  run,
  screenOf,
  signedIn,
  startSandbox,
  typeLine,
} from "./support.js";

const markup = "<img src=x id=planted onerror=alert(1)>";
await startSandbox("box", { labels: { note: markup } });
await run(
  "box",
  `echo '${markup}' | tee '${markup}'; touch $'two\\nlines' $'photo\\342\\200\\256gnp.exe'`,
);
await api("POST", "/v1/sandboxes/box/checkpoint");

async function showsAsText(page, place) {
  await expect(place).toContainText(markup);
  await expect(page.locator("#planted")).toHaveCount(0);
}

test("markup in a label, a file, a log, a diff, an error and the terminal is shown as text", async (t) => {
  const page = await signedIn(t, "sandboxes");
  await showsAsText(page, row(page, "box"));
  await link(page, "box").click();
  await showsAsText(page, page.locator(".facts").last());

  await link(page, "Files").click();
  await showsAsText(page, page.getByRole("table"));
  await expect(link(page, "two\\nlines")).toBeVisible();
  await expect(link(page, "photo\\u{202e}gnp.exe")).toBeVisible();
  await link(page, markup).click();
  await expect(page.getByLabel("Contents of")).toHaveValue(`${markup}\n`);
  await showsAsText(page, page.getByRole("navigation", { name: "Path" }));

  await link(page, "Commands").click();
  await page.getByText("Exit 0").click();
  await showsAsText(page, page.getByRole("log"));

  await link(page, "Terminal").click();
  await typeLine(
    page,
    "cat ./*img*; printf '\\e]8;;http://site.test/\\a%s\\e]8;;\\a\\e]0;Retitled\\a\\n' $((110 + 1))",
  );
  await showsAsText(page, screenOf(page));
  const { x, y } = await screenOf(page).getByText("111").boundingBox();
  await page.mouse.click(x + 4, y + 4); // Were it a link, this would ask to open it.
  await expect(page).toHaveTitle("box · berth");

  await go(page, "workspaces/operator/sandbox:box");
  await showsAsText(page, page.locator(".patch summary").first());
  await showsAsText(page, page.locator(".diff"));
  await go(page, `sandboxes/operator/box/files?path=/${encodeURIComponent(markup)}`);
  await showsAsText(page, page.getByRole("alert"));
});

test("a page from a sandbox is downloaded, even when its link is opened", async (t) => {
  await run("box", "echo '<script>alert(document.domain)</script>' | tee page.html > picture.svg");
  const page = await signedIn(t, "sandboxes/operator/box/files");
  for (const name of ["page.html", "picture.svg"]) {
    const url = await link(page, `Download ${name}`).getAttribute("href");
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.evaluate((to) => location.assign(to), url),
    ]);
    assert.equal(await download.failure(), null);
    await expect(page).toHaveTitle("box · berth");
  }
});

test("the policy would stop markup that did get in", async (t) => {
  const page = await (await signedIn(t, "sandboxes")).context().browser().newPage();
  t.after(() => page.close());
  const plant = (html) => {
    try {
      document.body.innerHTML = html;
      return "planted";
    } catch (error) {
      return error.name;
    }
  };
  assert.equal(await page.evaluate(plant, "<b>bold</b>"), "planted");
  await go(page, "sandboxes");
  assert.equal(await page.evaluate(plant, "<b>bold</b>"), "TypeError");
});
