// What the inquiries into a queue are given, and what they find.

import type { Consumer } from "../../router/consumer.ts";
import type { Destination } from "../../router/destination.ts";
import type { MessageState } from "../../router/operator/scan.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import { commandLineOf } from "../table/command-line.ts";
import type { InputOf, OperationName, OutputOf } from "../table/index.ts";

export type Finding = OutputOf<"why">["findings"][number];
export type Mend = Finding["mends"][number];

/** How many findings of one kind are given. */
export const MOST_ALIKE = 3;
/** Work that has been under way for less than this is taken to be going on normally. */
export const STALE_MS = 5000;

/** Of the messages at the front of the queue. */
export interface Census {
  readonly counts: Readonly<Record<MessageState, number>>;
  readonly firsts: Readonly<Partial<Record<MessageState, number>>>;
  readonly soonestDueAt: number;
  readonly isComplete: boolean;
}

export interface Patient {
  readonly router: Router;
  readonly destination: Destination;
  readonly queue: Queue;
  /** How commands name the queue. */
  readonly place: string;
  readonly census: Census;
  /** Without browsers. */
  readonly consumers: readonly Consumer[];
  /** Whether a consumer has been given or has settled a message just now. */
  readonly isMoving: boolean;
  readonly now: number;
}

export function mend<Name extends OperationName>(label: string, operation: Name, input: InputOf<Name>): Mend {
  return { label, command: commandLineOf(operation, input), operation, input };
}

export function areMoving(consumers: readonly Consumer[], now: number): boolean {
  return consumers.some(
    ({ lastDeliveryAt = 0, lastSettledAt }) => now - Math.max(lastDeliveryAt, lastSettledAt) < STALE_MS,
  );
}

export function atLeast({ isComplete }: Census): string {
  return isComplete ? "" : "at least ";
}
