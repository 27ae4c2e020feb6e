// An embedded broker with its console open in a browser, for one test. The console itself comes from dist/.

import type { Locator, Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { manageAt } from "../../src/cli/admin-client.ts";
import { findAdmin } from "../../src/cli/find-admin.ts";
import { connect } from "../../src/client/index.ts";
import { testDirectory } from "./test-directory.ts";

export const PATIENCE = { timeout: 60_000, interval: 50 };

export async function consoleOn(page: Page, settings = {}) {
  const data = testDirectory();
  const broker = await startBroker({ data, settings: { ...settings, services: { admin: {} } } });
  onTestFinished(() => broker.stop());
  const origin = `http://127.0.0.1:${broker.ports.admin}`;
  const manage = manageAt(await findAdmin({ data }));
  /** What the page threw, what its policy blocked, and what it asked of anyone but the broker. */
  const faults: string[] = [];
  page.setDefaultTimeout(PATIENCE.timeout);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(`${origin}/`) || faults.push(request.url()));

  const logIn = async (user = broker.user, password = broker.password) => {
    await page.getByLabel("User", { exact: true }).fill(user);
    await page.getByLabel("Password").fill(password);
    await page.keyboard.press("Enter");
  };
  const open = async (path: string) => {
    await page.goto(`${origin}/console/${path}`);
    await logIn();
    await page.getByRole("navigation", { name: "Pages" }).waitFor();
  };
  const client = async (options = {}) => {
    const connection = await connect(broker.url, { onError() {}, reconnectAttempts: 0, ...options });
    onTestFinished(() => connection.close().catch(() => {}));
    return connection;
  };
  return { broker, data, origin, manage, faults, logIn, open, client, ...handsOn(page) };
}

function handsOn(page: Page) {
  const button = (name: string, within: Page | Locator = page) => within.getByRole("button", { name, exact: true });
  const link = (name: string | RegExp) => page.getByRole("link", { name, exact: true }).first();
  const dialog = () => page.getByRole("dialog").last();
  const sees = (text: string, where = page.locator("body")) =>
    expect.poll(() => where.innerText(), PATIENCE).toContain(text);
  const confirm = (verb: string) => button(verb, page.getByRole("dialog", { name: `${verb}?` })).click();
  /** Presses Tab until the element has the focus, and then the key. */
  const byKeyboard = async (target: Locator, key = "Enter") => {
    const element = await target.elementHandle();
    for (let presses = 0; !(await element!.evaluate((one) => one === document.activeElement)); presses++) {
      if (presses > 100) throw new Error(`The Tab key does not reach ${target}.`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press(key);
  };
  return { button, link, dialog, sees, confirm, byKeyboard };
}
