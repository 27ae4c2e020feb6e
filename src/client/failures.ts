// What a program is told when its link or connection ends.

import { Condition } from "../amqp/conditions.ts";
import type { AmqpError } from "../amqp/performatives.ts";
import { WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";

export function reasonOf(error: AmqpError): string {
  return printable(error.description ?? error.condition);
}

export function refusal(error: AmqpError | undefined): WaybillError {
  return new WaybillError("REFUSED", error === undefined ? "The broker refused, and gave no reason." : reasonOf(error));
}

export function connectionFailure(place: string, error: AmqpError | undefined, cause: Error | undefined): WaybillError {
  if (error?.condition === Condition.unauthorizedAccess) return new WaybillError("LOGIN_REFUSED", reasonOf(error));
  const reason =
    error === undefined
      ? `${printable(cause?.message ?? "it was closed")}. Check that a broker runs there.`
      : reasonOf(error);
  return new WaybillError("CONNECTION_FAILED", `The connection to ${place} failed: ${reason}`, { cause });
}
