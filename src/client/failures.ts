// Turns what a broker says into the errors that a program sees.

import { Condition } from "../amqp/conditions.ts";
import { ErrorInfo } from "../amqp/extensions.ts";
import type { AmqpError } from "../amqp/performatives.ts";
import { numberOf, textOf } from "../amqp/values.ts";
import { type ErrorCode, WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";

/** For brokers that send no code of ours. */
const CODES = new Map<string, ErrorCode>([
  [Condition.notFound, "NOT_FOUND"],
  [Condition.unauthorizedAccess, "NOT_ALLOWED"],
  [Condition.decodeError, "MESSAGE_INVALID"],
  [Condition.resourceLimitExceeded, "LIMIT_EXCEEDED"],
  [Condition.notImplemented, "NOT_SUPPORTED"],
  [Condition.resourceLocked, "IN_USE"],
  [Condition.resourceDeleted, "DELETED"],
  [Condition.messageSizeExceeded, "MESSAGE_TOO_LARGE"],
  [Condition.transactionUnknownId, "TRANSACTION_UNKNOWN"],
  [Condition.transactionTimeout, "TRANSACTION_TIMEOUT"],
  [Condition.transactionRollback, "TRANSACTION_ROLLED_BACK"],
]);

export function refusal(error: AmqpError | undefined): WaybillError {
  if (error === undefined) return new WaybillError("REFUSED", "The broker refused, and gave no reason. See its log.");
  const { condition, description, info } = error;
  const isClientId = textOf(info?.get("invalid-field")) === "container-id";
  const code = textOf(info?.get(ErrorInfo.code)) ?? (isClientId ? "CLIENT_ID_IN_USE" : CODES.get(condition));
  const reason = numberOf(info?.get(ErrorInfo.reason));
  return new WaybillError((code ?? "REFUSED") as ErrorCode, printable(description ?? condition), { reason });
}

export function closed(what: string): WaybillError {
  return new WaybillError("CLOSED", `The ${what} has been closed. Open a new one.`);
}

export function aborted(signal: AbortSignal, consequence = ""): WaybillError {
  return new WaybillError("ABORTED", `The signal aborted the call.${consequence}`, { cause: signal.reason });
}

export function unanswered(timeoutMs: number): WaybillError {
  return new WaybillError("TIMEOUT", `The broker did not answer within ${timeoutMs} ms. Check it and the network.`);
}

export function unsupported(feature: string): WaybillError {
  return new WaybillError("NOT_SUPPORTED", `This broker does not offer ${feature}. Use one that does, or do without.`);
}
