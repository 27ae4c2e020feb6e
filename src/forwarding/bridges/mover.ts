// Drains a queue into a destination of the same broker. A message leaves the one and enters the other in one change.

import { WaybillError } from "../../base/errors.ts";
import { Envelope } from "../../message/envelope.ts";
import { ACCEPT } from "../../protocols/settlements.ts";
import type { Consumer } from "../../router/consumer.ts";
import { undeliverable } from "../../router/death.ts";
import { factsOf } from "../../router/facts.ts";
import { isWorthWaiting } from "../../router/outbound.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import type { ConsumerSink, Piece } from "../../router/shard.ts";
import type { Selector } from "../../selector/selector.ts";
import { Row } from "../../store/row.ts";
import { Backoff, type RetryOptions } from "../backoff.ts";
import { AS_THEY_ARE } from "../feeder.ts";
import { Outfitter } from "../outfitter.ts";
import { Intake, type IntakeOptions } from "./intake.ts";
import { countCrossing } from "./passage.ts";

export interface MoverOptions extends Omit<IntakeOptions, "onRelief"> {
  readonly queue: Queue;
  readonly selector: Selector | undefined;
  readonly retry: RetryOptions;
}

const NOT_HERE = { kind: "return", failed: false, notHere: true } as const;
/** By the count of crossings. */
const MOST_ADDED_BYTES = 64;
const NONE = -1;

const envelope = new Envelope();
const row = new Row();

export class Mover implements ConsumerSink {
  readonly backoff: Backoff;
  readonly onClosed: (error: WaybillError) => void;
  moved = 0;
  undeliverable = 0;
  readonly #queue: Queue;
  readonly #totals: Router["totals"];
  readonly #consumer: Consumer;
  readonly #intake: Intake;
  readonly #takesDeadMessages: boolean;
  readonly #outfitter = new Outfitter();
  #isPaused = false;
  /** Of the message that is under way. */
  #tag = NONE;
  #refusal: WaybillError | undefined;

  /** Throws if the queue takes no more consumers. */
  constructor(router: Router, options: MoverOptions) {
    const { queue, client, selector } = options;
    const consumer = queue.attach({ kind: "queue", sink: this, client, isBrowser: false }, selector, AS_THEY_ARE);
    if (consumer instanceof WaybillError) throw consumer;
    this.backoff = new Backoff(router.clock, options.retry);
    this.onClosed = options.onClosed;
    this.#queue = queue;
    this.#totals = router.totals;
    this.#takesDeadMessages = queue === router.catalogue.deadMessages;
    this.#consumer = consumer;
    this.#intake = new Intake(router, { ...options, onRelief: () => consumer.resume() });
  }

  get lacksRoom(): boolean {
    return this.#intake.producer.creditLimit() === 0;
  }

  setPaused(paused: boolean): void {
    this.#isPaused = paused;
    this.#consumer.resume();
  }

  close(): void {
    this.backoff.cancel();
    this.#intake.close();
    this.#consumer.close("release");
  }

  canTake(): boolean {
    const mayBegin = !this.#isPaused && this.backoff.nextRetryAt === undefined && !this.lacksRoom;
    return (this.#tag !== NONE || mayBegin) && this.#intake.producer.mayContinue();
  }

  take(piece: Piece): void {
    const outfitter = this.#outfitter;
    const { tag, isLast } = piece;
    if (tag === this.#tag) outfitter.next(piece);
    else this.#begin(piece);
    this.#tag = isLast ? NONE : tag;
    // A large one may have been purged, or taken back, while it was being read.
    if (isLast && this.#consumer.sequenceOf(tag) === undefined) {
      this.#intake.abort();
      return;
    }
    const refusal = this.#refusal ?? this.#put(piece);
    if (!isLast) return;
    if (refusal === undefined) {
      this.#consumer.settle(tag, ACCEPT);
      this.moved++;
      this.backoff.failures = 0;
    } else this.#onRefused(this.#consumer.giveUp(tag)!, refusal);
  }

  onEmpty(): void {}

  #begin({ tag, bytes, start, end }: Piece): void {
    if (this.#tag !== NONE) this.#intake.abort();
    const edits = countCrossing(envelope.read(bytes, start, end));
    const hasFacts = envelope.hasMqProperties && this.#queue.table.find(this.#consumer.sequenceOf(tag)!, row);
    this.#intake.judgedReplyTo = hasFacts ? factsOf(row).wish?.replyTo : undefined;
    this.#refusal = edits instanceof WaybillError ? edits : undefined;
    if (!(edits instanceof WaybillError)) this.#outfitter.first(envelope, {}, edits, true);
  }

  /** A message that moves needs no more room in the broker, which may be at its limit because of these very messages. */
  #put({ isLast, messageBytes }: Piece): WaybillError | undefined {
    const { bytes, start, end } = this.#outfitter;
    const totals = this.#totals;
    const size = messageBytes + MOST_ADDED_BYTES;
    totals.messages--;
    totals.bytes -= size;
    const refusal = this.#intake.write(bytes, start, end, !isLast);
    totals.messages++;
    totals.bytes += size;
    return refusal;
  }

  #onRefused(sequence: number, error: WaybillError): void {
    const queue = this.#queue;
    if (error !== this.#refusal && isWorthWaiting(error, "wait")) {
      this.backoff.fail(error.message, () => this.#consumer.resume());
      queue.takeBack([sequence], "release");
      return;
    }
    this.undeliverable++;
    this.backoff.note(`A message was undeliverable. ${error.message}`);
    // One that is dead already would be dropped if it died again.
    if (this.#takesDeadMessages) queue.settle(this.#consumer, sequence, NOT_HERE);
    else if (queue.table.find(sequence, row))
      queue.removals.die(row, undeliverable("It could not cross its bridge.", error.message, error.reason));
  }
}
