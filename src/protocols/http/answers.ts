// The short answers: nothing, some JSON, or an error with its cause and remedy.

import { EMPTY } from "../../base/bytes.ts";
import { type ErrorCode, WaybillError } from "../../base/errors.ts";
import type { Exchange, ResponseHeaders } from "./exchange.ts";

const UNAVAILABLE = 503;
const STATUSES: Partial<Record<ErrorCode, number>> = {
  ADDRESS_INVALID: 400,
  DELETED: 410,
  IN_USE: 409,
  LIMIT_EXCEEDED: 429,
  LOGIN_REFUSED: 401,
  MESSAGE_INVALID: 400,
  MESSAGE_TOO_LARGE: 413,
  NOT_ALLOWED: 403,
  NOT_FOUND: 404,
  NOT_SUPPORTED: 501,
  PROTOCOL_VIOLATION: 400,
  REFUSED: 409,
  SELECTOR_INVALID: 400,
  STORE_FULL: 507,
  USAGE: 400,
};

export function badRequest(message: string): WaybillError {
  return new WaybillError("USAGE", message);
}

export function answerEmpty(exchange: Exchange, headers: ResponseHeaders = []): void {
  exchange.beginAnswer(204, headers);
  exchange.write(EMPTY, true);
}

export function answerJson(exchange: Exchange, status: number, json: string, headers: ResponseHeaders = []): void {
  const body = Buffer.from(`${json}\n`);
  exchange.beginAnswer(status, ["Content-Type", "application/json", "Content-Length", `${body.length}`, ...headers]);
  exchange.write(body, true);
}

export function answerError(exchange: Exchange, error: WaybillError, status = statusOf(error)): void {
  const headers: ResponseHeaders = [];
  if (status === 401) headers.push("WWW-Authenticate", 'Basic realm="Waybill", charset="UTF-8"');
  if (status === 405) headers.push("Allow", "POST");
  answerJson(exchange, status, errorJson(error), headers);
}

export function statusOf({ code }: WaybillError): number {
  return STATUSES[code] ?? UNAVAILABLE;
}

/** The last sentence of an error's message is its remedy. */
export function errorJson({ code, message, reason }: WaybillError): string {
  // A full stop inside quotation marks belongs to the user's text.
  const sentences = message.match(/(?:"(?:[^"\\]|\\.)*"|[^.]|\.(?! ))+\.?/g) ?? [];
  const remedy = sentences.length > 1 ? sentences.pop()!.trim() : undefined;
  return JSON.stringify({ code, cause: sentences.join(""), remedy, reason });
}
