// One producer: passes its messages on, answers them, and keeps it in credit.

import { Writer } from "../../amqp/writer.ts";
import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { isPattern } from "../../base/name-pattern.ts";
import type { DestinationKind, ProducerListener, Reply, Transaction } from "../../session/session.ts";
import { toJmsAddress } from "../text/jms-address.ts";
import { awaiting, type OpenMqContext } from "./context.ts";
import { AmqpEncoder } from "./conversion/to-amqp.ts";
import { FanOut } from "./fan-out.ts";
import { closed, type Link, writeInSlices } from "./link.ts";
import { OK, refusalOf } from "./request.ts";
import { Flag, PacketType } from "./wire/constants.ts";
import type { Packet } from "./wire/packet.ts";
import { int, long } from "./wire/properties.ts";

const MOST_CREDIT = 1000;
const WARNING_GAP_MS = 10_000;

const out = new Writer();

/** `token` is the send's correlation number, or negative if the client wants no answer. */
export function answerSend({ output, counts }: OpenMqContext, token: number, error: WaybillError | undefined): void {
  if (token >= 0)
    output.control({ type: PacketType.sendReply, correlation: token, properties: error ? refusalOf(error) : OK });
  else if (error !== undefined) counts.unansweredRefusals++;
}

interface Route {
  readonly link: Link;
  readonly encoder: AmqpEncoder;
}

export class Producer implements ProducerListener {
  readonly id: number;
  readonly sessionId: number;
  readonly #context: OpenMqContext;
  readonly #address: string;
  readonly #scope: object;
  /** The client tells its producers apart by name alone, so one may serve both a queue and a topic. */
  readonly #routes: Record<DestinationKind, Route | undefined> = { queue: undefined, topic: undefined };
  /** Of the latest message. */
  #link!: Link;
  #credit = 0;
  #awaitsCredit = false;
  /** Why it has no links. Its next message opens one again. */
  #closedBy: WaybillError | undefined;
  #readOn: Task | undefined;
  #warnedAt = Number.NEGATIVE_INFINITY;

  constructor(context: OpenMqContext, address: string, sessionId: number, scope: object) {
    this.id = context.nextId();
    this.sessionId = sessionId;
    this.#context = context;
    this.#address = address;
    this.#scope = scope;
  }

  open(kind: DestinationKind, reply: Reply<undefined>): void {
    const context = this.#context;
    const { session, fromOpenMqName } = context.seat;
    const closedBy = this.#closedBy;
    this.#closedBy = undefined;
    const opened = awaiting<Link>(context, (link) => {
      if (link instanceof WaybillError) {
        this.#closedBy ??= closedBy;
        return reply(link);
      }
      if (context.isClosed || this.#closedBy !== undefined) {
        link.close();
        return reply(this.#closedBy ?? closed());
      }
      const to = toJmsAddress(this.#address, kind);
      const encoder = new AmqpEncoder({
        maxBodyBytes: session.maxBodyBytes,
        user: session.user.name,
        to,
        fromOpenMqName,
      });
      this.#routes[kind] = { link, encoder };
      this.#link = link;
      reply(undefined);
    });
    if (kind === "topic" && isPattern(this.#address)) FanOut.open(context, this.#address, this.#scope, this, opened);
    else session.openProducer({ address: this.#address, kind }, this.#scope, this, opened);
  }

  /** Whether `open` must come before this message. */
  lacksRouteFor(packet: Packet): boolean {
    return this.#routes[kindOf(packet)] === undefined;
  }

  /** The first grant, which may be none. */
  openCredit(): number {
    this.#credit = Math.min(MOST_CREDIT, this.#link.creditLimit());
    this.#awaitsCredit = this.#credit === 0;
    return this.#credit;
  }

  /** Takes a whole message, or the head of one whose body is to follow. Throws a WaybillError to refuse it. */
  send(packet: Packet, token: number, transaction: Transaction | undefined): void {
    if (--this.#credit < -MOST_CREDIT)
      throw new WaybillError("LIMIT_EXCEEDED", "The producer has no credit. Wait for it before sending.");
    const { link, encoder } = this.#routes[kindOf(packet)]!;
    this.#link = link;
    const isWhole = packet.end - packet.bodyStart === packet.bodyBytes;
    try {
      if (isWhole) encoder.write(out, packet);
      else encoder.writeUpToData(out, packet);
      const at = writeInSlices(link, out, token, transaction);
      this.addBody(out.bytes, at, out.length, isWhole, token, transaction);
    } finally {
      out.release();
    }
  }

  addBody(bytes: Buffer, start: number, end: number, isLast: boolean, token: number, transaction?: Transaction): void {
    if (this.#closedBy !== undefined) throw this.#closedBy;
    const link = this.#link;
    link.write(bytes, start, end, !isLast, token, transaction);
    if (!link.mayContinue()) this.#readOn ??= this.#context.hold();
  }

  /** Follows every message, whatever became of it. */
  afterSend(flags: number): void {
    this.#awaitsCredit ||= (flags & Flag.linkPaused) !== 0;
    if (this.#awaitsCredit) this.#grant();
  }

  onOutcome(token: number, error: WaybillError | undefined): void {
    answerSend(this.#context, token, error);
    if (error === undefined) return;
    const now = this.#context.clock.elapsed();
    if (now - this.#warnedAt < WARNING_GAP_MS) return;
    this.#warnedAt = now;
    this.#context.warn(error);
  }

  onRelief(): void {
    this.#readOn?.();
    this.#readOn = undefined;
    if (this.#awaitsCredit) this.#grant();
  }

  /** No packet can say so, so the client keeps its producer, and the destination may be back when it next sends. */
  onClosed(error: WaybillError): void {
    if (this.#closedBy !== undefined) return;
    this.#closedBy = error;
    for (const route of Object.values(this.#routes)) route?.link.close();
    this.#routes.queue = this.#routes.topic = undefined;
    this.onRelief();
  }

  close(): void {
    this.#awaitsCredit = false;
    this.onClosed(closed());
  }

  #grant(): void {
    const credit = this.#closedBy === undefined ? Math.min(MOST_CREDIT, this.#link.creditLimit()) : MOST_CREDIT;
    if (credit === 0) return;
    this.#credit = credit;
    this.#awaitsCredit = false;
    const properties = { JMQProducerID: long(this.id), JMQSize: int(credit), JMQBytes: long(-1) };
    this.#context.output.control({ type: PacketType.resumeFlow, properties });
  }
}

export function kindOf(packet: Packet): DestinationKind {
  return packet.has(Flag.queue) ? "queue" : "topic";
}
