// A producer as a session sees it in a cluster. A message passes straight to its member's producer, and is copied
// and held only while that is not known or not open.

import { WaybillError } from "../../base/errors.ts";
import { Envelope } from "../../message/envelope.ts";
import { isWorthWaiting } from "../../router/outbound.ts";
import type { DestinationKind, ProducerListener, ProducerRequest, Routing, ShardProducer } from "../../router/shard.ts";
import { type Connection, connectionEnded } from "./connection.ts";
import { type DestinationOutlet, Leg } from "./outlet.ts";
import type { Work } from "./place.ts";
import type { FrontTransaction } from "./transaction.ts";

/** Where a producer's messages go: one outlet, or one for each address that they name. */
export interface Outlets {
  readonly kind: DestinationKind | undefined;
  readonly wantsReplyTo: boolean;
  /** Undefined while it is being opened, after which the hold is resumed. */
  for(routing: Routing | undefined): DestinationOutlet | WaybillError | undefined;
  /** The message is next to go, as opposed to being prepared for. */
  onSending(outlet: DestinationOutlet): void;
  /** Where the next message will go, if that is known. */
  soleLeg(): Leg | undefined;
  creditLimit(): number;
  close(): void;
}

/** A large message on its way to a member. */
class Passage implements Work {
  leg!: Leg | WaybillError;
  isArriving = true;
  transaction: FrontTransaction | undefined;

  get isOpen(): boolean {
    return this.isArriving || this.transaction?.isOpen === true;
  }
}

const envelope = new Envelope();

export class FrontProducer implements ShardProducer {
  readonly kind: DestinationKind | undefined;
  readonly wantsReplyTo: boolean;
  readonly #forwarded: ProducerRequest["forwarded"];
  readonly #connection: Connection;
  readonly #outlets: Outlets;
  readonly #listener: ProducerListener;
  #passage: Passage | undefined;
  /** Whether pieces have been given since the last send, held ones included. */
  #hasPieces = false;
  #lastLeg: Leg | undefined;
  /** Of the message that was last given a leg. */
  #isDuplicate = false;
  /** A large message's transaction is known only at its end. It is most likely that of the last. */
  #lastTransaction: FrontTransaction | undefined;
  /** A forwarder will send the refused message again, and no later one may overtake it. */
  #standingRefusal: WaybillError | undefined;
  #isClosed = false;

  constructor(connection: Connection, request: ProducerRequest, outlets: Outlets, listener: ProducerListener) {
    this.kind = outlets.kind;
    this.wantsReplyTo = outlets.wantsReplyTo;
    this.#forwarded = request.forwarded;
    this.#connection = connection;
    this.#outlets = outlets;
    this.#listener = listener;
  }

  addFirstPiece(message: Envelope, routing: Routing | undefined): void {
    this.#hasPieces = true;
    if (this.#connection.hold.isEmpty && this.#begin(message, routing)) return;
    this.#prepareFor(message, routing);
    this.#holdCopy(message, (copy) => this.#begin(copy, routing));
  }

  addPiece(bytes: Buffer, start: number, end: number): void {
    const { hold } = this.#connection;
    if (hold.isEmpty) {
      this.#carrier()?.addPiece(bytes, start, end);
      return;
    }
    const copy = Buffer.copyBytesFrom(bytes, start, end - start);
    hold.inTurn(() => this.#carrier()?.addPiece(copy, 0, copy.length), copy.length);
  }

  discardPieces(): void {
    if (!this.#hasPieces) return;
    this.#hasPieces = false;
    this.#connection.hold.inTurn(() => {
      this.#carrier()?.discardPieces();
      this.#endPassage();
    });
  }

  send(
    message: Envelope,
    token: number,
    routing: Routing | undefined,
    transaction: FrontTransaction | undefined,
  ): void {
    const isLarge = this.#hasPieces;
    this.#hasPieces = false;
    if (this.#connection.hold.isEmpty && this.#pass(message, token, routing, transaction)) return;
    // A large one's way is found at its first piece, so nothing would ever end a second look-up.
    if (!isLarge) this.#prepareFor(message, routing);
    this.#holdSend(message, token, routing, transaction);
  }

  creditLimit(): number {
    return this.#outlets.creditLimit();
  }

  mayContinue(): boolean {
    const { hold } = this.#connection;
    return (hold.isEmpty || hold.hasRoomFor(this.#listener)) && (this.#lastLeg?.producer?.mayContinue() ?? true);
  }

  mayYetRefuse(isAheadOfSend: boolean): boolean {
    const { hold } = this.#connection;
    const leg = this.#lastLeg;
    if (!hold.isEmpty) {
      hold.inTurn(() => this.#listener.onRelief());
      return true;
    }
    if (isAheadOfSend && leg === this.#outlets.soleLeg()) return false;
    return leg?.producer?.mayYetRefuse?.(false) ?? false;
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.discardPieces();
    this.#connection.hold.forget(this.#listener);
    this.#connection.hold.inTurn(() => this.#outlets.close());
  }

  /** Apart from `send`, which would otherwise pay for the closure's variables each time. */
  #holdSend(
    message: Envelope,
    token: number,
    routing: Routing | undefined,
    transaction: FrontTransaction | undefined,
  ): void {
    this.#holdCopy(message, (copy) => this.#pass(copy, token, routing, transaction));
  }

  #prepareFor(message: Envelope, routing: Routing | undefined): void {
    const outlet = this.#outlets.for(routing);
    if (outlet !== undefined && !(outlet instanceof WaybillError)) outlet.prepareFor(message);
  }

  #holdCopy(message: Envelope, attempt: (copy: Envelope) => boolean): void {
    const bytes = Buffer.from(message.bytes.subarray(message.start, message.end));
    this.#connection.hold.add(() => attempt(envelope.read(bytes, 0, bytes.length)), bytes.length);
  }

  #legFor(
    message: Envelope,
    routing: Routing | undefined,
    transaction: FrontTransaction | undefined,
    work: Work | undefined,
  ): Leg | WaybillError | undefined {
    if (this.#connection.hold.isAbandoned) return connectionEnded();
    const outlet = this.#standingRefusal ?? this.#outlets.for(routing);
    if (outlet === undefined || outlet instanceof WaybillError) return outlet;
    this.#outlets.onSending(outlet);
    const leg = outlet.legFor(message, transaction, work);
    if (leg instanceof Leg) this.#lastLeg = leg;
    this.#isDuplicate = outlet.isDuplicate;
    return leg;
  }

  #begin(message: Envelope, routing: Routing | undefined): boolean {
    const passage = new Passage();
    const transaction = this.#lastTransaction?.isOpen ? this.#lastTransaction : undefined;
    const leg = this.#legFor(message, routing, transaction, passage);
    if (leg === undefined) return false;
    passage.leg = leg;
    this.#passage = passage;
    this.#carrier()?.addFirstPiece(message, routing);
    return true;
  }

  #carrier(): ShardProducer | undefined {
    const leg = this.#passage?.leg;
    return leg instanceof Leg ? leg.producer : undefined;
  }

  #endPassage(transaction?: FrontTransaction): void {
    const passage = this.#passage;
    this.#passage = undefined;
    if (passage === undefined) return;
    passage.isArriving = false;
    passage.transaction = transaction;
  }

  #pass(
    message: Envelope,
    token: number,
    routing: Routing | undefined,
    transaction: FrontTransaction | undefined,
  ): boolean {
    const leg = this.#passage?.leg ?? this.#legFor(message, routing, transaction, transaction);
    if (leg === undefined) return false;
    if (this.#passage !== undefined) this.#endPassage(transaction);
    this.#lastTransaction = transaction;
    if (leg instanceof Leg && leg.producer !== undefined) {
      // Its member drops it, so that it is counted, numbered and confirmed as any duplicate is.
      const told = this.#isDuplicate ? { to: routing?.to, replyTo: routing?.replyTo, isDuplicate: true } : routing;
      leg.producer.send(message, token, told, transaction?.on(leg.shard));
      return true;
    }
    const error = leg instanceof Leg ? leg.error! : leg;
    if (this.#forwarded !== undefined && isWorthWaiting(error, this.#forwarded)) this.#standingRefusal = error;
    transaction?.fail(error);
    this.#listener.onOutcome(token, error);
    return true;
  }
}
