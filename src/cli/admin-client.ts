// Requests to a broker's admin service. Node's `fetch` is not used, since loading it takes longer than a whole command.

import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { messageOf, WaybillError } from "../base/errors.ts";
import { isLoopback } from "../base/host-and-port.ts";
import { printable } from "../base/text.ts";
import type { Manage } from "../management/table/index.ts";
import { BROKER_HEADER, pathOf } from "../management/table/path.ts";
import { type AdminAddress, REVEAL } from "./find-admin.ts";

const CONNECT_MS = 10_000;

/** Resolves to the answer, not yet read, if it is a success. With a body the request is a POST. */
export async function requestAdmin(admin: AdminAddress, path: string, body?: unknown): Promise<IncomingMessage> {
  const { url, authorization, ca, broker } = admin;
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  const method = body === undefined ? "GET" : "POST";
  const headers = {
    "content-type": "application/json",
    ...(authorization && { authorization }),
    ...(broker && { [BROKER_HEADER]: broker }),
  };
  let isConnected = false;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const sent = request(new URL(path, url), { method, headers, ca, agent: false }, resolve).on("error", reject);
    // Only connecting is timed, since a purge or a move takes as long as it has work.
    const timer = setTimeout(() => sent.destroy(new Error(`no answer in ${CONNECT_MS / 1000} s`)), CONNECT_MS).unref();
    sent.on("socket", (socket) =>
      socket.once(url.protocol === "https:" ? "secureConnect" : "connect", () => {
        isConnected = true;
        clearTimeout(timer);
        const isPrivate = url.protocol === "https:" || isLoopback(socket.remoteAddress ?? "");
        if (isPrivate || !authorization || admin.mayRevealPassword)
          sent.end(body === undefined ? undefined : JSON.stringify(body));
        else sent.destroy(inTheClear(url));
      }),
    );
  }).catch((cause) => {
    throw cause instanceof WaybillError ? cause : isConnected ? lost(url, cause) : unreachable(url, cause);
  });
  if (response.statusCode === 200) return response;
  const { code, message } = ((await readJson(url, response)) as { error?: Partial<WaybillError> }).error ?? {};
  throw code && message ? new WaybillError(code, message) : notAdmin(url);
}

export function manageAt(admin: AdminAddress): Manage {
  return async (name, input) => readJson(admin.url, await requestAdmin(admin, pathOf(name), input)) as Promise<never>;
}

async function readJson(url: URL, response: IncomingMessage): Promise<object> {
  const body = await text(response).catch((cause) => {
    throw lost(url, cause);
  });
  try {
    return Object(JSON.parse(body));
  } catch {
    throw notAdmin(url);
  }
}

function inTheClear({ origin }: URL): WaybillError {
  const remedy = `Use https, or end the admin service's URL with ${REVEAL}.`;
  return new WaybillError(
    "NOT_ALLOWED",
    `The password was not sent to ${origin}, as anyone between could read it. ${remedy}`,
  );
}

function unreachable({ origin }: URL, cause: unknown): WaybillError {
  const problem = `Cannot reach ${origin}: ${printable(messageOf(cause))}.`;
  return new WaybillError("CONNECTION_FAILED", `${problem} Check the address, and for https WAYBILL_CA.`, { cause });
}

function lost({ origin }: URL, cause: unknown): WaybillError {
  const problem = `${origin} gave no proper answer: ${printable(messageOf(cause))}.`;
  const remedy = "Check that it is the admin service; `waybill audit list` shows whether a change was made.";
  return new WaybillError("CONNECTION_LOST", `${problem} ${remedy}`, { cause });
}

function notAdmin({ origin }: URL): WaybillError {
  return new WaybillError("CONNECTION_FAILED", `${origin} is not a broker's admin service. Check the port.`);
}
