// Puts the messages that a bridge brings on a destination of this broker, and says at once whether each was taken.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { RESERVED_PREFIX } from "../../base/name-pattern.ts";
import { Assembler, type PieceSink } from "../../message/assembler.ts";
import { type Envelope, Property } from "../../message/envelope.ts";
import { ANY_REPORT } from "../../message/mq/constants.ts";
import { readDescriptor } from "../../message/mq/descriptor.ts";
import type { Client } from "../../router/client.ts";
import type { Destination } from "../../router/destination.ts";
import { Producer } from "../../router/producer.ts";
import type { Router } from "../../router/router.ts";
import { type Address, type ProducerListener, type Routing, UNCONFIRMED } from "../../router/shard.ts";
import type { Transaction } from "../../router/transactions.ts";
import { parseAddress } from "../../session/address.ts";
import { statedReplyTo } from "../../session/session-producer.ts";

export interface IntakeOptions {
  readonly client: Client;
  readonly destination: Destination;
  /** Whether its messages come from another broker, whose users have no rights here. */
  readonly isForeign: boolean;
  /** Whether a message may come twice, so that its duplicate id is to be heeded. */
  readonly mayRepeat: boolean;
  /** Asked of each whole message. False passes over it, and it may throw to refuse it. */
  admits?(message: Envelope): boolean;
  onRelief: Task;
  onClosed(error: WaybillError): void;
}

export class Intake implements PieceSink, ProducerListener {
  readonly producer: Producer;
  readonly onRelief: Task;
  readonly onClosed: (error: WaybillError) => void;
  /** That the next message joins. */
  transaction: Transaction | undefined;
  /** Where the next message's reports may go, if this broker has already judged that. */
  judgedReplyTo: Address | undefined;
  readonly #router: Router;
  readonly #options: IntakeOptions;
  readonly #assembler: Assembler;
  #refusal: WaybillError | undefined;

  constructor(router: Router, options: IntakeOptions) {
    const { client, destination } = options;
    this.#router = router;
    this.#options = options;
    this.onRelief = options.onRelief;
    this.onClosed = options.onClosed;
    this.#assembler = new Assembler(this, { maxBodyBytes: router.limits.maxMessageSize, arrivingBytes: 0 });
    const isMoving = destination.name.startsWith(RESERVED_PREFIX);
    const plain = { defaultUnit: undefined, series: undefined, isRelaying: !options.mayRepeat };
    this.producer = new Producer(router, { ...plain, client, destination, isMoving, listener: this });
  }

  /** With the last bytes of a message, returns why it was refused, if it was. It is not on the disk yet. */
  write(bytes: Buffer, start: number, end: number, more: boolean): WaybillError | undefined {
    try {
      if (this.#refusal === undefined) this.#assembler.write(bytes, start, end, more);
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.abort();
      this.#refusal = error;
    }
    if (more) return undefined;
    const refusal = this.#refusal;
    this.#refusal = undefined;
    return refusal;
  }

  /** Drops the message that was arriving. */
  abort(): void {
    this.#refusal = undefined;
    this.#assembler.reset();
    this.producer.discardPieces();
  }

  close(): void {
    this.abort();
    this.producer.close();
  }

  onFirstPiece(message: Envelope): void {
    this.producer.addFirstPiece(message, this.#routingOf(message));
  }

  onPiece(bytes: Buffer, start: number, end: number): void {
    this.producer.addPiece(bytes, start, end);
  }

  onMessage(message: Envelope): void {
    if (this.#options.admits?.(message) === false) {
      this.producer.discardPieces();
      return;
    }
    const { transaction } = this;
    const [failure, work] = [transaction?.failure, transaction?.work];
    this.producer.send(message, UNCONFIRMED, this.#routingOf(message), transaction);
    // A message that is refused is no part of the batch, which must still commit unless it has been rolled back.
    if (transaction !== undefined && this.#refusal !== undefined && transaction.work === work)
      transaction.failure = failure;
  }

  onOutcome(_token: number, error: WaybillError | undefined): void {
    this.#refusal = error;
  }

  /**
   * A foreign reply-to names a queue over there. Reports follow it only if that is also a remote destination here, and
   * are otherwise given an address that cannot exist, which makes dead messages of them.
   */
  #routingOf(message: Envelope): Routing | undefined {
    // Nobody has checked the right to any other reply-to, and a remote destination would open a way back to it.
    if (!message.has(Property.replyTo) || ((readDescriptor(message)?.report ?? 0) & ANY_REPORT) === 0) return undefined;
    if (this.judgedReplyTo !== undefined) return { to: undefined, replyTo: this.judgedReplyTo };
    const [text, kind] = statedReplyTo(message);
    const stated = parseAddress(text, kind, false);
    const isUsable =
      !(stated instanceof WaybillError) &&
      !stated.name.startsWith(RESERVED_PREFIX) &&
      (!this.#options.isForeign || this.#router.catalogue.find(stated)?.policy.outbound !== undefined);
    return { to: undefined, replyTo: isUsable ? stated : { name: `${RESERVED_PREFIX}bridged.${text}`, kind } };
  }
}
