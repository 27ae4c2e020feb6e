// Takes a node's calls on the registry to the database, one round at a time, and keeps its mirror up to date.
// A round is repeated until its outcome is known, even if its callers have been told that it is not.

import { type Clock, coalesce, type Task, type Timer } from "../../base/clock.ts";
import { Fifo } from "../../base/fifo.ts";
import type { Logger } from "../../base/logger.ts";
import { StoppableClock } from "../../base/stoppable-clock.ts";
import type { Reply } from "../../router/shard.ts";
import type { ClusterDatabase, FactAddress, FactWrite, StoredFact, WriteOutcome } from "./cluster-database.ts";
import { KeptSession, unavailable } from "./kept-session.ts";
import { Mirror } from "./mirror.ts";
import type { KeyRange } from "./registry.ts";

const POLL_MS = 1000;
/** After so many notices in quick succession the mirror follows them at this pace, or each write would cost every node a read. */
const BURST_OF_NOTICES = 20;
const NOTICE_PACE_MS = 250;
const PATIENCE_MS = 30_000;
const ANSWER_WITHIN_MS = 10_000;
const MOST_CALLS_IN_A_ROUND = 500;
/** A node that is away for longer than this reads the mirrored spaces whole. */
const DELETIONS_KEPT_MS = 60_000;

export interface FactExchangeOptions {
  readonly database: ClusterDatabase;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Names this run of the node. */
  readonly run: string;
}

export type Request =
  | {
      readonly kind: "write";
      readonly write: FactWrite;
      /** Hears the outcome however late it comes. */
      onOutcome(outcome: WriteOutcome, incarnation: number): void;
      /** Undefined for one that waits as long as it takes. */
      readonly reply: Reply<WriteOutcome> | undefined;
    }
  | { readonly kind: "read"; readonly address: FactAddress; readonly reply: Reply<StoredFact | undefined> }
  | { readonly kind: "list"; readonly space: string; readonly range: KeyRange; readonly reply: Reply<StoredFact[]> }
  | { readonly kind: "catch-up"; readonly reply: Reply<undefined> };

interface Call {
  readonly request: Request;
  readonly madeAt: number;
  answer: unknown;
  isOverdue: boolean;
}

export function nameOf({ space, key }: FactAddress): string {
  return `${space} ${key}`;
}

export class FactExchange {
  readonly mirror = new Mirror();
  /** What facts are tied to. */
  incarnation = 0;
  /** When the changes that the mirror last took were asked for. */
  readAt = Number.NEGATIVE_INFINITY;
  readonly #options: FactExchangeOptions;
  readonly #clock: StoppableClock;
  readonly #session: KeptSession;
  readonly #startSoon: Task;
  readonly #waiting = new Fifo<Call>();
  #round: Call[] = [];
  /** The number of the round's batch, and whether its outcome is known. */
  #batch = 1;
  #isWritten = false;
  /** As of the batch's first trip, which may be the one that took effect. */
  #batchIncarnation: number | undefined;
  #isBusy = false;
  #isBehind = true;
  /** When the notices that have been followed would have been, at that pace. */
  #pacedUntil = 0;
  #pacedFollow: Timer | undefined;
  #forgettable: { readonly revision: number; readonly at: number } | undefined;

  constructor(options: FactExchangeOptions) {
    this.#options = options;
    this.#clock = new StoppableClock(options.clock);
    this.#startSoon = coalesce(this.#clock, () => void this.#runRound());
    this.#session = new KeptSession({
      ...options,
      topic: "facts",
      answerWithinMs: ANSWER_WITHIN_MS,
      onOpened: () => this.follow(),
      onNotice: () => this.#onNotice(),
      onBroken() {},
    });
  }

  start(): void {
    this.#session.open();
    this.#clock.after(POLL_MS, this.#poll);
  }

  stop(): void {
    this.#clock.stop();
    this.#session.close();
  }

  ask(request: Request): void {
    this.#waiting.push({ request, madeAt: this.#clock.elapsed(), answer: undefined, isOverdue: false });
    this.#startSoon();
  }

  follow(): void {
    this.#isBehind = true;
    this.#startSoon();
  }

  #onNotice(): void {
    if (this.#pacedFollow !== undefined) return;
    const now = this.#clock.elapsed();
    this.#pacedUntil = Math.max(this.#pacedUntil, now) + NOTICE_PACE_MS;
    if (this.#pacedUntil - now <= BURST_OF_NOTICES * NOTICE_PACE_MS) {
      this.follow();
      return;
    }
    this.#pacedFollow = this.#clock.after(NOTICE_PACE_MS, () => {
      this.#pacedFollow = undefined;
      this.follow();
    });
  }

  async #runRound(): Promise<void> {
    if (this.#isBusy || !this.#session.isOpen) return;
    if (this.#round.length === 0) this.#round = this.#nextRound();
    this.#isBusy = true;
    // A failure has broken the session, whose reopening starts the round again.
    const isDone = await this.#exchange().catch(() => false);
    this.#isBusy = false;
    if (!isDone) return;
    const calls = this.#round;
    this.#round = [];
    this.#isWritten = false;
    for (const { request, answer, isOverdue } of calls) if (!isOverdue) request.reply?.(answer as never);
    if (this.#waiting.size > 0 || this.#isBehind) this.#startSoon();
  }

  /** Reads follow the round's writes, so a write that was asked for after a read waits for the next round. */
  #nextRound(): Call[] {
    const round: Call[] = [];
    const read = new Set<string>();
    while (this.#waiting.size > 0 && round.length < MOST_CALLS_IN_A_ROUND) {
      const { request } = this.#waiting.first!;
      if (request.kind === "write" && (read.has(nameOf(request.write)) || read.has(request.write.space))) break;
      if (request.kind === "read") read.add(nameOf(request.address));
      if (request.kind === "list") read.add(request.space);
      round.push(this.#waiting.shift()!);
    }
    return round;
  }

  async #exchange(): Promise<boolean> {
    const session = this.#session;
    if (!this.#isWritten && !(await this.#write())) return false;
    const reads = this.#callsOf("read");
    if (reads.length > 0) {
      const facts = await session.call((database) => database.read(reads.map(({ request }) => request.address)));
      for (const [i, call] of reads.entries()) call.answer = facts[i];
    }
    for (const call of this.#callsOf("list")) {
      call.answer = await session.call((database) => database.list(call.request.space, call.request.range));
    }
    if (this.#isBehind || this.#round.some(this.#needsMirror)) await this.#updateMirror();
    return true;
  }

  /** False if it must wait for the node to join again. */
  async #write(): Promise<boolean> {
    const calls = this.#callsOf("write");
    if (calls.length === 0) return true;
    const { incarnation } = this;
    const writes = calls.map(({ request }) => request.write);
    const batch = { writer: this.#options.run, number: this.#batch, incarnation, writes };
    const tiedTo = this.#batchIncarnation ?? incarnation;
    this.#batchIncarnation = tiedTo;
    const outcomes = await this.#session.call((database) => database.write(batch));
    this.#batchIncarnation = undefined;
    if (outcomes === undefined) return false;
    this.#batch++;
    this.#isWritten = true;
    for (const [i, call] of calls.entries()) {
      call.answer = outcomes[i];
      call.request.onOutcome(outcomes[i]!, tiedTo);
    }
    return true;
  }

  async #updateMirror(): Promise<void> {
    const { mirror } = this;
    const askedAt = this.#clock.elapsed();
    this.#isBehind = false;
    const changes = await this.#session.call((database) => database.changesSince(mirror.revision));
    if (changes.revision < (mirror.revision ?? 0)) {
      this.#options.logger.error(
        { event: "database.rewound", revision: changes.revision, seen: mirror.revision },
        "The database has gone back in time, as after a failover to a standby that lagged. What it lost is lost.",
      );
    }
    // Apart from this promise, which would swallow what a watcher throws.
    await new Promise<void>((resolve) =>
      this.#clock.defer(() => {
        this.readAt = askedAt;
        mirror.apply(changes);
        resolve();
      }),
    );
  }

  readonly #needsMirror = ({ request }: Call): boolean => {
    if (request.kind === "catch-up") return true;
    const { space } = request.kind === "write" ? request.write : request.kind === "read" ? request.address : request;
    return this.mirror.has(space);
  };

  #callsOf<Kind extends Request["kind"]>(kind: Kind) {
    type Of = Call & { readonly request: Extract<Request, { kind: Kind }> };
    return this.#round.filter((call): call is Of => call.request.kind === kind);
  }

  readonly #poll = (): void => {
    this.#clock.after(POLL_MS, this.#poll);
    this.follow();
    this.#forgetOldDeletions();
    this.#endOverdueCalls();
  };

  #endOverdueCalls(): void {
    const madeBefore = this.#clock.elapsed() - PATIENCE_MS;
    const isDue = ({ madeAt, request, isOverdue }: Call) => madeAt < madeBefore && request.reply && !isOverdue;
    const due = [...this.#round, ...this.#waiting.toArray()].filter(isDue);
    if (due.length === 0) return;
    this.#waiting.keepOnly((call) => !isDue(call));
    const error = unavailable(`The database has not answered for ${PATIENCE_MS / 1000} s`, this.#session.lastFailure);
    for (const call of due) {
      call.isOverdue = true;
      call.request.reply!(error);
    }
  }

  #forgetOldDeletions(): void {
    const earlier = this.#forgettable;
    const now = this.#clock.elapsed();
    if (earlier !== undefined && now - earlier.at < DELETIONS_KEPT_MS) return;
    this.#forgettable = { revision: this.mirror.revision ?? 0, at: now };
    if (earlier !== undefined) this.#session.call((database) => database.forget(earlier.revision)).catch(() => {});
  }
}
