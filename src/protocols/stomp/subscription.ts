// One subscription: deliveries out as MESSAGE frames, and what its client has yet to acknowledge.

import { ByteBuffer } from "../../base/byte-buffer.ts";
import type { Task } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import { isPattern } from "../../base/name-pattern.ts";
import { SlidingMap } from "../../base/sliding-map.ts";
import { type Envelope, Property } from "../../message/envelope.ts";
import { topicOf } from "../../message/jms-fields.ts";
import type { ConsumerSink, Piece, SessionConsumer, Settlement, Transaction } from "../../session/session.ts";
import { ACCEPT } from "../settlements.ts";
import { appendDigits, HeaderList } from "../text/header-list.ts";

import { withoutOptions } from "../text/jms-address.ts";
import { Header } from "../text/standard-headers.ts";
import { TextReceiver, type TextSink } from "../text/text-receiver.ts";
import type { StompContext } from "./context.ts";
import type { SubscribeRequest } from "./subscribe-request.ts";
import { writeHeaders } from "./syntax.ts";

/** Between the two numbers of an `ack` header: the subscription's, and the delivery's. */
export const ACK_SEPARATOR = 0x2d;

export interface Delivery {
  readonly subscription: Subscription;
  readonly number: number;
  readonly bytes: number;
  /** What a client before STOMP 1.2 acknowledges it by. */
  readonly messageId: string | undefined;
}

/** What the subscriptions of one connection share. */
export interface SubscriptionHost {
  readonly context: StompContext;
  readonly byMessageId: Map<string, Delivery>;
  /** Those that wait for the connection to take more. */
  readonly starved: Set<Subscription>;
}

const own = new HeaderList();

export class Subscription implements ConsumerSink, TextSink {
  readonly request: SubscribeRequest;
  readonly serial: number;
  consumer: SessionConsumer | undefined;
  /** How many deliveries it has numbered. */
  delivered = 0;
  readonly #host: SubscriptionHost;
  readonly #receiver: TextReceiver;
  readonly #frameStart: Buffer;
  readonly #isWildcard: boolean;
  /** By number, with the consumer's tag. A plain delivery needs no record, and has `#plain` in its place. */
  readonly #unacknowledged = new SlidingMap<Delivery>();
  readonly #plain: Delivery = { subscription: this, number: 0, bytes: 0, messageId: undefined };
  #unacknowledgedBytes = 0;
  #oldest = 0;
  #tag = 0;
  #isLeaving = false;
  #onMessageEnd: Task | undefined;

  constructor(host: SubscriptionHost, request: SubscribeRequest, serial: number) {
    this.request = request;
    this.serial = serial;
    this.#host = host;
    this.#receiver = new TextReceiver(this, host.context.clock);
    this.#isWildcard = isPattern(this.destination);
    const start = new ByteBuffer();
    start.append(Buffer.from("MESSAGE\n"));
    own.clear();
    if (request.id !== undefined) own.add(Header.subscription, request.id);
    if (!this.#isWildcard) own.add(Header.destination, this.destination);
    writeHeaders(start, host.context.writer.dialect, own);
    this.#frameStart = start.take();
  }

  get destination(): string {
    return withoutOptions(this.request.destination);
  }

  get awaitsAcks(): boolean {
    return this.#unacknowledged.size > 0;
  }

  canTake(): boolean {
    const { writer, hasLeft, isClosed } = this.#host.context;
    const receiver = this.#receiver;
    if (hasLeft || isClosed) return false;
    if (!receiver.isMidMessage && (this.#isLeaving || this.#isFull())) return false;
    if (!writer.blocked && (!writer.isMidFrame || receiver.isStreaming)) return true;
    this.#host.starved.add(this);
    return false;
  }

  room(): number {
    const { hasLeft, isClosed } = this.#host.context;
    if (hasLeft || isClosed || this.#isLeaving || this.#isFull()) return 0;
    return this.request.mostMessages - this.#unacknowledged.size;
  }

  take(piece: Piece): void {
    const wasStreaming = this.#receiver.isStreaming;
    this.#host.context.session.counts.countOut(piece);
    this.#receiver.take(piece);
    if (!piece.isLast) return;
    if (wasStreaming) this.#host.context.onWritable();
    this.stopHolding();
  }

  stopHolding(): void {
    this.#onMessageEnd?.();
    this.#onMessageEnd = undefined;
  }

  onHead(tag: number, headers: HeaderList, length: number, message: Envelope): void {
    const { writer } = this.#host.context;
    const hasId = message.has(Property.messageId);
    let keepsId = hasId;
    this.#tag = tag;
    own.clear();
    if (this.#isWildcard) own.add(Header.destination, topicOf(message) ?? this.destination);
    if (this.request.ack !== "auto" && writer.dialect.version !== "1.2") {
      keepsId = this.#recordById(hasId ? headers.value(0) : undefined, length);
    } else {
      if (this.request.ack !== "auto") this.#recordByNumber(length);
      if (!hasId) {
        own.begin(Header.messageId);
        this.#host.context.ids.appendNext(own);
        own.endValue();
      }
    }
    own.add(Header.contentLength, length);
    writer.beginFrame(this.#frameStart);
    writer.addHeaders(own);
    writer.addHeaders(headers, hasId && !keepsId ? 1 : 0);
    writer.endHead();
  }

  onBody(bytes: Buffer, start: number, end: number, isLast: boolean): void {
    this.#host.context.writer.addBody(bytes, start, end, isLast);
    if (isLast && this.request.ack === "auto") this.consumer!.settle(this.#tag, ACCEPT);
  }

  /** A browser has seen everything, which is said as ActiveMQ says it. */
  onEmpty(): void {
    const { writer, ids } = this.#host.context;
    this.#isLeaving = true;
    own.clear();
    own.add(Header.messageId, ids.next());
    const frame = new ByteBuffer();
    frame.append(this.#frameStart);
    writeHeaders(frame, writer.dialect, own);
    frame.append(Buffer.from("browser:end\n\n\0"));
    writer.addBodiless(frame.take());
  }

  onClosed(error: WaybillError): void {
    this.#host.context.fail(error);
  }

  /** Settles this delivery and, in the mode `client`, all before it. False if it was no longer the client's. */
  settle(number: number, how: Settlement, transaction: Transaction | undefined): boolean {
    if (this.#unacknowledged.get(number) === undefined) return false;
    const wasFull = this.#isFull();
    let inTime = true;
    for (let next = this.request.ack === "client" ? this.#oldest : number; next <= number; next++) {
      this.#forget(next);
      const tag = this.#unacknowledged.value;
      if (transaction !== undefined) this.consumer!.settleIn(transaction, tag, how, false);
      else if (!this.consumer!.settle(tag, how)) inTime = false;
    }
    this.#oldest = number + 1;
    if (wasFull) this.consumer!.resume();
    return inTime;
  }

  /** Starts no more messages. If one is on its way out, returns false and holds the reader until it has gone. */
  leave(): boolean {
    this.#isLeaving = true;
    if (!this.#receiver.isStreaming || this.#host.context.hasLeft) return true;
    this.#onMessageEnd ??= this.#host.context.hold();
    return false;
  }

  close(unacknowledged: "mark" | "fail"): void {
    this.#isLeaving = true;
    this.#host.starved.delete(this);
    for (const number of this.#unacknowledged.keys(this.delivered)) this.#forget(number);
    this.consumer?.close(unacknowledged);
  }

  #isFull(): boolean {
    const { size } = this.#unacknowledged;
    return size > 0 && (size >= this.request.mostMessages || this.#unacknowledgedBytes >= this.request.mostBytes);
  }

  #recordByNumber(bytes: number): void {
    const number = this.delivered;
    const countsBytes = this.request.mostBytes !== Number.POSITIVE_INFINITY;
    this.#record(countsBytes ? { subscription: this, number, bytes, messageId: undefined } : this.#plain);
    own.begin(Header.ack);
    appendDigits(own, this.serial);
    own.reserve(1)[own.length++] = ACK_SEPARATOR;
    appendDigits(own, number);
    own.endValue();
  }

  /** Returns whether the message's own id will do. It will not if it is taken, or might not come back as it is. */
  #recordById(ownId: string | undefined, bytes: number): boolean {
    const { byMessageId, context } = this.#host;
    const willDo = ownId !== undefined && !byMessageId.has(ownId) && /^[!-[\]-~]{1,256}$/.test(ownId);
    const messageId = willDo ? ownId : context.ids.next();
    const delivery = { subscription: this, number: this.delivered, bytes, messageId };
    byMessageId.set(messageId, delivery);
    this.#record(delivery);
    if (!willDo) own.add(Header.messageId, messageId);
    if (!willDo && ownId !== undefined) own.add(Header.ownMessageId, ownId);
    return willDo;
  }

  #record(delivery: Delivery): void {
    this.#unacknowledged.add(this.delivered++, delivery, this.#tag);
    this.#unacknowledgedBytes += delivery.bytes;
  }

  #forget(number: number): void {
    const { bytes, messageId } = this.#unacknowledged.take(number)!;
    this.#unacknowledgedBytes -= bytes;
    if (messageId !== undefined) this.#host.byMessageId.delete(messageId);
  }
}
