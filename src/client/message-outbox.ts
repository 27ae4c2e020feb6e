// Sends a program's messages to one destination, and tells each caller what became of its own.

import type { DeliveryState } from "../amqp/performatives.ts";
import type { Value } from "../amqp/values.ts";
import { EMPTY } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { askerHasGone, type Destination, terminusOf } from "./destination.ts";
import { aborted, refusal } from "./failures.ts";
import type { Line } from "./line.ts";
import type { OutgoingMessage } from "./message-types.ts";
import { MessageWriter } from "./message-writer.ts";
import type { Fate } from "./numbering.ts";
import type { DeliveryOptions } from "./options.ts";
import { Outbox } from "./outbox.ts";
import { Parcel } from "./parcel.ts";
import type { Reel } from "./spool.ts";
import { Temporary } from "./temporary.ts";
import type { Transaction } from "./transaction.ts";
import { ignore, watch } from "./waiting.ts";

class Send extends Parcel {
  #resolve!: (id: string) => void;
  #reject!: (error: Error) => void;
  readonly promise = new Promise<string>((resolve, reject) => {
    this.#resolve = resolve;
    this.#reject = reject;
  });
  readonly #id: string;
  readonly #transaction: Transaction | undefined;
  /** Where it goes, if it answers another message. */
  readonly #replyTo: Destination | undefined;

  constructor(reel: Reel, start: number, id: string, transaction?: Transaction, replyTo?: Destination) {
    super(reel, start);
    this.#replyTo = replyTo;
    this.#id = id;
    this.#transaction = transaction;
    transaction?.onSend();
  }

  override get holdsUpClose(): boolean {
    return !this.isDone && this.#transaction?.failure === undefined;
  }

  override stateToSend(wake: Task): Uint8Array | undefined {
    const transaction = this.#transaction;
    if (transaction === undefined) return EMPTY;
    if (transaction.failure === undefined) return transaction.stateToSend(wake);
    // It is the commit that reports a failed transaction.
    this.#succeed();
    return EMPTY;
  }

  onAnswer(state: DeliveryState | undefined): void {
    const outcome = state?.kind === "transactional-state" ? state.outcome : state;
    if (outcome?.kind === "accepted") this.#succeed();
    else if (outcome?.kind === "rejected") this.fail(refusal(outcome.error));
    else
      this.fail(
        new WaybillError("REFUSED", "The broker did not take the message. Check that the address leads to a queue."),
      );
  }

  fail(error: WaybillError): void {
    if (this.isDone) return;
    this.isDone = true;
    // The commit reports it too, so a program need not await each send of a transaction.
    if (this.#transaction !== undefined) this.promise.catch(ignore);
    this.#reject(error);
    // The work stands even if nobody is left to hear of it. Otherwise its request would come again until it was dead.
    this.#transaction?.onSendDone(
      this.#replyTo !== undefined && askerHasGone(this.#replyTo, error) ? undefined : error,
    );
  }

  outlastsLink(wasSent: boolean): boolean {
    const transaction = this.#transaction;
    if (transaction === undefined) return !this.isDone;
    if (wasSent) transaction.fail(new WaybillError("CONNECTION_LOST", "One of its sends was cut off."));
    if (transaction.failure !== undefined) this.#succeed();
    return !this.isDone;
  }

  mustGoAgain(fate: Fate): boolean {
    if (fate === "took-effect") this.#succeed();
    return !this.isDone;
  }

  #succeed(): void {
    if (this.isDone) return;
    this.isDone = true;
    this.#resolve(this.#id);
    this.#transaction?.onSendDone();
  }
}

export class MessageOutbox extends Outbox<Send> {
  /** When the last message was posted, by `clock.elapsed`. */
  usedAt = 0;
  readonly #destination: Destination;
  readonly #writer: MessageWriter;

  constructor(line: Line, destination: Destination, defaults?: DeliveryOptions) {
    super(line);
    this.#destination = destination;
    this.#writer = new MessageWriter(line, destination, defaults);
  }

  /** Throws if the message cannot even be posted. */
  send(
    message: OutgoingMessage,
    transaction?: Transaction,
    signal?: AbortSignal,
    correlation?: Value,
  ): Promise<string> {
    if (this.failure !== undefined) throw this.failure;
    if (signal?.aborted) throw aborted(signal);
    this.line.unconfirmed.requireRoom();
    const reel = this.spool.next();
    const start = reel.length;
    let send: Send;
    try {
      const id = this.#writer.write(reel, message, correlation);
      send = new Send(reel, start, id, transaction, correlation === undefined ? undefined : this.#destination);
    } catch (error) {
      reel.length = start;
      reel.letGo();
      throw error;
    }
    transaction?.noteMessage(this.#writer.wasPersistent);
    if (signal !== undefined) {
      const stop = watch(0, () => send.fail(aborted(signal, " The message may still arrive.")), signal);
      send.promise.then(stop, stop);
    }
    this.usedAt = send.postedAt;
    this.post(send);
    return send.promise;
  }

  protected target() {
    if (!Temporary.isReady(this.#destination, this.line)) return undefined;
    return { kind: "target", ...terminusOf(this.#destination) } as const;
  }
}
