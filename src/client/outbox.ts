// A sending link's messages, from the call that gives each until its answer, across reconnections.
// Invariant: messages go out in order, and none is sent again before the broker has been asked about it.

import { Capability, NUMBERS_REMEMBERED } from "../amqp/extensions.ts";
import { type Attach, type DeliveryState, SenderSettleMode } from "../amqp/performatives.ts";
import type { Sender, SenderHandler } from "../amqp/sender.ts";
import { EMPTY } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import { Fifo } from "../base/fifo.ts";
import { SlidingMap } from "../base/sliding-map.ts";
import { KeptLink } from "./kept-link.ts";
import { type Fate, Numbering } from "./numbering.ts";
import type { Parcel } from "./parcel.ts";
import { Spool } from "./spool.ts";
import { Deferred, ignore, within } from "./waiting.ts";
import type { Wire } from "./wire.ts";

const SOURCE = { kind: "source", outcomes: ["amqp:accepted:list", "amqp:rejected:list"] } as const;

export abstract class Outbox<P extends Parcel> extends KeptLink<Sender> implements SenderHandler {
  protected readonly spool = new Spool();
  #unsent = new Fifo<P>();
  /** By token, which counts up. */
  readonly #unanswered = new SlidingMap<P>();
  #nextToken = 0;
  #oldestToken = 0;
  /** The message that is partly sent, and how far. */
  #partial: P | undefined;
  #position = 0;
  #numbering: Numbering | undefined;
  #emptied: Deferred | undefined;

  /** Undefined if the link cannot be asked for yet. */
  protected abstract target(): Attach["target"];

  /** The broker that has just answered the attach cannot tell what earlier links did. */
  protected onUnknownToBroker(): void {}

  get isEmpty(): boolean {
    return this.#unsent.size + this.#unanswered.size === 0;
  }

  /** Resolves once every message has had its answer, or at once if nobody needs those that are due. */
  async emptied(): Promise<void> {
    const parcels = [...this.#tokens.map((token) => this.#unanswered.get(token)!), ...this.#unsent.toArray()];
    if (!parcels.some((parcel) => parcel.holdsUpClose)) return;
    this.#emptied ??= new Deferred();
    await this.#emptied.promise;
  }

  protected post(parcel: P): void {
    this.line.unconfirmed.add(parcel.size);
    this.#unsent.push(parcel);
    if (this.link === undefined) this.restore();
    else this.onSendable();
  }

  protected attach(wire: Wire, isAwaited: boolean): Sender | undefined {
    const target = this.isEmpty && !isAwaited ? undefined : this.target();
    if (target === undefined) return undefined;
    this.#numbering = wire.offers(Capability.numberedLinks) ? (this.#numbering ?? new Numbering()) : undefined;
    const link = wire.session.newSender(this.line.newName());
    const properties = this.#numbering?.attachProperties();
    link.attach({ source: SOURCE, target, senderSettleMode: SenderSettleMode.unsettled, properties }, this);
    return link;
  }

  override onAttached(): void {
    const link = this.link!;
    const wasResuming = this.#numbering?.isKnown;
    const fateOf = this.#numbering?.read(link.remote!);
    if (fateOf === undefined) this.onUnknownToBroker();
    this.#resolveUnanswered((parcel) => (parcel.number > 0 && fateOf?.(parcel.number)) || "unknown");
    if (fateOf === undefined && wasResuming) {
      this.#numbering = undefined;
      this.link = undefined;
      link.handler = undefined;
      link.close();
      this.restore();
    } else {
      super.onAttached();
    }
  }

  readonly onSendable = (): void => {
    const { link } = this;
    while (link?.canSend()) {
      const parcel = this.#partial ?? this.#begin(link);
      if (parcel === undefined) return;
      const start = this.#position;
      this.#position = Math.min(parcel.end, start + link.frameBytes);
      this.#partial = this.#position < parcel.end ? parcel : undefined;
      link.send(parcel.reel.bytes, start, this.#position, (this.#nextToken - 1) >>> 0, this.#partial !== undefined);
    }
  };

  onOutcome(token: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void {
    if (!settled) this.link?.settle(deliveryId, state);
    const parcel = this.#unanswered.take(token);
    if (parcel === undefined) return;
    // The answer to a message that is still going out must not free the bytes that are left.
    if (parcel === this.#partial) parcel.reel.hold();
    parcel.onAnswer(state);
    this.#retire(parcel);
    if (this.#unsent.size > 0) this.onSendable();
  }

  override onLost(error: WaybillError): void {
    super.onLost(error);
    this.#partial = undefined;
    for (const token of this.#tokens) if (!this.#unanswered.get(token)!.outlastsLink(true)) this.#drop(token);
    for (let left = this.#unsent.size; left > 0; left--) {
      const parcel = this.#unsent.first!;
      if (parcel.outlastsLink(false)) this.#unsent.push(this.#unsent.shift()!);
      else this.#retire(this.#unsent.shift()!);
    }
  }

  override onRefused(error: WaybillError): void {
    const wasAttached = this.link?.remote?.target !== undefined && this.failure === undefined;
    const [oldest] = this.#tokens;
    super.onRefused(error);
    this.#partial = undefined;
    if (wasAttached && error.code === "MESSAGE_TOO_LARGE" && oldest !== undefined) {
      // Every earlier answer came before the detach, so the oldest is the cause, and the rest deserve a new link.
      this.#drop(oldest, error);
      this.onLost(error);
      queueMicrotask(() => this.restore());
      return;
    }
    for (const token of this.#tokens) this.#drop(token, wasAttached ? error : mayHaveArrived(error));
    while (this.#unsent.size > 0) this.#retire(this.#unsent.shift()!, error);
  }

  override onSessionRefused(error: WaybillError): void {
    // One of them may be the cause, and sending it again would end every session from now on.
    for (const token of this.#tokens) this.#drop(token, mayHaveArrived(error));
  }

  override onTick(now: number): void {
    const { sendTimeoutMs } = this.line.settings;
    super.onTick(now);
    if (sendTimeoutMs === 0 || this.isEmpty) return;
    const isLate = (parcel: P | undefined): boolean => parcel !== undefined && now - parcel.postedAt >= sendTimeoutMs;
    const late = (): WaybillError => {
      const cause = this.isAttached ? "It may be short of room, or the destination full" : "It cannot be reached";
      return new WaybillError("TIMEOUT", `The broker did not confirm within ${sendTimeoutMs} ms. ${cause}.`);
    };
    for (const token of this.#tokens) {
      const parcel = this.#unanswered.get(token)!;
      if (!isLate(parcel)) break;
      if (!parcel.isDone) parcel.fail(mayHaveArrived(late()));
      // Once its link is gone, nothing more will be learned that anyone waits for.
      if (!this.isAttached) this.#drop(token);
    }
    const error = isLate(this.#unsent.first) ? late() : undefined;
    while (isLate(this.#unsent.first)) this.#retire(this.#unsent.shift()!, error);
  }

  get #tokens(): number[] {
    return this.#unanswered.keys(this.#nextToken);
  }

  /** Takes the next message that may go out now. */
  #begin(link: Sender): P | undefined {
    const largest = link.remote!.maxMessageSize || Number.POSITIVE_INFINITY;
    for (let parcel = this.#unsent.first; parcel !== undefined; parcel = this.#unsent.first) {
      const state = parcel.isDone ? EMPTY : parcel.stateToSend(this.onSendable);
      if (state === undefined || !this.#hasNumberFree()) return undefined;
      this.#unsent.shift();
      if (parcel.isDone || parcel.size > largest) {
        this.#retire(parcel, parcel.isDone ? undefined : tooLarge(parcel.size, largest));
        continue;
      }
      link.state = state;
      parcel.number = parcel.takesNumber ? (this.#numbering?.take() ?? 0) : 0;
      this.#unanswered.add(this.#nextToken, parcel, 0);
      this.#nextToken = (this.#nextToken + 1) >>> 0;
      this.#position = parcel.start;
      return parcel;
    }
    return undefined;
  }

  #hasNumberFree(): boolean {
    while ((this.#nextToken - this.#oldestToken) >>> 0 >= NUMBERS_REMEMBERED - 1) {
      if (this.#unanswered.get(this.#oldestToken) !== undefined) return false;
      this.#oldestToken = (this.#oldestToken + 1) >>> 0;
    }
    return true;
  }

  #resolveUnanswered(fateOf: (parcel: P) => Fate): void {
    const queue = new Fifo<P>();
    for (const token of this.#tokens) {
      const parcel = this.#unanswered.get(token)!;
      const fate = fateOf(parcel);
      if (parcel.isDone || !parcel.mustGoAgain(fate)) {
        this.#drop(token);
        continue;
      }
      if (fate === "not-stored") {
        const { size } = parcel;
        parcel.markAsRepeat(this.spool.next());
        this.line.unconfirmed.add(parcel.size);
        this.line.unconfirmed.remove(size);
      }
      queue.push(this.#unanswered.take(token)!);
    }
    while (this.#unsent.size > 0) queue.push(this.#unsent.shift()!);
    this.#unsent = queue;
  }

  #drop(token: number, error?: WaybillError): void {
    this.#retire(this.#unanswered.take(token)!, error);
  }

  #retire(parcel: P, error?: WaybillError): void {
    if (error !== undefined) parcel.fail(error);
    parcel.reel.letGo();
    this.line.unconfirmed.remove(parcel.size);
    if (this.#emptied === undefined || !this.isEmpty) return;
    this.#emptied.resolve();
    this.#emptied = undefined;
  }

  /** Waits for the answers that are due, within the time that a close may take, and then ends the link. */
  async close(reason: WaybillError): Promise<void> {
    await within(this.line.settings.closeTimeoutMs, this.emptied()).catch(ignore);
    await this.end(reason).catch(ignore);
  }
}

function mayHaveArrived(error: WaybillError): WaybillError {
  const message = `${error.message} The message had been sent, and may have arrived.`;
  return new WaybillError(error.code, message, { cause: error, reason: error.reason });
}

function tooLarge(size: number, largest: number): WaybillError {
  const message = `A message of ${size} bytes is over the broker's limit of ${largest}. Split it, or raise that limit.`;
  return new WaybillError("MESSAGE_TOO_LARGE", message);
}
