// What make.ts and the tests agree on. The files beside this one are of format version 1.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import rhea from "rhea";
import { connectRhea } from "../../support/rhea-connection.ts";

export const CENTURY_MS = 36_500 * 86_400_000;
export const ANA = { user: "ana", password: "a password for the fixture" };
export const LARGE = "A large message is stored in pieces. ".repeat(8000);
/** Nothing can listen on port 0. */
export const NOWHERE = "amqp://127.0.0.1:0/nowhere";
/** Ids are remembered for as long as anyone may open the fixture. */
export const SETTINGS = { name: "fixture", duplicates: { window: "36500d" } };

export function pathOf(name: "directory" | "backup" | "cluster-backup" | "postgres.sql"): string {
  return join(import.meta.dirname, `${name}.gz`);
}

export function readFixture(name: "backup" | "cluster-backup" | "postgres.sql"): Buffer {
  return gunzipSync(readFileSync(pathOf(name)));
}

/** A numbered link of Ana's, as a client or as another broker's forwarder makes it. */
export async function numberedLink(port: number, kind: "client" | "forwarder", next: number) {
  const connection = await connectRhea({ ports: { amqp: port }, ...ANA });
  const properties = {
    "waybill:sender": kind,
    "waybill:next": rhea.types.wrap_ulong(next),
    ...(kind === "forwarder" && { "waybill:forwarding": rhea.types.wrap_symbol("wait") }),
  };
  const sender = connection.open_sender({ target: "numbered", properties });
  await once(sender, "sendable");
  return sender;
}
