// One connection's client of a shard, wherever that is. It takes what it has open from one owner to the next.
// Invariant: the connection is ended rather than told an outcome that is not known.

import type { Clock, Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import { SlidingMap } from "../../../base/sliding-map.ts";
import { quote } from "../../../base/text.ts";
import {
  type Address,
  type ClientDetails,
  type ConsumerRequest,
  type ConsumerSink,
  type DestinationKind,
  InDoubt,
  type Lifetime,
  type ProducerListener,
  type ProducerRequest,
  type Reply,
  type SeriesRequest,
  type ShardClient,
  type ShardConsumer,
  type ShardProducer,
  type ShardSeries,
  type ShardTransaction,
  type SubscriptionDetails,
  type SubscriptionName,
  type Temporary,
  type User,
} from "../../../router/shard.ts";
import { allOf } from "../../front/calls.ts";
import type { ShardTenure, TenureClient } from "../tenure.ts";
import { FollowingConsumer } from "./consumer.ts";
import type { FollowingContext, Guard, Sent } from "./context.ts";
import { Course, endingAgain } from "./course.ts";
import { FollowingProducer } from "./producer.ts";
import type { Retention } from "./retention.ts";
import { FollowingSeries } from "./series.ts";
import { FollowingTemporary } from "./temporary.ts";
import { FollowingTransaction, type TransactionHost } from "./transaction.ts";

export interface ClientHost {
  readonly name: string;
  readonly clock: Clock;
  readonly retention: Retention;
  readonly clients: Set<FollowingClient>;
  uniqueName(): string;
  flush(done: Task): void;
  /** Why the shard cannot be reached, for those who have waited long enough. */
  absence(): WaybillError;
}

/** In a planned move it is "pausing" until a lull, and "settling" until the owner has answered everything. */
type Stage = "away" | "resuming" | "present" | "pausing" | "settling" | "paused" | "leaving";

export class FollowingClient implements ShardClient, TransactionHost {
  readonly shardName: string;
  readonly user: User;
  readonly clock: Clock;
  readonly course: Course;
  readonly retention: Retention;
  readonly unanswered = new SlidingMap<Sent<object>>();
  readonly transactions = new Set<FollowingTransaction>();
  readonly starved = new Set<ProducerListener>();
  tenure: ShardTenure | undefined;
  inner: TenureClient | undefined;
  isTaking = false;
  isOver = false;
  nextTicket = 0;
  waitingSends = 0;
  waitingSettlements = 0;
  settlements: FollowingContext["settlements"] = "none";
  readonly #host: ClientHost;
  readonly #details: ClientDetails;
  /** Marks its series, and names its own. */
  readonly #holder: string;
  readonly #series = new Set<FollowingSeries>();
  readonly #temporaries = new Set<FollowingTemporary>();
  readonly #producers = new Set<FollowingProducer>();
  readonly #consumers = new Set<FollowingConsumer>();
  #ownSeries: FollowingSeries | undefined;
  #stage: Stage = "away";
  /** The flushes on their way that would confirm settlements. */
  #confirming = 0;
  #doom: string | undefined;
  #onPaused: Task | undefined;
  #onLeft: Task | undefined;
  /** Lets requests go on, once its own series is open. */
  #afterOwnSeries: Task | undefined;
  /** The sum of its sends and requests, at the last flush. */
  #flushedAt = 0;
  /** Once it is closed, it stays for the answers that its connection may be waiting for. */
  #life: "open" | "closed" | "ending" | "ended" = "open";

  constructor(host: ClientHost, details: ClientDetails) {
    this.shardName = host.name;
    this.user = details.user;
    this.clock = host.clock;
    this.retention = host.retention;
    this.#host = host;
    this.#details = details;
    this.#holder = host.uniqueName();
    this.course = new Course(
      host.clock,
      () => this.#onOpened(),
      () => this.#giveUp(),
    );
    this.course.onAnswered = () => this.onLull();
  }

  get #sends(): number {
    return this.unanswered.size + this.waitingSends;
  }

  openSeries(request: SeriesRequest, reply: Reply<ShardSeries | undefined>): void {
    new FollowingSeries(this, this.#series, { ...request, holder: this.#holder }).open(
      reply,
      () => this.#life !== "open",
    );
  }

  ownSeries(): FollowingSeries {
    if (this.#ownSeries !== undefined) return this.#ownSeries;
    const name = this.#holder;
    const series = new FollowingSeries(this, this.#series, {
      name,
      holder: name,
      next: 1,
      resumes: false,
      onReplaced() {},
    });
    let isAnswered = false;
    this.#ownSeries = series;
    series.open((opened) => {
      isAnswered = true;
      if (opened instanceof WaybillError) this.#ownSeries = undefined;
      this.#stopWaitingForOwnSeries();
    });
    this.course.inTurn(() => {
      if (isAnswered || this.isOver) return;
      this.course.close();
      this.#afterOwnSeries = () => this.course.open();
    });
    return series;
  }

  openProducer(request: ProducerRequest, listener: ProducerListener, reply: Reply<ShardProducer>): void {
    const series = (request.series as FollowingSeries | undefined) ?? this.ownSeries();
    new FollowingProducer(this, this.#producers, request, series, listener).open(reply);
  }

  openConsumer(request: ConsumerRequest, sink: ConsumerSink, reply: Reply<ShardConsumer>): void {
    new FollowingConsumer(this, this.#consumers, request, sink).open(reply);
  }

  createTemporary(kind: DestinationKind, lifetime: Lifetime, reply: Reply<Temporary>): void {
    new FollowingTemporary(this, this.#temporaries, kind, lifetime).open(reply);
  }

  checkBars(address: Address, reply: Reply<undefined>): void {
    this.course.call({ ask: (answer) => this.inner!.checkBars(address, answer) }, reply);
  }

  findSubscription(name: SubscriptionName, reply: Reply<SubscriptionDetails>): void {
    this.course.call({ ask: (answer) => this.inner!.findSubscription(name, answer) }, reply);
  }

  unsubscribe(name: SubscriptionName, reply: Reply<undefined>): void {
    this.course.call(
      endingAgain((answer) => this.inner!.unsubscribe(name, answer)),
      reply,
    );
  }

  begin(): ShardTransaction {
    return new FollowingTransaction(this);
  }

  flush(done: Task): void {
    if (this.isOver) return;
    const isIdle = this.#sends + this.waitingSettlements === 0 && !this.course.hasCalls && this.settlements === "none";
    const isUnchanged = this.#flushedAt === this.nextTicket + this.course.requests;
    if (isIdle && (isUnchanged || this.#stage === "away")) {
      done();
      return;
    }
    if (this.#life === "ended") {
      this.#host.flush(done);
      return;
    }
    const ask = (answer: Reply<undefined>): void => {
      const { settlements } = this;
      if (settlements === "lost") {
        this.#drop(this.#unconfirmed());
        return;
      }
      const confirms = settlements === "passed" ? 1 : 0;
      this.settlements = "none";
      this.#confirming += confirms;
      this.inner!.flush(
        this.#guard()(() => {
          this.#confirming -= confirms;
          answer(undefined);
        }) as Task,
      );
    };
    this.course.call<undefined>({ ask, isBinding: true }, () => done());
    this.#flushedAt = this.nextTicket + this.course.requests;
  }

  close(): void {
    this.#life = "closed";
    this.isTaking = false;
    // A flush may follow in this turn.
    this.clock.defer(() => {
      this.course.inTurn(() => {
        if (this.#life === "closed") this.#life = "ending";
        this.onLull();
      });
      if (this.#stage === "away" || this.#stage === "resuming") this.#letGoWhileAway();
    });
  }

  doom(cause: string): void {
    this.#doom ??= cause;
    this.course.noteWaiting();
  }

  dropSends(cause: string): void {
    if (this.#sends > 0) this.#drop(cause);
  }

  rolledBack(): WaybillError {
    const message = `The transaction was rolled back, as the shard ${quote(this.shardName)} moved. Do its work again.`;
    return new WaybillError("TRANSACTION_ROLLED_BACK", message);
  }

  /** Opens at the new owner all that it had open, and then lets what has waited go. */
  resume(tenure: ShardTenure): void {
    this.tenure = tenure;
    this.inner = tenure.admit({
      ...this.#details,
      onReplaced: (error) => (error instanceof InDoubt ? this.#drop(error) : this.#details.onReplaced(error)),
    });
    this.#stage = "resuming";
    const guard = this.#guard();
    const reopen = (parts: Iterable<{ reopen(guard: Guard, done: Task): void }>, then: Task): void =>
      allOf([...parts], (part, done) => part.reopen(guard, done), then);
    reopen(this.#series, () => {
      this.#forEachUnanswered((producer, ticket, sent) => producer.judge(ticket, sent));
      if (this.#doom !== undefined) this.#drop(this.#doom);
      reopen([...this.#temporaries, ...this.#consumers, ...this.#producers], () =>
        reopen(this.transactions, () => this.#goOn()),
      );
    });
  }

  pause(done: Task): void {
    this.#onPaused = done;
    if (this.#stage === "present") this.#stage = "pausing";
    if (this.#stage === "away") this.#endSteps();
    else this.onLull();
  }

  /** One that has not paused by now will lose the shard as in a crash. */
  leave(done: Task): void {
    this.#onLeft = done;
    if (this.#stage !== "paused") {
      this.#endSteps();
      return;
    }
    const guard = this.#guard();
    const handOver = (): void => {
      for (const transaction of this.transactions) if (transaction.isLost) transaction.lose(true);
      allOf(
        [...this.transactions, ...this.#consumers],
        (part, held) => part.putOnHold(guard, held),
        () => this.inner!.flush(guard(() => this.onLost()) as Task),
      );
    };
    this.#stage = "leaving";
    // Not from within a delivery or an answer.
    this.clock.defer(guard(handOver) as Task);
  }

  /** The move waits no longer for large messages. */
  hurry(): void {
    if (this.#stage === "pausing") this.#stopAsking();
  }

  onLull(): void {
    if (this.#life === "ending" && this.unanswered.size === 0 && !this.course.hasCalls) {
      this.#end();
    } else if (this.#stage === "pausing") {
      const isMidMessage = [...this.#producers, ...this.#consumers].some((part) => part.isMidMessage);
      if (!isMidMessage) this.#stopAsking();
    } else if (this.#stage === "settling" && this.unanswered.size === 0 && !this.course.awaitsAnswers) {
      this.#stage = "paused";
      this.#endSteps();
    }
  }

  /** The tenure has ended. After a hand-over, nothing is in doubt. */
  onLost(): void {
    const stage = this.#stage;
    if (stage === "away") return;
    if (stage === "present" || stage === "pausing") this.course.close();
    this.#stage = "away";
    this.isTaking = false;
    this.tenure = undefined;
    this.inner = undefined;
    this.course.onLost();
    if (this.#confirming > 0) this.doom(this.#unconfirmed());
    this.#confirming = 0;
    this.settlements = "none";
    for (const transaction of this.transactions) transaction.onLost();
    for (const series of this.#series) series.inner = undefined;
    for (const part of [...this.#temporaries, ...this.#consumers, ...this.#producers]) part.onLost();
    if (this.unanswered.size > 0) this.course.noteWaiting();
    this.#endSteps();
    if (this.#doom !== undefined && this.unanswered.size === 0) this.#drop(this.#doom);
    if (this.#life === "closed" || this.#life === "ending") this.#letGoWhileAway();
  }

  /** Keeps the answers of one tenure from being taken for another's. */
  #guard(): Guard {
    const { inner } = this;
    return (reply) => (answer) => {
      if (this.inner === inner) reply(answer);
    };
  }

  #goOn(): void {
    if (this.#details.hasEnded?.()) this.#dropLastSends();
    this.#forEachUnanswered((producer, ticket) => producer.sendAgain(ticket));
    this.course.askAgain();
    this.#stage = "present";
    this.isTaking = this.#life === "open";
    this.course.open();
    for (const consumer of this.#consumers) consumer.start();
    if (this.#onPaused !== undefined) this.pause(this.#onPaused);
  }

  #onOpened(): void {
    if (this.settlements === "lost") this.settlements = "passed";
    const starved = [...this.starved];
    this.starved.clear();
    for (const producer of starved) producer.onRelief();
  }

  #stopAsking(): void {
    this.#stage = "settling";
    this.isTaking = false;
    this.course.close();
    this.onLull();
  }

  #endSteps(): void {
    const steps = [this.#onPaused, this.#onLeft];
    this.#onPaused = undefined;
    this.#onLeft = undefined;
    for (const done of steps) done?.();
  }

  #giveUp(): void {
    const absence = this.#host.absence();
    const isDraining = [...this.#consumers].some((consumer) => consumer.isDraining);
    const hasWork = this.#sends + this.waitingSettlements + this.starved.size > 0 || isDraining;
    if (this.#doom !== undefined || hasWork || !this.course.refuseAll(absence)) this.#drop(absence.message);
    if (this.#life !== "open" && this.#stage === "away") this.#end();
  }

  #unconfirmed(): string {
    return `The shard ${quote(this.shardName)} moved before it had confirmed an acknowledgement.`;
  }

  #drop(cause: string | InDoubt): void {
    const wasOver = this.isOver;
    this.isOver = true;
    this.#doom = undefined;
    this.course.forgetCalls();
    this.#forEachUnanswered((producer, ticket) => producer.abandon(ticket));
    if (!wasOver) this.#details.onReplaced(cause instanceof InDoubt ? cause : new InDoubt(cause));
    this.#stopWaitingForOwnSeries();
  }

  #stopWaitingForOwnSeries(): void {
    const goOn = this.#afterOwnSeries;
    this.#afterOwnSeries = undefined;
    goOn?.();
  }

  #forEachUnanswered(visit: (producer: FollowingProducer, ticket: number, sent: Sent<object>) => void): void {
    for (const ticket of this.unanswered.keys(this.nextTicket)) {
      const sent = this.unanswered.get(ticket);
      if (sent !== undefined) visit(sent.producer as FollowingProducer, ticket, sent);
    }
  }

  /** Its client may be sending the same messages through another node by now, so these are not sent. */
  #dropLastSends(): void {
    this.dropSends(`The shard ${quote(this.shardName)} was away as the connection ended.`);
  }

  /** It stays only for answers, and to give back what waits for it at the next owner before that runs out. */
  #letGoWhileAway(): void {
    this.#dropLastSends();
    if (this.#stage !== "away") return;
    const isAwaited =
      this.transactions.size + this.#temporaries.size > 0 ||
      [...this.#consumers].some(({ hold }) => hold !== undefined);
    if (this.course.hasCalls || isAwaited) this.course.noteWaiting();
    else this.#end();
  }

  #end(): void {
    if (this.#life === "ended") return;
    this.#life = "ended";
    if (this.#stage === "away") this.course.runAll();
    for (const transaction of this.transactions) transaction.lose(true);
    this.#ownSeries?.end(true);
    for (const part of [...this.#producers, ...this.#series]) part.end();
    this.course.stopWaiting();
    this.#host.clients.delete(this);
    this.inner?.close();
    this.#endSteps();
  }
}
