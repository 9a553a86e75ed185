// What the console's tests share. tests/system/console runs them, with a broker of their own.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after } from "node:test";
import { promisify } from "node:util";

import { expect as impatient, chromium } from "@playwright/test";

const brokerUrl = process.env.SANDBOX_BROKER_URL ?? "";
export const operatorToken = process.env.SANDBOX_BROKER_TOKEN;
if (!/^http:\/\/127\.0\.0\.1:\d+$/.test(brokerUrl)) {
  throw new Error("SANDBOX_BROKER_URL must name a berthd on loopback; run scripts/test console");
}

const patience = 60_000;
export const expect = impatient.configure({ timeout: patience });

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: [
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
after(() => browser.close());

export async function berth(...argv) {
  return (await promisify(execFile)(process.env.BERTH, argv)).stdout;
}

/** A call that must succeed, as the operator or with `token`. */
export async function api(method, path, body, token = operatorToken) {
  const response = await fetch(brokerUrl + path, {
    method,
    headers: { Authorization: `Bearer ${token}` },
    body: body instanceof Uint8Array ? body : JSON.stringify(body),
  });
  const bytes = Buffer.from(await response.arrayBuffer());
  assert.ok(response.ok, `${method} ${path}: ${bytes}`);
  return response.headers.get("Content-Type")?.includes("json") ? JSON.parse(bytes) : bytes;
}

/** The output of a script in one of the operator's sandboxes. */
export async function run(name, command, token) {
  const result = await api("POST", `/v1/sandboxes/${name}/exec`, { command }, token);
  assert.equal(result.exitCode, 0, result.stderr);
  return result.stdout;
}

export async function startSandbox(name, fields = {}, token = operatorToken) {
  await api("POST", "/v1/sandboxes", { name, ...fields }, token);
  await api("POST", `/v1/sandboxes/${name}/start`, undefined, token);
}

export async function stateOf(name) {
  return (await api("GET", `/v1/sandboxes/${name}`)).state;
}

/** A page of a new profile. The test fails if it throws, breaks its policy or asks another host. */
export async function newPage(t, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 800 }, ...options });
  context.setDefaultTimeout(patience);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => {
    if (/Content Security Policy|Trusted/.test(message.text())) faults.push(message.text());
  });
  context.on("dialog", (dialog) => {
    if (dialog.type() !== "beforeunload") faults.push(`a script said ${dialog.message()}`);
    return dialog.accept();
  });
  context.on("request", (request) => {
    const { origin, hostname } = new URL(request.url());
    if (origin !== brokerUrl && !hostname.endsWith(".localhost")) faults.push(request.url());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return context.newPage();
}

export function go(page, place) {
  return page.goto(`${brokerUrl}/console/#/${place}`);
}

export async function signedIn(t, place, { token = operatorToken, ...options } = {}) {
  const page = await newPage(t, options);
  await go(page, place);
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("navigation", { name: "Pages", includeHidden: true })).toBeAttached();
  return page;
}

export function button(scope, name) {
  return scope.getByRole("button", { name, exact: true });
}

export function link(scope, name) {
  return scope.getByRole("link", { name, exact: true });
}

export function row(scope, text) {
  return scope.getByRole("row").filter({ hasText: text });
}

/** Presses a button of the open dialog, and waits until that has closed. */
export async function submit(page, name) {
  const dialog = await page.getByRole("dialog").elementHandle();
  await button(page.getByRole("dialog"), name).click();
  await dialog.waitForElementState("hidden");
}

export async function chooseAction(page, menu, item) {
  await button(page, menu).click();
  await page.getByRole("menuitem", { name: item }).click();
}

export function screenOf(page) {
  return page.locator(".xterm-rows");
}

export async function typeLine(page, line) {
  await expect(page.getByText("Connected", { exact: true })).toBeVisible();
  await page.getByLabel("Terminal input").focus();
  await page.keyboard.insertText(line);
  await page.keyboard.press("Enter");
}
