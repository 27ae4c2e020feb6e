// The AMQP condition for each of the broker's refusals.

import { Condition } from "../../amqp/conditions.ts";
import { ErrorInfo } from "../../amqp/extensions.ts";
import type { AmqpError } from "../../amqp/performatives.ts";
import { scalar, symbol, type Value } from "../../amqp/values.ts";
import { type ErrorCode, WaybillError } from "../../base/errors.ts";

const CONDITIONS: Partial<Record<ErrorCode, string>> = {
  ADDRESS_INVALID: Condition.invalidField,
  CLIENT_ID_IN_USE: Condition.invalidField,
  CONNECTION_LOST: Condition.connectionForced,
  DELETED: Condition.resourceDeleted,
  IN_USE: Condition.resourceLocked,
  LIMIT_EXCEEDED: Condition.resourceLimitExceeded,
  MESSAGE_INVALID: Condition.decodeError,
  MESSAGE_TOO_LARGE: Condition.messageSizeExceeded,
  NOT_ALLOWED: Condition.unauthorizedAccess,
  NOT_FOUND: Condition.notFound,
  NOT_SUPPORTED: Condition.notImplemented,
  PAUSED: Condition.preconditionFailed,
  REFUSED: Condition.preconditionFailed,
  SELECTOR_INVALID: Condition.invalidField,
  STORE_FULL: Condition.resourceLimitExceeded,
  TRANSACTION_ROLLED_BACK: Condition.transactionRollback,
  TRANSACTION_TIMEOUT: Condition.transactionTimeout,
  TRANSACTION_UNKNOWN: Condition.transactionUnknownId,
  USAGE: Condition.invalidField,
};

export function toAmqpError(error: WaybillError): AmqpError {
  const info = new Map<string, Value>().set(ErrorInfo.code, symbol(error.code));
  if (error.reason !== undefined) info.set(ErrorInfo.reason, scalar("int", error.reason));
  if (error.code === "CLIENT_ID_IN_USE") info.set("invalid-field", symbol("container-id"));
  return { condition: CONDITIONS[error.code] ?? Condition.internalError, description: error.message, info };
}

export function notSupported(feature: string, remedy: string): WaybillError {
  return new WaybillError("NOT_SUPPORTED", `This broker does not support ${feature}. ${remedy}.`);
}
