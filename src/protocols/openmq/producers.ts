// The producers of one connection, and the message that is arriving. A large one is never whole in memory, unless it
// has to be inflated or parsed.

import { WaybillError } from "../../base/errors.ts";
import { bodyTooLarge } from "../../message/assembler.ts";
import { type Transaction, UNCONFIRMED } from "../../session/session.ts";
import { limitCount } from "../refusals.ts";
import type { OpenMqContext } from "./context.ts";
import { hasFlatBody } from "./conversion/to-amqp.ts";
import { closed } from "./link.ts";
import { answerSend, kindOf, Producer } from "./producer.ts";
import type { Request } from "./request.ts";
import type { Transactions } from "./transactions.ts";
import { Item, Status } from "./wire/constants.ts";
import type { Packet } from "./wire/packet.ts";
import { int, long } from "./wire/properties.ts";

export class Producers {
  readonly byId = new Map<number, Producer>();
  readonly #context: OpenMqContext;
  readonly #transactions: Transactions;
  readonly #sessions: ReadonlyMap<number, object>;
  #hasWarnedOfStray = false;
  // Of the message that is arriving.
  #producer: Producer | undefined;
  #transaction: Transaction | undefined;
  #token = UNCONFIRMED;
  #flags = 0;
  #refusal: WaybillError | undefined;

  constructor(context: OpenMqContext, transactions: Transactions, sessions: ReadonlyMap<number, object>) {
    this.#sessions = sessions;
    this.#context = context;
    this.#transactions = transactions;
  }

  add(request: Request): void {
    const context = this.#context;
    limitCount(this.byId.size, "producers");
    const { name, kind } = request.destination();
    const sessionId = request.id("JMQSessionID");
    const scope = this.#sessions.get(sessionId) ?? this;
    const producer = new Producer(context, context.seat.fromOpenMqName(name), sessionId, scope);
    producer.open(kind, (error) => {
      if (error !== undefined) {
        context.warn(error);
        return request.refuse(error, error.code === "LIMIT_EXCEEDED" ? Status.notAllowed : undefined);
      }
      this.byId.set(producer.id, producer);
      request.answer({
        JMQProducerID: long(producer.id),
        JMQSize: int(producer.openCredit()),
        JMQBytes: long(-1),
        JMQDestinationID: `${kind === "queue" ? "Q" : "T"}:${name}`,
      });
    });
  }

  remove(id: number): void {
    this.byId.get(id)?.close();
    this.byId.delete(id);
  }

  /** Of one session, or all. */
  close(sessionId?: number): void {
    for (const producer of this.byId.values())
      if (sessionId === undefined || producer.sessionId === sessionId) this.remove(producer.id);
  }

  send(packet: Packet): void {
    const producer = this.#producerOf(packet);
    if (producer?.lacksRouteFor(packet)) {
      const copy = packet.copy();
      producer.open(kindOf(packet), (error) => {
        if (this.#context.isClosed) return;
        this.#begin(copy, producer, error);
        this.#finish();
      });
      return;
    }
    this.#begin(packet, producer);
    this.#finish();
  }

  takesInPieces(head: Packet): boolean {
    const producer = this.#producerOf(head);
    const mustBeWhole = !hasFlatBody(head) || producer?.lacksRouteFor(head);
    if (mustBeWhole && head.bodyBytes <= this.#context.seat.session.maxBodyBytes) return false;
    this.#begin(head, producer);
    return true;
  }

  onBody(bytes: Buffer, start: number, end: number, isLast: boolean): void {
    try {
      if (this.#refusal === undefined)
        this.#producer!.addBody(bytes, start, end, isLast, this.#token, this.#transaction);
    } catch (error) {
      this.#refuse(error);
    }
    if (isLast) this.#finish();
  }

  #producerOf(packet: Packet): Producer | undefined {
    return this.byId.get(packet.number(Item.producerId));
  }

  #begin(packet: Packet, producer: Producer | undefined, refusal?: WaybillError): void {
    const { maxBodyBytes } = this.#context.seat.session;
    const transactionId = packet.number(Item.transactionId);
    this.#producer = producer;
    this.#token = packet.wantsReply ? packet.correlation : UNCONFIRMED;
    this.#flags = packet.flags;
    this.#transaction = undefined;
    this.#refusal = undefined;
    try {
      if (transactionId !== 0) this.#transaction = this.#transactions.join(transactionId).transaction;
      if (producer === undefined || refusal !== undefined) throw refusal ?? closed();
      if (packet.bodyBytes > maxBodyBytes) throw bodyTooLarge(maxBodyBytes);
      producer.send(packet, this.#token, this.#transaction);
    } catch (error) {
      this.#refuse(error);
    }
  }

  #refuse(error: unknown): void {
    if (!(error instanceof WaybillError)) throw error;
    this.#refusal = error;
    this.#transaction?.fail(error);
  }

  #finish(): void {
    const producer = this.#producer;
    const refusal = this.#refusal;
    if (producer === undefined) {
      answerSend(this.#context, this.#token, refusal);
      if (!this.#hasWarnedOfStray) this.#context.warn(refusal!);
      this.#hasWarnedOfStray = true;
    } else if (refusal !== undefined) producer.onOutcome(this.#token, refusal);
    producer?.afterSend(this.#flags);
  }
}
