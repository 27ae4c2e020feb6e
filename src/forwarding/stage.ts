// Keeps messages that have their numbers from the link until the journal holds those numbers.

import type { Sender } from "../amqp/sender.ts";
import { ByteBuffer } from "../base/byte-buffer.ts";
import { KIB, MIB } from "../base/bytes.ts";
import { coalesce, type Task } from "../base/clock.ts";
import { Fifo } from "../base/fifo.ts";
import type { RouterContext } from "../router/context.ts";

const BATCH_BYTES = 224 * KIB;
const MOST_BYTES = 5 * MIB;

export type ForwardingLink = Pick<
  Sender,
  "attach" | "remote" | "credit" | "canSend" | "send" | "settle" | "suspend" | "close" | "isDetachedByPeer"
>;

class Batch {
  readonly buffer = new ByteBuffer();
  /** For each piece: where it ends, and its message's number, which is negative unless the piece is the last. */
  readonly pieces: number[] = [];
  sent = 0;
  isCleared = false;
}

export class Stage {
  /** The messages of which nothing has been sent. They have the latest numbers. */
  unsent = 0;
  readonly #store: RouterContext["store"];
  readonly #link: ForwardingLink;
  readonly #onRoom: Task;
  readonly #waitsForJournal: boolean;
  readonly #batches = new Fifo<Batch>();
  readonly #closeSoon: Task;
  #open: Batch | undefined;
  /** The memory that the batches hold, which for a trickle of small messages is far more than their content. */
  #bytes = 0;
  #isAdding = false;
  #isSending = false;

  constructor({ store, clock }: RouterContext, link: ForwardingLink, waitsForJournal: boolean, onRoom: Task) {
    this.#store = store;
    this.#link = link;
    this.#waitsForJournal = waitsForJournal;
    this.#onRoom = onRoom;
    this.#closeSoon = coalesce(clock, () => this.#close());
  }

  get hasRoom(): boolean {
    return this.#bytes < MOST_BYTES;
  }

  add(number: number, bytes: Buffer, start: number, end: number, isLast: boolean): void {
    const held = this.#open?.buffer.bytes.length ?? 0;
    if (this.#open === undefined) {
      this.#open = new Batch();
      this.#open.buffer.reserve(Math.max(BATCH_BYTES, end - start));
      this.#batches.push(this.#open);
      this.#closeSoon();
    }
    const { buffer, pieces } = this.#open;
    buffer.append(bytes, start, end);
    pieces.push(buffer.length, isLast ? number : -number);
    this.#bytes += buffer.bytes.length - held;
    if (!this.#isAdding) this.unsent++;
    this.#isAdding = !isLast;
    if (buffer.length >= BATCH_BYTES) this.#close();
  }

  /** Sends what may be sent. */
  flow(): void {
    const link = this.#link;
    for (let batch = this.#batches.first; batch?.isCleared; batch = this.#batches.first) {
      const { buffer, pieces } = batch;
      for (; batch.sent < pieces.length; batch.sent += 2) {
        if (!link.canSend()) return;
        const number = pieces[batch.sent + 1]!;
        if (!this.#isSending) this.unsent--;
        this.#isSending = number < 0;
        const start = batch.sent === 0 ? 0 : pieces[batch.sent - 2]!;
        link.send(buffer.bytes, start, pieces[batch.sent]!, Math.abs(number), this.#isSending);
      }
      this.#bytes -= buffer.bytes.length;
      buffer.release();
      this.#batches.shift();
      this.#onRoom();
    }
  }

  #close(): void {
    const batch = this.#open;
    if (batch === undefined) return;
    this.#open = undefined;
    const onSynced = (): void => {
      batch.isCleared = true;
      this.flow();
    };
    if (this.#waitsForJournal) this.#store.whenSynced({ onSynced }, 0);
    else onSynced();
  }
}
