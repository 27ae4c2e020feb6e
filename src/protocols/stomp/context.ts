// What the parts of a STOMP connection need of it.

import type { Clock, Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { DestinationKind, Reply, Session } from "../../session/session.ts";
import { ABSENT, type HeaderList, type Word } from "../text/header-list.ts";
import { badValue } from "../text/header-values.ts";
import type { MessageIds } from "../text/message-ids.ts";
import type { FrameWriter } from "./frame-writer.ts";
import { type Command, violation } from "./syntax.ts";
import type { Waits } from "./waits.ts";

export interface StompContext {
  readonly session: Session;
  readonly clock: Clock;
  readonly writer: FrameWriter;
  readonly ids: MessageIds;
  readonly waits: Waits;
  readonly hasClientId: boolean;
  /** The client has hung up. What it sent is still read, but it is given nothing more. */
  readonly hasLeft: boolean;
  readonly isClosed: boolean;
  /** Reads no more frames until the returned function is called. */
  hold(): Task;
  /** Ends the connection with an ERROR frame. */
  fail(error: WaybillError): void;
  /** Stands for the frame that is being read, as far as receipts go. */
  markFrame(): number;
  /** As `fail`, for a frame that was read some time ago, and must get no receipt. Without its mark, none is given. */
  failEarlier(error: WaybillError, mark: number | undefined): void;
  /** A large frame has ended, or the client has read what was waiting. */
  onWritable(): void;
}

/** A reply that reads no frames until it comes, and ends the connection if it is an error. */
export function awaiting<T>(context: StompContext, onResult: (result: T) => void): Reply<T> {
  const release = context.hold();
  return (result) => {
    if (result instanceof WaybillError) context.fail(result);
    else onResult(result);
    release();
  };
}

export function requiredIndex(command: Command, headers: HeaderList, name: Word): number {
  const index = headers.find(name);
  if (index === ABSENT) throw violation(`The ${command} frame has no ${name.text} header. Add one.`);
  return index;
}

export function required(command: Command, headers: HeaderList, name: Word): string {
  return headers.value(requiredIndex(command, headers, name));
}

/** The kind of a destination, in the words of Artemis. */
export function kindAt(headers: HeaderList, index: number): DestinationKind | undefined {
  if (index === ABSENT) return undefined;
  const routing = headers.value(index).toUpperCase();
  if (routing !== "ANYCAST" && routing !== "MULTICAST") throw badValue(headers, index, "ANYCAST or MULTICAST");
  return routing === "ANYCAST" ? "queue" : "topic";
}
