// Serves the web console's files. They hold nothing of the broker, and so need no login.

import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { etag } from "hono/etag";
import { getMimeType } from "hono/utils/mime";
import { WaybillError } from "../../base/errors.ts";
import { unlessMissing } from "../../base/files.ts";
import type { AdminApp, AdminContext } from "./exchange.ts";

const BASE = "/console/";
const ASSETS = new Set(["console.js", "console.css", "icon.svg", "inter.woff2", "licences.txt"]);

/** Opening one changes nothing, so other sites may link to it. */
export function isConsolePage(path: string): boolean {
  return path === "/" || `${path}/`.startsWith(BASE);
}

export function mountConsole(app: AdminApp): void {
  app.on("GET", ["/", "/console"], (context) => context.redirect(BASE));
  app.use(`${BASE}*`, etag());
  app.get(`${BASE}assets/:name`, (context) => {
    const name = context.req.param("name");
    return ASSETS.has(name) ? send(context, name) : context.notFound();
  });
  // The page reads its own address.
  app.get(`${BASE}*`, (context) => send(context, "index.html"));
}

async function send(context: AdminContext, name: string): Promise<Response> {
  const root = dirname(createRequire(import.meta.url).resolve("waybill/package.json"));
  const content = await unlessMissing(readFile(join(root, "dist", "console", name)));
  if (content === undefined)
    throw new WaybillError("NOT_FOUND", "The console has not been built. Run `npm run build`.");
  return context.body(new Uint8Array(content), 200, {
    "Content-Type": getMimeType(name)!,
    "Cache-Control": "no-cache",
  });
}
