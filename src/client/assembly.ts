// Joins the frames of an arriving message in a buffer of its own, copying each byte once where that is possible.

import { ProtocolError } from "../amqp/conditions.ts";
import { Reader } from "../amqp/reader.ts";
import { copyBytes, EMPTY, MIB } from "../base/bytes.ts";
import { Envelope } from "../message/envelope.ts";

/** A larger claim is not believed until the bytes come. */
const LARGEST_FORESEEN = 256 * MIB;

const envelope = new Envelope();
const reader = new Reader();

export class Assembly {
  length = 0;
  #bytes = EMPTY;

  /** Returns the message once its last piece has been added. */
  add(piece: Buffer, start: number, end: number, more: boolean): Buffer | undefined {
    const needed = this.length + end - start;
    if (needed > this.#bytes.length) {
      const foreseen = !more ? needed : this.length === 0 ? foreseenSize(piece, start, end) : 2 * needed;
      const larger = Buffer.allocUnsafe(Math.max(needed, foreseen));
      copyBytes(this.#bytes, 0, this.length, larger, 0);
      this.#bytes = larger;
    }
    this.length = copyBytes(piece, start, end, this.#bytes, this.length);
    if (more) return undefined;
    const message = needed === this.#bytes.length ? this.#bytes : this.#bytes.subarray(0, needed);
    this.clear();
    return message;
  }

  clear(): void {
    this.#bytes = EMPTY;
    this.length = 0;
  }
}

/** Where the body's first section ends, which is nearly always where the message does. */
function foreseenSize(piece: Buffer, start: number, end: number): number {
  try {
    reader.reset(piece, envelope.read(piece, start, end).bodyStart, end).descriptor();
    const size = reader.width(reader.byte());
    return Math.min(LARGEST_FORESEEN, reader.position + size - start);
  } catch (error) {
    if (error instanceof ProtocolError) return 0;
    throw error;
  }
}
