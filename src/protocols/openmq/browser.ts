// One QueueBrowser. Its client wants the ids of all messages at once, and then asks for them in batches. It never
// looks inside the ids, so they only count: one walk counts the messages, and a second hands them over.

import { ByteBuffer } from "../../base/byte-buffer.ts";
import type { Task, Timer } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { Envelope } from "../../message/envelope.ts";
import type { ConsumerSink, Piece, SessionConsumer } from "../../session/session.ts";
import { awaiting, type OpenMqContext } from "./context.ts";
import { PacketEncoder } from "./conversion/from-amqp.ts";
import type { Named } from "./conversion/names.ts";
import type { ConnectionFlow } from "./flow.ts";
import type { Request } from "./request.ts";
import { Flag, Status, SYSTEM_ID_BYTES } from "./wire/constants.ts";
import { PacketWriter } from "./wire/packet-writer.ts";
import { long } from "./wire/properties.ts";

/** In a longer queue each id stands for several messages. */
const MOST_IDS = 100_000;
const COUNTING_ROOM = 1000;
/** Nothing tells the broker that a browser has been closed. */
const IDLE_MS = 600_000;
const NO_SUBSCRIPTION = { name: "", global: false, durable: false, shared: false };

const envelope = new Envelope();

export class Browser implements ConsumerSink {
  readonly id: number;
  readonly #context: OpenMqContext;
  readonly #flow: ConnectionFlow;
  readonly #source: Named;
  readonly #selector: string | undefined;
  readonly #onGone: Task;
  readonly #encoder: PacketEncoder;
  readonly #gathered = new ByteBuffer();
  /** The latest message waits here, until it is known whether it is the last of its batch. */
  readonly #latest = new PacketWriter();
  #link: SessionConsumer | undefined;
  /** The request that has yet to be answered. */
  #request: Request | undefined;
  #isCounting = false;
  #isClosed = false;
  /** The messages that have been counted and not yet handed over. */
  #left = 0;
  #messagesPerId = 1;
  #batchLeft = 0;
  #idleTimer: Timer | undefined;

  constructor(context: OpenMqContext, flow: ConnectionFlow, request: Request, onGone: Task) {
    const { seat, clock } = context;
    this.id = context.nextId();
    this.#context = context;
    this.#flow = flow;
    this.#source = { name: seat.fromOpenMqName(request.destination().name), kind: "queue" };
    this.#selector = request.properties.text("JMQSelector");
    this.#onGone = onGone;
    this.#encoder = new PacketEncoder({
      consumerId: this.id,
      source: this.#source,
      toOpenMqName: seat.toOpenMqName,
      holds: () => false,
      now: () => clock.now(),
    });
  }

  /** Answers whether the queue can be browsed with the selector. */
  verify(request: Request): void {
    this.#open(request, () => {
      this.#request = undefined;
      this.close();
      request.answer();
    });
  }

  count(request: Request): void {
    this.#isCounting = true;
    this.#open(request, () => this.#walk());
  }

  deliver(request: Request, ids: number): void {
    if (this.#request !== undefined || this.#batchLeft > 0)
      throw new WaybillError("REFUSED", "The browser is busy. Wait for the end of its batch.");
    this.#idleTimer?.cancel();
    this.#batchLeft = Math.min(this.#left, Math.max(1, ids) * this.#messagesPerId);
    this.#request = request;
    if (this.#link === undefined) this.#open(request, () => this.#walk());
    else this.resume();
  }

  resume(): void {
    this.#link?.resume();
  }

  room(): number {
    return this.#isCounting ? COUNTING_ROOM : this.#batchLeft;
  }

  canTake(): boolean {
    return this.#isCounting || (this.#batchLeft > 0 && this.#flow.isWritable(this, false));
  }

  take(piece: Piece): void {
    const { bytes, start, end, isLast } = piece;
    if (this.#isCounting) {
      this.#left += Number(isLast);
      return;
    }
    const gathered = this.#gathered;
    this.#context.counts.messages.countOut(piece);
    gathered.append(bytes, start, end);
    if (!isLast) return;
    this.#request?.answer();
    this.#request = undefined;
    this.#sendLatest(0);
    this.#encoder.write(this.#latest, envelope.read(gathered.bytes, 0, gathered.length), gathered.length);
    gathered.release();
    this.#left--;
    if (--this.#batchLeft > 0) return;
    this.#sendLatest(Flag.lastOfBatch);
    this.#rest();
  }

  onEmpty(): void {
    const request = this.#request;
    if (!this.#isCounting) {
      this.onClosed(exhausted());
      return;
    }
    this.#isCounting = false;
    this.#request = undefined;
    this.#closeLink();
    this.#messagesPerId = Math.max(1, Math.ceil(this.#left / MOST_IDS));
    const ids = Buffer.alloc(Math.ceil(this.#left / this.#messagesPerId) * SYSTEM_ID_BYTES);
    request!.answer({ JMQConsumerID: long(this.id) }, ids);
    this.#rest();
  }

  onClosed(error: WaybillError): void {
    this.#sendLatest(Flag.lastOfBatch);
    this.#request?.refuse(error);
    this.#request = undefined;
    this.close(true);
  }

  /** One that is spent has shown all that there was. */
  close(isSpent = this.#left === 0): void {
    this.#isClosed = true;
    if (isSpent) this.#left = 0;
    this.#batchLeft = 0;
    this.#request?.refuse(new WaybillError("CLOSED", "The browser is closed. Open another."), Status.error);
    this.#request = undefined;
    this.#idleTimer?.cancel();
    this.#closeLink();
    this.#onGone();
  }

  get isSpent(): boolean {
    return this.#left === 0;
  }

  #open(request: Request, onOpen: Task): void {
    const context = this.#context;
    const { name: address, kind } = this.#source;
    this.#request = request;
    const opened = awaiting<SessionConsumer>(context, (link) => {
      if (link instanceof WaybillError) return this.onClosed(link);
      if (this.#isClosed || context.isClosed) return link.close("release");
      this.#link = link;
      onOpen();
    });
    const wanted = { address, kind, newKind: kind, selector: this.#selector, subscription: NO_SUBSCRIPTION };
    context.seat.session.openConsumer({ ...wanted, browse: true, noLocal: false }, this, opened);
  }

  #walk(): void {
    this.#link!.setDraining(true);
    this.resume();
  }

  #rest(): void {
    if (this.#left === 0) this.close();
    else this.#idleTimer = this.#context.clock.after(IDLE_MS, () => this.close());
  }

  #sendLatest(flags: number): void {
    const latest = this.#latest;
    const { output } = this.#context;
    if (latest.length === 0) return;
    latest.addFlags(flags);
    output.next().append(latest.view());
    output.added();
    latest.release();
  }

  #closeLink(): void {
    this.#flow.forget(this);
    this.#link?.close("release");
    this.#link = undefined;
  }
}

export function exhausted(): WaybillError {
  return new WaybillError("NOT_FOUND", "The browser has seen every message. Open another to see new ones.");
}
