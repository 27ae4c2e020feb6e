// What the admin service's routes know of a request, and how they read its body and answer an error.

import type { Writable } from "node:stream";
import type { Context, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { type ErrorCode, WaybillError } from "../../base/errors.ts";
import { statusOf } from "../../protocols/http/answers.ts";
import type { Identity, Peer } from "../../security/authenticator.ts";

export interface AdminEnvironment {
  Bindings: { readonly peer: Peer; readonly outgoing: Writable };
  /** Set behind the login. */
  Variables: { user: Identity };
}

export type AdminApp = Hono<AdminEnvironment>;
export type AdminContext = Context<AdminEnvironment>;

const STATUSES: Partial<Record<ErrorCode, number>> = {
  CONFIRMATION_NEEDED: 428,
  LIMIT_EXCEEDED: 409,
  OBJECT_INVALID: 400,
  OBJECT_READ_ONLY: 409,
  PAUSED: 409,
  SETTING_INVALID: 400,
  USER_INVALID: 400,
};

/** An empty body is an empty object. */
export async function jsonOf({ req }: AdminContext): Promise<unknown> {
  const text = await req.text();
  try {
    return text.trim() === "" ? {} : JSON.parse(text);
  } catch {
    // The parser's own message may quote a password.
    throw new WaybillError("USAGE", "The request's body is not JSON. Send one JSON object.");
  }
}

export function answerError(context: AdminContext, error: WaybillError): Response {
  const { code, message } = error;
  const status = (STATUSES[code] ?? statusOf(error)) as ContentfulStatusCode;
  // A page's own request must not bring up the browser's password box.
  const mayAsk = (context.req.header("sec-fetch-dest") ?? "document") === "document";
  if (status === 401) context.header("WWW-Authenticate", mayAsk ? 'Basic realm="Waybill", charset="UTF-8"' : "Bearer");
  return context.json({ error: { code, message } }, status);
}
