// What the parts of one router share.

import type { Clock } from "../base/clock.ts";
import type { Edits } from "../message/edit.ts";
import type { Row } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Table } from "../store/table.ts";

export type DiscardReason = "expired" | "no-subscriber" | "subscriber-left" | "rejected-dead-message";

/** A queue, as the parts that it calls on see it. */
export interface MessageHome {
  readonly table: Table;
  /** The address that its consumers use. */
  readonly address: string;
}

export interface RouterContext {
  readonly store: Store;
  readonly clock: Clock;
  readonly maxAttempts: number;
  countDiscards(reason: DiscardReason, count: number): void;
  /** Moves a held message to the dead message queue. */
  deadLetter(home: MessageHome, row: Row, comment: string, exception?: string): void;
  /** Calls back with a row that points at an edited copy of a held message, unless the message is gone by then. */
  rewrite(table: Table, sequence: number, edits: Edits, done: (row: Row | undefined) => void): void;
}
