// The AMQP condition for each of the broker's refusals.

import { Condition } from "../../amqp/conditions.ts";
import type { AmqpError } from "../../amqp/performatives.ts";
import { type ErrorCode, WaybillError } from "../../base/errors.ts";

const CONDITIONS: Partial<Record<ErrorCode, string>> = {
  ADDRESS_INVALID: Condition.invalidField,
  LIMIT_EXCEEDED: Condition.resourceLimitExceeded,
  MESSAGE_INVALID: Condition.decodeError,
  MESSAGE_TOO_LARGE: Condition.messageSizeExceeded,
  NOT_ALLOWED: Condition.unauthorizedAccess,
  NOT_FOUND: Condition.notFound,
  NOT_SUPPORTED: Condition.notImplemented,
  STORE_FULL: Condition.resourceLimitExceeded,
};

export function toAmqpError(error: WaybillError): AmqpError {
  return { condition: CONDITIONS[error.code] ?? Condition.internalError, description: error.message };
}

export function notSupported(feature: string, remedy: string): WaybillError {
  return new WaybillError("NOT_SUPPORTED", `This broker does not support ${feature}. ${remedy}.`);
}
