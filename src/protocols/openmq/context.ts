// What the parts of a logged-in Open MQ connection need of it.

import type { Clock, Task } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import type { Reply } from "../../session/session.ts";
import type { ServiceCounts } from "../counts.ts";
import type { PacketOutput } from "./output.ts";
import type { Seat } from "./seat.ts";

export interface OpenMqContext {
  readonly seat: Seat;
  readonly clock: Clock;
  readonly output: PacketOutput;
  readonly counts: ServiceCounts;
  readonly isClosed: boolean;
  /** It has taken the place of an earlier connection. */
  readonly isReconnected: boolean;
  /** Unlike those of any other connection, so that none from before a reconnect can be mistaken for it. */
  nextId(): number;
  /** Reads no more packets until the returned function is called. */
  hold(): Task;
  /** Ends the connection. */
  fail(error: WaybillError): void;
  /** Logs a refusal, whose reason the client often does not show. */
  warn(error: WaybillError): void;
}

/** A reply that reads no packets until it comes, so that requests take effect in their order. */
export function awaiting<T>(context: Pick<OpenMqContext, "hold">, onResult: Reply<T>): Reply<T> {
  const release = context.hold();
  return (result) => {
    onResult(result);
    release();
  };
}
