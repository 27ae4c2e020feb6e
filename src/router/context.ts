// What the parts of one router share.

import type { Clock, Task } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import type { Row } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Chores } from "./chores.ts";

export type DiscardReason =
  | "expired"
  | "no-subscriber"
  | "subscriber-left"
  | "rejected-dead-message"
  | "dead-message-not-kept"
  | "duplicate"
  | "purged"
  | "destination-deleted";

export interface RouterContext {
  readonly brokerName: string;
  readonly store: Store;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly chores: Chores;
  /** Every message in every queue, with those that are not committed yet. */
  readonly totals: { messages: number; bytes: number };
  /** The queues that hold messages which can expire. Each is swept about once a second, until it leaves. */
  readonly expiring: Set<{ sweep(): void }>;
  readonly deadMessages: { readonly truncateBody: boolean; readonly log: boolean };
  /** Tells the producers that are waiting for room to look again. */
  readonly relieve: Task;
  addDeadMessage(row: Row): void;
  countDiscards(reason: DiscardReason, count: number): void;
}
