// Opens the link that it is given. Then for each line of input: `load` loads the list anew, `filter`
// narrows it to one row, and `clear` undoes that.
import { createInterface } from "node:readline";

import { chromium } from "@playwright/test";

const [executablePath, link = ""] = process.argv.slice(2);
const args = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const browser = await chromium.launch({ executablePath, args });
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });

/** Resolves on the frame after the one that has it. @param {string} condition */
async function drawn(condition) {
  await page.evaluate(`(async () => {
    const rows = () => [...document.querySelectorAll("tbody a")].map((link) => link.text);
    while (!(${condition})) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
  })()`);
}

await page.goto(link);
await page.getByRole("table").waitFor();
for await (const line of createInterface({ input: process.stdin })) {
  if (line === "load") {
    await page.reload({ waitUntil: "commit" });
    await drawn("rows().length > 1");
  } else if (line === "filter") {
    await page.keyboard.insertText("-7-");
    await drawn("rows().length === 1");
  } else {
    await page.getByRole("searchbox").fill("");
    await drawn("rows().length > 1");
  }
  console.log("done");
}
await browser.close();
