// A client's sends: each message is gathered, checked against what its user may do, and passed to the shard.

import { numberOf, textOf } from "../amqp/values.ts";
import type { Task } from "../base/clock.ts";
import { notAllowed, WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { Assembler, type AssemblyLimits, type PieceSink } from "../message/assembler.ts";
import { type Envelope, Property } from "../message/envelope.ts";
import { JmsKey } from "../message/jms-annotations.ts";
import type {
  Address,
  DestinationKind,
  ProducerListener,
  Routing,
  ShardProducer,
  ShardTransaction,
  User,
} from "../router/shard.ts";
import { parseAddress } from "./address.ts";
import type { MessageCounts } from "./message-counts.ts";

const JMS_KINDS: readonly DestinationKind[] = ["queue", "topic", "queue", "topic"];

export interface SenderContext extends AssemblyLimits {
  readonly user: User;
  readonly counts: MessageCounts;
  /** Reads an address that a message names, if the user may send there. */
  admitTarget(text: string, kind: DestinationKind | undefined, message: Envelope): Address | WaybillError;
  /** Reads a reply-to, if the user may have reports sent there. */
  admitReplyTo(text: string, kind: DestinationKind | undefined): Address | WaybillError;
}

export class SessionProducer implements PieceSink {
  /** Whether a refusal can come later than its send, as from another node. */
  readonly refusesLate: boolean;
  readonly #shardProducer: ShardProducer;
  readonly #context: SenderContext;
  readonly #counts: MessageCounts;
  readonly #onClose: Task | undefined;
  readonly #isAnonymous: boolean;
  readonly #listener: ProducerListener;
  readonly #assembler: Assembler;
  #token = 0;
  #transaction: ShardTransaction | undefined;
  /** Why the message that is still arriving will be refused. */
  #refusal: WaybillError | undefined;

  constructor(
    shardProducer: ShardProducer,
    context: SenderContext,
    isAnonymous: boolean,
    listener: ProducerListener,
    onClose?: Task,
  ) {
    this.#shardProducer = shardProducer;
    this.refusesLate = shardProducer.mayYetRefuse !== undefined;
    this.#context = context;
    this.#counts = context.counts;
    this.#onClose = onClose;
    this.#isAnonymous = isAnonymous;
    this.#listener = listener;
    this.#assembler = new Assembler(this, context);
  }

  /**
   * Takes the next bytes of an AMQP-encoded message. Its outcome comes with the token given for its last bytes,
   * except that one which is too large is refused at once.
   */
  write(bytes: Buffer, start: number, end: number, more: boolean, token: number, transaction?: ShardTransaction): void {
    this.#token = token;
    this.#transaction = transaction;
    this.#counts.countIn(end - start, !more);
    try {
      if (this.#refusal === undefined) this.#assembler.write(bytes, start, end, more);
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.refuse(error);
      transaction?.fail(error);
      if (more && error.code === "MESSAGE_TOO_LARGE") this.#listener.onOutcome(token, error);
    }
    const refusal = this.#refusal;
    if (more || refusal === undefined) return;
    this.#refusal = undefined;
    transaction?.fail(refusal);
    this.#listener.onOutcome(token, refusal);
  }

  /** Drops what has arrived of a message, and answers with this error when the rest has. */
  refuse(error: WaybillError): void {
    this.abort();
    this.#refusal = error;
  }

  /** Drops the message that was arriving. */
  abort(): void {
    this.#refusal = undefined;
    this.#assembler.reset();
    this.#shardProducer.discardPieces();
  }

  creditLimit(): number {
    return this.#shardProducer.creditLimit();
  }

  mayContinue(): boolean {
    return this.#shardProducer.mayContinue();
  }

  mayYetRefuse(isAheadOfSend: boolean): boolean {
    return this.refusesLate && this.#shardProducer.mayYetRefuse!(isAheadOfSend);
  }

  close(): void {
    this.abort();
    this.#onClose?.();
    this.#shardProducer.close();
  }

  onFirstPiece(message: Envelope): void {
    this.#shardProducer.addFirstPiece(message, this.#admit(message));
  }

  onPiece(bytes: Buffer, start: number, end: number): void {
    this.#shardProducer.addPiece(bytes, start, end);
  }

  onMessage(message: Envelope): void {
    this.#shardProducer.send(message, this.#token, this.#admit(message), this.#transaction);
  }

  /** Throws if the user may not send this message. */
  #admit(message: Envelope): Routing | undefined {
    if (message.has(Property.userId)) this.#checkUserId(message);
    const replyToMatters =
      message.has(Property.replyTo) && (message.hasMqProperties || this.#shardProducer.wantsReplyTo);
    if (!this.#isAnonymous && !replyToMatters) return undefined;
    return {
      to: this.#isAnonymous ? this.#admitTo(message) : undefined,
      replyTo: replyToMatters ? this.#admitReplyTo(message) : undefined,
    };
  }

  #admitReplyTo(message: Envelope): Address | WaybillError {
    return this.#context.admitReplyTo(...statedReplyTo(message));
  }

  #admitTo(message: Envelope): Address {
    const to = textOf(message.property(Property.to));
    if (to === undefined) {
      throw new WaybillError(
        "ADDRESS_INVALID",
        'Neither the link nor the message has an address. Set the message\'s "to".',
      );
    }
    const kind = JMS_KINDS[numberOf(message.annotation(JmsKey.destinationKind)) ?? -1];
    const address = this.#context.admitTarget(to, kind, message);
    if (address instanceof WaybillError) throw address;
    return address;
  }

  #checkUserId(message: Envelope): void {
    const value = message.property(Property.userId);
    const claimed = value instanceof Uint8Array ? Buffer.from(value).toString() : textOf(value);
    if (claimed === "" || claimed === this.#context.user.name) return;
    throw notAllowed(
      `The message's user-id is ${quote(claimed ?? "")}, but its sender is ${quote(this.#context.user.name)}. Leave it out, or make it match.`,
    );
  }
}

export function statedReplyTo(message: Envelope): [text: string, kind: DestinationKind | undefined] {
  return [
    textOf(message.property(Property.replyTo)) ?? "",
    JMS_KINDS[numberOf(message.annotation(JmsKey.replyToKind)) ?? -1],
  ];
}

/** For a message that is sent on by the broker. Its sender's right to that address was checked when it was first sent. */
export function replyToOf(message: Envelope): Routing["replyTo"] {
  return message.has(Property.replyTo) ? parseAddress(...statedReplyTo(message), false) : undefined;
}
