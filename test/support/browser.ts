// One headless Chromium for all the tests of a file.

import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { run } from "./tools/child.ts";
import { CHROMIUM, ensureInstalled } from "./tools/system-packages.ts";

// Chromium calls its maker at start unless it is told not to. No name but the machine's own resolves either.
const LOOPBACK_ONLY = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-quic",
  "--disable-sync",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
];

/** For scripts. Tests use `sharedBrowser`. */
export async function launchBrowser(): Promise<Browser> {
  await ensureInstalled(CHROMIUM);
  const executablePath = (await run("sh", ["-c", "command -v chromium"])).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", ...LOOPBACK_ONLY] });
}

/** Call at the top of a file. What it returns opens a page with cookies of its own, which closes with its test. */
export function sharedBrowser(): (options?: BrowserContextOptions) => Promise<Page> {
  let browser: Browser | undefined;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());
  return async (options) => {
    const page = await browser!.newPage(options);
    onTestFinished(() => page.close());
    return page;
  };
}
