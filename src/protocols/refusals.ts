// The refusals that several protocols give alike.

import { WaybillError } from "../base/errors.ts";

/** For each kind of thing that one STOMP or Open MQ connection keeps, such as consumers or transactions. */
const MOST_OF_EACH = 10_000;

export function limitCount(count: number, things: string): void {
  if (count < MOST_OF_EACH) return;
  const message = `The connection has ${count} ${things}. End some, or use another connection.`;
  throw new WaybillError("LIMIT_EXCEEDED", message);
}

export function brokerStopping(): WaybillError {
  return new WaybillError("CLOSED", "The broker is stopping. Connect again later.");
}
