// A forwarder's consumer: takes each message from the queue, and stages it, splits it or declares it undeliverable.

import { WaybillError } from "../base/errors.ts";
import { dataBytesOf } from "../message/body-data.ts";
import { Envelope } from "../message/envelope.ts";
import { EXTENSION_BYTES } from "../message/mq/header-chain.ts";
import type { Consumer, Party } from "../router/consumer.ts";
import type { RouterContext } from "../router/context.ts";
import { type Facts, factsOf } from "../router/facts.ts";
import type { Splitter } from "../router/groups/splitter.ts";
import type { Queue } from "../router/queue.ts";
import type { ConsumerSink, Piece } from "../router/shard.ts";
import type { Selector } from "../selector/selector.ts";
import { Row } from "../store/row.ts";
import { type Adapter, Outfitter } from "./outfitter.ts";
import { beginSplitting, checkMaySplit, replaceBySegments } from "./resizing.ts";

/** More than the properties of a segment, an MQMDE and the frames of its sections add to a message. */
const SEGMENT_OVERHEAD = 1024;
export const AS_THEY_ARE = { options: [], truncate: undefined };

/** Where messages go while a link takes them. */
export interface Outlet {
  readonly maxBodyBytes: number;
  readonly maxMessageBytes: number;
  readonly knowsSegments: boolean;
  readonly adapt: Adapter | undefined;
  /** Whether it takes a new message, or else the next piece of one. */
  canTake(isNew: boolean): boolean;
  /** Whether all that it has been given is answered. If not, it takes no new message until then. */
  drain(): boolean;
  /** The message is its own from now on. Returns its number. */
  begin(sequence: number): number;
  add(number: number, bytes: Buffer, start: number, end: number, isLast: boolean): void;
}

export interface FeederOptions {
  readonly queue: Queue;
  readonly client: Party;
  readonly selector: Selector | undefined;
  /** The message is held. */
  onUndeliverable(sequence: number, error: WaybillError): void;
  onClosed(error: WaybillError): void;
}

const row = new Row();
const envelope = new Envelope();

export class Feeder implements ConsumerSink {
  readonly consumer: Consumer;
  outlet: Outlet | undefined;
  readonly #context: RouterContext;
  readonly #options: FeederOptions;
  readonly #outfitter = new Outfitter();
  // The message that is under way, and whether it is sent, split, refused or put back.
  #isUnderWay = false;
  #sequence = 0;
  #number = 0;
  #leavesBy: Outlet | undefined;
  #splitter: Splitter | undefined;
  #refusal: WaybillError | undefined;
  #goesBack = false;

  /** Throws if the queue takes no more consumers. */
  constructor(context: RouterContext, options: FeederOptions) {
    const { queue, client, selector } = options;
    const consumer = queue.attach({ kind: "queue", sink: this, client, isBrowser: false }, selector, AS_THEY_ARE);
    if (consumer instanceof WaybillError) throw consumer;
    this.#context = context;
    this.#options = options;
    this.consumer = consumer;
  }

  canTake(): boolean {
    if (!this.#isUnderWay) return this.outlet?.canTake(true) ?? false;
    // The rest of a message whose link has ended is read and dropped.
    if (this.#leavesBy !== undefined) return this.#leavesBy !== this.outlet || this.#leavesBy.canTake(false);
    const { store } = this.#context;
    if (!store.congested) return true;
    store.whenLessCongested(() => this.consumer.resume());
    return false;
  }

  take(piece: Piece): void {
    const outfitter = this.#outfitter;
    try {
      if (!this.#isUnderWay) this.#begin(piece);
      else if (this.#leavesBy !== undefined) outfitter.next(piece);
      else this.#splitter?.add(piece.bytes, piece.start, piece.end);
      if (piece.isLast && this.#splitter !== undefined) {
        replaceBySegments(this.#context, this.#options.queue, this.#sequence, this.#splitter);
        this.#dropSplitter();
      }
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.#dropSplitter();
      this.#refusal = error;
    }
    this.#isUnderWay = !piece.isLast;
    if (this.#leavesBy === this.outlet)
      this.#leavesBy?.add(this.#number, outfitter.bytes, outfitter.start, outfitter.end, piece.isLast);
    if (!piece.isLast) return;
    if (this.#refusal !== undefined) this.#options.onUndeliverable(this.#sequence, this.#refusal);
    else if (this.#goesBack) this.#options.queue.takeBack([this.#sequence], "release");
  }

  onEmpty(): void {}

  onClosed(error: WaybillError): void {
    this.#options.onClosed(error);
  }

  close(): void {
    this.#dropSplitter();
    this.consumer.close("release");
    if (this.#isUnderWay && this.#leavesBy === undefined) this.#options.queue.takeBack([this.#sequence], "release");
    this.#isUnderWay = false;
  }

  #begin({ tag, bytes, start, end, messageBytes }: Piece): void {
    const { queue } = this.#options;
    const outlet = this.outlet!;
    const outfitter = this.#outfitter;
    const sequence = this.consumer.giveUp(tag)!;
    this.#sequence = sequence;
    this.#leavesBy = undefined;
    this.#refusal = undefined;
    this.#goesBack = false;
    queue.table.find(sequence, row);
    const facts = factsOf(row);
    const message = envelope.read(bytes, start, end);
    const adapted = outlet.adapt?.(message, facts, sequence);
    if (adapted instanceof WaybillError) throw adapted;
    outfitter.first(message, facts, adapted, outlet.knowsSegments);
    const sentBytes = messageBytes - (end - start) + (outfitter.end - outfitter.start);
    const limit = this.#dataLimitIfOver(outlet, message, facts, sentBytes);
    if (limit !== undefined) {
      checkMaySplit(queue, message, limit);
      // Its segments go before all else, and so would overtake an earlier message that has to go again.
      this.#goesBack = !outlet.drain();
      if (!this.#goesBack) this.#splitter = beginSplitting(this.#context, queue, message, facts, limit);
      return;
    }
    this.#leavesBy = outlet;
    this.#number = outlet.begin(sequence);
  }

  /** The most data that a segment may have, if the message is too large as it is. */
  #dataLimitIfOver(outlet: Outlet, message: Envelope, facts: Facts, sentBytes: number) {
    const { maxBodyBytes, maxMessageBytes, knowsSegments } = outlet;
    if (sentBytes <= maxBodyBytes && sentBytes <= maxMessageBytes) return undefined;
    const dataBytes = facts.dataBytes ?? dataBytesOf(message);
    const bodyLimit = maxBodyBytes - (knowsSegments || !message.hasMqProperties ? 0 : EXTENSION_BYTES);
    if (sentBytes <= maxMessageBytes && dataBytes <= bodyLimit) return undefined;
    // Below the data's own length, so that each round makes smaller messages.
    return Math.min(bodyLimit, maxMessageBytes - (sentBytes - dataBytes) - SEGMENT_OVERHEAD, dataBytes - 1);
  }

  #dropSplitter(): void {
    this.#splitter?.discard();
    this.#splitter = undefined;
  }
}
