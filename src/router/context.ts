// What the parts of one router share.

import type { Clock, Task } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import type { TurnClock } from "../base/turn-clock.ts";
import type { ReportKind } from "../message/mq/constants.ts";
import type { Row } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Table } from "../store/table.ts";
import type { Chores } from "./chores.ts";
import type { DispatchRound } from "./dispatch-round.ts";
import type { Ledger } from "./ledger.ts";
import type { Quotas } from "./quotas.ts";
import type { History } from "./trace/history.ts";
import type { Traffic } from "./traffic.ts";

export const DISCARD_REASONS = [
  "expired",
  "no-subscriber",
  "subscriber-left",
  "rejected-dead-message",
  "dead-message-not-kept",
  "undeliverable-report",
  "duplicate",
  "lost-in-transit",
  "purged",
  "deleted",
  "destination-deleted",
] as const;
export type DiscardReason = (typeof DISCARD_REASONS)[number];

export interface ReportDesk {
  /** Does nothing unless the message asks for this kind of report. It must still be in its table. */
  raise(message: Row, kind: ReportKind, feedback: number, comment?: string): void;
  /** Tells the log, once, of each report option that has no effect. */
  checkOptions(options: number): void;
  /** Raises one report of delivery for all the segments of a message, if that is all that each of them asks for. */
  raiseForWhole(table: Table, sequences: readonly number[]): boolean;
}

export interface RouterContext {
  readonly brokerName: string;
  /** In a cluster, the node that it runs on. */
  readonly node: string | undefined;
  /** In a cluster, its name. */
  readonly shard: string | undefined;
  readonly store: Store;
  readonly clock: Clock;
  readonly turnClock: TurnClock;
  readonly history: History;
  readonly traffic: Traffic;
  readonly logger: Logger;
  readonly chores: Chores;
  readonly round: DispatchRound;
  readonly ages: { forget(table: Table): void };
  readonly handovers: { erase(table: Table): void };
  readonly reports: ReportDesk;
  readonly groupProgress: Ledger;
  readonly limits: {
    readonly maxMessageSize: number;
    readonly maxMessages?: number | undefined;
    readonly maxSize?: number | undefined;
  };
  readonly quotas: Quotas;
  /** Every message in every queue, with those that are not committed yet. */
  readonly totals: { messages: number; bytes: number };
  /** The queues that hold messages which can expire or be orphaned. Each is swept about once a second, until it leaves. */
  readonly expiring: Set<{ sweep(): void }>;
  readonly deadMessages: { readonly truncateBody: boolean; readonly log: boolean };
  /** Tells the producers that are waiting for room to look again. */
  readonly relieve: Task;
  /** Text that nobody can guess, different each time. */
  uniqueName(): string;
  /** To the dead message queue, unless another is named. */
  addDeadMessage(row: Row, queue?: string): void;
  countDiscards(reason: DiscardReason, count: number): void;
}
