// A consumer that follows its shard. Its tags go on from owner to owner. After a planned move it still holds its
// messages. After a crash they come again under new tags, and the old ones settle nothing.

import type { Task } from "../../../base/clock.ts";
import { WaybillError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import type { Hold } from "../../../router/holds.ts";
import type {
  Abandon,
  ConsumerRequest,
  ConsumerSink,
  DestinationKind,
  Piece,
  Reply,
  Settlement,
  ShardConsumer,
} from "../../../router/shard.ts";
import type { Resumed } from "../tenure.ts";
import type { FollowingContext, Guard } from "./context.ts";
import type { FollowingTransaction } from "./transaction.ts";

export class FollowingConsumer implements ShardConsumer, ConsumerSink {
  kind: DestinationKind = "queue";
  /** The sink has some pieces of a message. */
  isMidMessage = false;
  hold: Hold | undefined;
  isDraining = false;
  readonly #context: FollowingContext;
  readonly #all: Set<FollowingConsumer>;
  readonly #request: ConsumerRequest;
  readonly #sink: ConsumerSink;
  #inner: ShardConsumer | undefined;
  #nextTag = 0;
  /** How many of the latest tags still stand for their messages. */
  #validTags = 0;
  /** The tags of held messages that were not persistent, and so did not move. */
  #gone: Set<number> | undefined;
  #isStarted = false;
  #hasDelivered = false;
  #isClosed = false;

  constructor(context: FollowingContext, all: Set<FollowingConsumer>, request: ConsumerRequest, sink: ConsumerSink) {
    this.#context = context;
    this.#all = all;
    this.#request = request;
    this.#sink = sink;
  }

  open(reply: Reply<ShardConsumer>): void {
    this.#context.course.call<Resumed>({ ask: (answer) => this.#attach(answer) }, (opened) => {
      if (opened instanceof WaybillError) return reply(opened);
      this.#inner = opened.consumer;
      this.kind = opened.consumer.kind;
      this.#all.add(this);
      reply(this);
    });
  }

  reopen(guard: Guard, done: Task): void {
    const reopened: Reply<Resumed | undefined> = (opened) => {
      const resumed = opened instanceof WaybillError ? undefined : opened;
      this.#inner = resumed?.consumer;
      this.hold = undefined;
      if (resumed?.gone === undefined) this.#forgetTags();
      else this.#gone = new Set([...(this.#gone ?? []), ...resumed.gone]);
      if (opened instanceof WaybillError) this.onClosed(opened);
      done();
    };
    if (this.#isClosed && this.hold === undefined) {
      reopened(undefined);
    } else if (this.#request.browse && this.kind === "queue" && this.#hasDelivered) {
      const message = `The shard ${quote(this.#context.shardName)} has moved, and a browser cannot keep its place. Browse again.`;
      reopened(new WaybillError("CLUSTER_UNAVAILABLE", message));
    } else {
      this.#attach(guard(reopened));
    }
  }

  /** Its client takes messages again. */
  start(): void {
    if (this.#isStarted) this.resume();
    if (this.isDraining) this.setDraining(true);
  }

  putOnHold(guard: Guard, done: Task): void {
    const inner = this.#inner;
    this.#inner = undefined;
    if (inner === undefined) {
      done();
      return;
    }
    const held: Reply<Hold | undefined> = (hold) => {
      this.hold = hold instanceof WaybillError ? undefined : hold;
      done();
    };
    this.#context.inner!.putOnHold(inner, guard(held));
  }

  onLost(): void {
    const context = this.#context;
    this.#inner = undefined;
    if (this.hold === undefined) this.#forgetTags();
    if (this.isDraining) context.course.noteWaiting();
    if (this.isMidMessage)
      context.doom(`A large message was on its way from ${quote(context.shardName)} as that moved.`);
  }

  resume(): void {
    this.#isStarted = true;
    if (this.#isTaking()) this.#inner?.resume();
  }

  setDraining(draining: boolean): void {
    this.isDraining = draining;
    if (this.#context.isTaking) this.#inner?.setDraining(draining);
    else if (draining) this.#context.course.noteWaiting();
  }

  settle(tag: number, how: Settlement): boolean {
    if (this.#context.course.isOpen) return this.#settle(tag, how);
    if (!this.#isValid(tag)) return this.#request.browse;
    this.#inTurn(() => {
      if (!this.#settle(tag, how)) this.#context.settlements = "lost";
    });
    return true;
  }

  settleIn(transaction: FollowingTransaction, tag: number, how: Settlement, keep: boolean): void {
    if (this.#context.course.isOpen) this.#settleIn(transaction, tag, how, keep);
    else this.#inTurn(() => this.#settleIn(transaction, tag, how, keep));
  }

  close(unsettled: Abandon): void {
    this.#isClosed = true;
    this.isDraining = false;
    this.#context.course.inTurn(() => {
      if (this.#all.delete(this)) this.#inner?.close(unsettled);
      this.#inner = undefined;
      this.#endPieces();
    });
  }

  canTake(): boolean {
    return this.#isTaking() && this.#sink.canTake();
  }

  room(): number {
    if (!this.#isTaking()) return 0;
    return this.#sink.room?.() ?? (!this.isMidMessage && this.#sink.canTake() ? 1 : 0);
  }

  take(piece: Piece): void {
    const wasMidMessage = this.isMidMessage;
    const { isLast } = piece;
    if (!wasMidMessage) this.#validTags++;
    this.#nextTag = (piece.tag + 1) >>> 0;
    this.#hasDelivered = true;
    this.isMidMessage ||= !isLast;
    this.#sink.take(piece);
    if (wasMidMessage && isLast) this.#endPieces();
  }

  onLapsed(tag: number): void {
    this.#sink.onLapsed?.(tag);
  }

  onEmpty(): void {
    if (!this.isDraining || !this.#context.isTaking) return;
    this.isDraining = false;
    this.#sink.onEmpty();
  }

  onClosed(error: WaybillError): void {
    if (!this.#isClosed) this.#sink.onClosed(error);
  }

  #attach(reply: Reply<Resumed>): void {
    this.#context.inner!.openConsumer(this.#request, { nextTag: this.#nextTag, hold: this.hold }, this, reply);
  }

  #isTaking(): boolean {
    return this.#context.isTaking && !this.#isClosed;
  }

  #endPieces(): void {
    if (!this.isMidMessage) return;
    this.isMidMessage = false;
    this.#context.onLull();
  }

  #forgetTags(): void {
    this.#validTags = 0;
    this.#gone = undefined;
  }

  #isValid(tag: number): boolean {
    return (this.#nextTag - tag) >>> 0 <= this.#validTags;
  }

  #settle(tag: number, how: Settlement): boolean {
    if (this.#inner === undefined || !this.#isValid(tag)) return this.#request.browse;
    if (this.#gone?.delete(tag)) return true;
    if (this.#context.settlements === "none") this.#context.settlements = "passed";
    return this.#inner.settle(tag, how);
  }

  #settleIn(transaction: FollowingTransaction, tag: number, how: Settlement, keep: boolean): void {
    if (this.#inner === undefined || !this.#isValid(tag)) transaction.isLost = true;
    else if (!this.#gone?.delete(tag)) this.#inner.settleIn(transaction.bind(), tag, how, keep);
  }

  #inTurn(settle: Task): void {
    const context = this.#context;
    context.waitingSettlements++;
    context.course.inTurn(() => {
      context.waitingSettlements--;
      settle();
    });
  }
}
