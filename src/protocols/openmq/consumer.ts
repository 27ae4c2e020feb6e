// One consumer: deliveries out as packets, and what its client has yet to acknowledge. JMS lets a message be
// acknowledged after its consumer has closed, so one that has left stays for as long as it holds any.

import { ByteBuffer } from "../../base/byte-buffer.ts";
import type { WaybillError } from "../../base/errors.ts";
import { Envelope } from "../../message/envelope.ts";
import type { ConsumerSink, Piece, SessionConsumer, Settlement, Transaction } from "../../session/session.ts";
import { ACCEPT, FAIL, RELEASE } from "../settlements.ts";
import type { OpenMqContext } from "./context.ts";
import { PacketEncoder } from "./conversion/from-amqp.ts";
import type { Named } from "./conversion/names.ts";
import type { ConnectionFlow } from "./flow.ts";
import { Flag } from "./wire/constants.ts";

/** A transacted session states none. `pooled` stands for the sessions that a ConnectionConsumer feeds. */
export const AckMode = { pooled: -1, transacted: 0, auto: 1, client: 2, dupsOk: 3, none: 32_768 } as const;

export interface JmsSession {
  readonly ackMode: number;
  isStopped: boolean;
  /** Nothing may overtake the messages that a rollback is about to return. */
  awaitsRollback: boolean;
  readonly consumers: Set<Consumer>;
}

export interface ConsumerOptions {
  readonly context: OpenMqContext;
  readonly flow: ConnectionFlow;
  readonly session: JmsSession;
  readonly source: Named;
  /** The same for two that ask for the same messages. */
  readonly likeness: string;
  readonly subscriptionName: string | undefined;
  /** Its subscription ends with it, so nobody else could have its messages. */
  readonly isPrivate: boolean;
  onGone(consumer: Consumer): void;
}

const PRIORITIES = 10;

const envelope = new Envelope();

export class Consumer implements ConsumerSink {
  readonly options: ConsumerOptions;
  /** Those that it has had. Only the last takes deliveries. */
  readonly ids: number[] = [];
  link: SessionConsumer | undefined;
  hasLeft = true;
  /** Whether any message that it has been given is persistent. */
  hasPersistent = false;
  /** By SysMessageID, oldest first, each with its tag times `PRIORITIES` plus its priority. */
  readonly #held = new Map<string, number>();
  /** Those of them that the application may have seen when it closed the consumer. */
  readonly #kept = new Set<string>();
  readonly #encoder: PacketEncoder;
  #lastSeen = "";
  #credit = 0;
  #isStreaming = false;
  /** A large message that cannot be converted piece by piece. */
  #gathered: ByteBuffer | undefined;

  constructor(options: ConsumerOptions) {
    const { context, source } = options;
    this.options = options;
    this.#encoder = new PacketEncoder({
      consumerId: 0,
      source,
      toOpenMqName: context.seat.toOpenMqName,
      holds: (systemId) => this.#held.has(systemId),
      now: () => context.clock.now(),
    });
  }

  /** Begins to deliver, for the first time or again. */
  arrive(id: number, credit: number): void {
    this.ids.push(id);
    this.#encoder.consumerId = id;
    this.hasLeft = false;
    this.grant(credit);
  }

  grant(credit: number): void {
    this.#credit = credit > 0 ? credit : Number.POSITIVE_INFINITY;
    this.resume();
  }

  resume(): void {
    this.link?.resume();
  }

  room(): number {
    return this.#isRunning() ? Math.min(this.#credit, Number.MAX_SAFE_INTEGER) : 0;
  }

  canTake(): boolean {
    const { flow } = this.options;
    if (this.#isStreaming) return flow.isWritable(this, true);
    return this.#gathered !== undefined || (this.#credit > 0 && this.#isRunning() && flow.admits(this));
  }

  take(piece: Piece): void {
    const { tag, bytes, start, end, isLast, messageBytes } = piece;
    this.options.context.counts.messages.countOut(piece);
    const gathered = this.#gathered;
    if (this.#isStreaming) {
      this.#continue(tag, bytes, start, end, isLast);
    } else if (gathered !== undefined) {
      gathered.append(bytes, start, end);
      if (!isLast) return;
      this.#gathered = undefined;
      // The client may have been told meanwhile that nothing more will come.
      if (!this.#isRunning() || !this.options.flow.isStarted) this.link!.settle(tag, RELEASE);
      else this.#deliver(tag, envelope.read(gathered.bytes, 0, gathered.length), gathered.length);
      gathered.release();
    } else if (!this.#deliver(tag, envelope.read(bytes, start, end), isLast ? end : start + messageBytes)) {
      this.#gathered = new ByteBuffer();
      this.#gathered.append(bytes, start, end);
    }
  }

  onEmpty(): void {}

  /** No packet ends a consumer, and an application that was not told would wait for ever. */
  onClosed(error: WaybillError): void {
    if (this.hasLeft) this.close("mark");
    else this.options.context.fail(error);
  }

  holds(systemId: string): boolean {
    return this.#held.has(systemId);
  }

  /** For a message that it holds. False if the broker had taken it back. */
  settle(systemId: string, how: Settlement, transaction?: Transaction): boolean {
    const { link } = this;
    const tag = this.#tagOf(systemId);
    this.#held.delete(systemId);
    if (this.#kept.size > 0) this.#kept.delete(systemId);
    let wasInTime = true;
    if (transaction !== undefined) link?.settleIn(transaction, tag, how, false);
    else wasInTime = link?.settle(tag, how) ?? true;
    if (this.hasLeft && this.#held.size === 0) this.close("release");
    return wasInTime;
  }

  /**
   * Keeps what the application may have seen, and gives the rest back as it was. That is all up to the last that it
   * saw and, since the client sorts its buffer, any later one of a higher priority.
   */
  leave(lastSeen: string | undefined, sawAll: boolean): void {
    this.hasLeft = true;
    this.#lastSeen = lastSeen ?? "";
    const last = this.#held.get(this.#lastSeen);
    const lastPriority = last === undefined ? PRIORITIES : last % PRIORITIES;
    let isSeen = sawAll || last !== undefined;
    const unseen: number[] = [];
    for (const [systemId, entry] of this.#held) {
      if (isSeen || entry % PRIORITIES > lastPriority) this.#kept.add(systemId);
      if (systemId === lastSeen) isSeen = false;
      if (this.#kept.has(systemId)) continue;
      unseen.push(this.#tagOf(systemId));
      this.#held.delete(systemId);
    }
    if (this.#held.size === 0) this.close("release");
    else if (this.options.isPrivate) this.#closeLink("release");
    else for (const tag of unseen) this.link?.settle(tag, RELEASE);
  }

  /** For when the client has accounted for all that it saw, and so never saw what is left. */
  releaseKept(): void {
    // Open MQ's own API can acknowledge a single message, which accounts for no other.
    if (this.#kept.has(this.#lastSeen)) return;
    for (const systemId of this.#kept) this.settle(systemId, RELEASE);
  }

  close(unacknowledged: "release" | "mark" | "fail"): void {
    this.hasLeft = true;
    // These are known to have been seen, so they need not be told apart from a message that brought the client down.
    if (unacknowledged === "fail") for (const systemId of this.#kept) this.link?.settle(this.#tagOf(systemId), FAIL);
    this.#held.clear();
    this.#kept.clear();
    this.#closeLink(unacknowledged);
    this.options.onGone(this);
  }

  #closeLink(unacknowledged: "release" | "mark" | "fail"): void {
    const { link } = this;
    this.link = undefined;
    this.#gathered?.release();
    this.#gathered = undefined;
    this.options.flow.forget(this);
    link?.close(unacknowledged);
  }

  #tagOf(systemId: string): number {
    return Math.floor(this.#held.get(systemId)! / PRIORITIES);
  }

  #isRunning(): boolean {
    const { context, session } = this.options;
    return !this.hasLeft && !context.isClosed && !session.isStopped && !session.awaitsRollback;
  }

  #deliver(tag: number, message: Envelope, messageEnd: number): boolean {
    const { context, flow, session } = this.options;
    const out = context.output.next();
    if (!this.#encoder.write(out, message, messageEnd)) return false;
    out.addFlags(flow.spend() | (--this.#credit === 0 ? Flag.linkPaused : 0));
    this.hasPersistent ||= message.durable;
    this.#isStreaming = message.end < messageEnd;
    context.output.added(!this.#isStreaming);
    if (session.ackMode !== AckMode.none)
      this.#held.set(this.#encoder.systemId, tag * PRIORITIES + Math.min(message.priority, PRIORITIES - 1));
    else if (!this.#isStreaming) this.link!.settle(tag, ACCEPT);
    return true;
  }

  #continue(tag: number, bytes: Buffer, start: number, end: number, isLast: boolean): void {
    const { context, flow, session } = this.options;
    context.output.continueMessage(bytes, start, end, isLast);
    if (!isLast) return;
    this.#isStreaming = false;
    if (session.ackMode === AckMode.none) this.link!.settle(tag, ACCEPT);
    context.output.onMessageEnd();
    flow.wake();
  }
}
