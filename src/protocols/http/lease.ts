// A consumer that takes one message for one request, and holds it until it is settled or its time is up.
// With a consumer each, two callers never hold messages of one unit of order at once.

import { KIB } from "../../base/bytes.ts";
import type { Timer } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import { isPattern } from "../../base/name-pattern.ts";
import type { Envelope } from "../../message/envelope.ts";
import { topicOf } from "../../message/jms-fields.ts";
import type { ConsumerSink, Piece, SessionConsumer, Settlement } from "../../session/session.ts";
import type { HeaderList } from "../text/header-list.ts";

import { Header } from "../text/standard-headers.ts";
import { TextReceiver, type TextSink } from "../text/text-receiver.ts";
import { answerEmpty } from "./answers.ts";
import type { Caller, Work } from "./caller.ts";
import type { Exchange } from "./exchange.ts";
import { HEADERS_HEADER, headersJson } from "./headers-json.ts";

export const LEASE_HEADER = "Waybill-Lease";
/** Proxies and clients refuse answers whose headers are much longer. */
const LONGEST_INLINE_HEADERS = 3 * KIB;
const MEDIA_TYPE = /^[\w!#$&^.+-]{1,127}\/[\w!#$&^.+-]{1,127}( *;[ -~]{0,255})?$/;
/** Whatever its type, a browser is never to show or run a message. */
const INERT = [
  ...["X-Content-Type-Options", "nosniff"],
  ...["Content-Security-Policy", "sandbox; default-src 'none'"],
  ...["Content-Disposition", "attachment"],
];

export interface LeaseHost {
  readonly caller: Caller;
  /** Gives it an id. */
  onTaken(lease: Lease): string;
  /** It holds nothing, and can serve another request. */
  onFree(lease: Lease): void;
  onClosed(lease: Lease): void;
}

export interface Terms {
  readonly waitMs: number;
  readonly leaseMs: number;
}

export class Lease implements ConsumerSink, TextSink, Work {
  /** The same for all that take the same messages. */
  readonly source: string;
  id: string | undefined;
  /** Those of its message, if they were too long for the answer. */
  omittedHeaders: string | undefined;
  leaseMs = 0;
  readonly #host: LeaseHost;
  readonly #destination: string;
  readonly #receiver: TextReceiver;
  #consumer: SessionConsumer | undefined;
  #exchange: Exchange | undefined;
  #phase: "free" | "waiting" | "writing" | "held" | "closed" = "free";
  #waitMs = 0;
  #isBlocked = false;
  #tag = 0;
  #timer: Timer | undefined;

  constructor(host: LeaseHost, source: string, destination: string) {
    this.source = source;
    this.#host = host;
    this.#destination = destination;
    this.#receiver = new TextReceiver(this, host.caller.clock);
  }

  serve(exchange: Exchange, { waitMs, leaseMs }: Terms): void {
    this.leaseMs = leaseMs;
    this.#waitMs = waitMs;
    this.#exchange = exchange;
    this.#phase = "waiting";
    this.#isBlocked = false;
    exchange.onOver = (wasAnswered) => wasAnswered || this.#exchange !== exchange || this.close("mark");
    exchange.onDrained = () => {
      this.#isBlocked = false;
      this.#consumer?.resume();
    };
    if (this.#consumer !== undefined) this.#wait(this.#consumer);
  }

  onOpened(consumer: SessionConsumer): void {
    this.#consumer = consumer;
    if (this.#phase === "closed") consumer.close("release");
    else this.#wait(consumer);
  }

  canTake(): boolean {
    return this.#phase === "waiting" || (this.#phase === "writing" && !this.#isBlocked);
  }

  take(piece: Piece): void {
    if (this.#phase === "waiting") this.#consumer!.setDraining(false);
    this.#phase = piece.isLast ? "held" : "writing";
    this.renew(this.leaseMs);
    this.#host.caller.session.counts.countOut(piece);
    this.#receiver.take(piece);
  }

  onHead(tag: number, headers: HeaderList, length: number, message: Envelope): void {
    const destination = this.#destination;
    const contentType = headers.get(Header.contentType)?.trim() ?? "";
    headers.add(Header.destination, (isPattern(destination) && topicOf(message)) || destination);
    const json = headersJson(headers);
    this.omittedHeaders = json.length > LONGEST_INLINE_HEADERS ? json : undefined;
    this.#tag = tag;
    this.id = this.#host.onTaken(this);
    this.#exchange!.beginAnswer(200, [
      ...[LEASE_HEADER, this.id],
      ...(this.omittedHeaders === undefined ? [HEADERS_HEADER, json] : []),
      ...["Content-Type", MEDIA_TYPE.test(contentType) ? contentType : "application/octet-stream"],
      ...["Content-Length", `${length}`],
      ...INERT,
    ]);
  }

  onBody(bytes: Buffer, start: number, end: number, isLast: boolean): void {
    this.#isBlocked = !this.#exchange!.write(bytes.subarray(start, end), isLast);
  }

  onEmpty(): void {
    if (this.#phase !== "waiting") return;
    const exchange = this.#exchange!;
    this.#free();
    answerEmpty(exchange);
  }

  onClosed(error: WaybillError): void {
    this.cancel(error);
  }

  cancel(error: WaybillError): void {
    const waiting = this.#phase === "waiting" ? this.#exchange : undefined;
    this.close("mark");
    if (waiting !== undefined) this.#host.caller.refuse(waiting, error);
  }

  /** Starts its time again. When that is up, a message that it holds has failed. */
  renew(timeMs: number): void {
    this.#timer?.cancel();
    this.#timer = this.#host.caller.clock.after(timeMs, this.#onTimeUp);
  }

  /** False if the broker had taken the message back. */
  settle(how: Settlement): boolean {
    const inTime = this.#consumer!.settle(this.#tag, how);
    if (inTime && this.#phase === "held") this.#free();
    else this.close("mark");
    return inTime;
  }

  close(unsettled: "mark" | "fail"): void {
    const phase = this.#phase;
    if (phase === "closed") return;
    this.#phase = "closed";
    this.#timer?.cancel();
    this.#consumer?.close(unsettled);
    this.#host.onClosed(this);
    if (phase === "writing") this.#exchange!.abort();
  }

  /** The wait ends with a drain, so that a message which is there but still on disk is not missed. */
  #wait(consumer: SessionConsumer): void {
    this.#timer?.cancel();
    consumer.resume();
    if (this.#waitMs === 0) consumer.setDraining(true);
    else this.#timer = this.#host.caller.clock.after(this.#waitMs, () => consumer.setDraining(true));
  }

  #free(): void {
    this.#phase = "free";
    this.#exchange = undefined;
    this.#host.onFree(this);
  }

  readonly #onTimeUp = (): void => this.close("fail");
}
