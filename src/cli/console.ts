// `waybill console`: opens the web console, logged in by a ticket that works once.

import { homedir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import type { Command } from "commander";
import { makeDirectory, writeFileAtomically } from "../base/files.ts";
import { requestAdmin } from "./admin-client.ts";
import type { CommonOptions } from "./common-options.ts";
import { addAdminOptions, findAdmin } from "./find-admin.ts";
import { answer } from "./output.ts";

export function addConsoleCommand(program: Command): void {
  const command = program
    .command("console")
    .description("open the web console, logged in")
    .option("--no-open", "only print the link");
  addAdminOptions(command).action(openConsole);
}

async function openConsole(options: CommonOptions & { readonly open: boolean }): Promise<void> {
  const admin = await findAdmin(options);
  const { ticket } = (await json(await requestAdmin(admin, "/api/session/ticket", {}))) as { ticket: string };
  const url = new URL(`/console/#${new URLSearchParams({ ticket })}`, admin.url).href;
  const opened = options.open && hasDesktop() && (await startBrowser(url).catch(() => false));
  const lead = opened ? "Opening the console. If no browser appears, use this link." : "Open this link in a browser.";
  await answer(options, { url, opened }, [`${lead} It logs in once, within a minute:`, url]);
}

function hasDesktop(): boolean {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY, WSL_DISTRO_NAME } = process.env;
  return process.platform !== "linux" || Boolean(BROWSER || DISPLAY || WAYLAND_DISPLAY || WSL_DISTRO_NAME);
}

/** By way of a private file: every user of the machine can read a command line, and could use the ticket first. */
async function startBrowser(url: string): Promise<true> {
  const directory = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "waybill");
  const file = join(directory, "console.html");
  const target = url.replace(/[&"<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  await makeDirectory(directory);
  await writeFileAtomically(file, `<!doctype html><meta http-equiv="refresh" content="0; url=${target}">\n`);
  const { default: open } = await import("open");
  const { BROWSER } = process.env;
  await open(pathToFileURL(file).href, BROWSER ? { app: { name: BROWSER } } : {});
  return true;
}
