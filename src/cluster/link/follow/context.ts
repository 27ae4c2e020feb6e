// What the parts of one following client share.

import type { Clock } from "../../../base/clock.ts";
import type { WaybillError } from "../../../base/errors.ts";
import type { SlidingMap } from "../../../base/sliding-map.ts";
import type { ProducerListener, Reply, Routing } from "../../../router/shard.ts";
import type { ShardTenure, TenureClient } from "../tenure.ts";
import type { Course } from "./course.ts";
import type { Retention, Slab } from "./retention.ts";

/** Passes on only the answers of the tenure that it was made in. */
export type Guard = <Answer>(reply: Reply<Answer>) => Reply<Answer>;

/** A send that the shard has been given, and has not answered. */
export interface Sent<Producer> {
  readonly producer: Producer;
  readonly token: number;
  /** In its series. 0 in a transaction, whose commit is what counts. */
  readonly number: number;
  readonly routing: Routing | undefined;
  /** Holds its copy, unless it came in pieces or is in a transaction. */
  slab: Slab | undefined;
  start: number;
  end: number;
}

export interface FollowingContext {
  readonly shardName: string;
  readonly clock: Clock;
  readonly course: Course;
  readonly retention: Retention;
  /** Both are set whenever a request has its turn. */
  readonly tenure: ShardTenure | undefined;
  readonly inner: TenureClient | undefined;
  /** Whether its consumers take messages. */
  readonly isTaking: boolean;
  /** It has been dropped, so what has not been sent yet is not to be. */
  readonly isOver: boolean;
  /** By ticket, which is the token that the shard is given. */
  readonly unanswered: SlidingMap<Sent<object>>;
  nextTicket: number;
  /** Those that wait their turn. */
  waitingSends: number;
  waitingSettlements: number;
  /** What has become of the settlements since the last flush. */
  settlements: "none" | "passed" | "lost";
  /** Producers that were given no credit because the shard is away. */
  readonly starved: Set<ProducerListener>;
  /** A large message has ended, or the last answer has come, so that it may be time to leave. */
  onLull(): void;
  /** Ends the connection, once the next owner has said what became of the unanswered sends. */
  doom(cause: string): void;
  rolledBack(): WaybillError;
}
