// Gathers what a connection has to say, and writes it once per turn of the event loop.

import type { ByteBuffer } from "./byte-buffer.ts";
import { KIB, MIB } from "./bytes.ts";
import { type Clock, coalesce, type Task } from "./clock.ts";
import { type Transport, WireCounts } from "./transport.ts";

/** A full buffer goes out at once, which also finds out early whether the peer is reading. */
const FLUSH_BYTES = 192 * KIB;
/** Deliveries stop when the peer stops reading, so only answers to its own frames can pile up this far. */
export const MAX_UNREAD_BYTES = 8 * MIB;

const UNREAD_COUNTS = new WireCounts();

/** A transport whose peer can see where each message ends, as on a WebSocket. */
export interface MessageTransport extends Transport {
  /** As `write`. Any bytes after the last of `ends` belong to a message that the next call continues. */
  writeMessages(bytes: Buffer, ends: readonly number[]): boolean;
}

export class BatchedOutput<Bytes extends ByteBuffer> {
  /** True while the transport has not taken the last write. */
  blocked = false;
  /** Set by every write; whoever sends heartbeats clears it. */
  active = false;
  counts = UNREAD_COUNTS;
  protected buffer: Bytes;
  /** Where messages end in the buffer, if the transport has a use for that. */
  protected readonly ends: number[] | undefined;
  readonly #transport: Transport;
  readonly #flushSoon: Task;
  #inFlight: Bytes;
  #ended = false;
  #isPressing = false;
  #expectsAnswer = false;

  constructor(transport: Transport, clock: Clock, BufferType: new () => Bytes) {
    this.#transport = transport;
    this.#flushSoon = coalesce(clock, () => this.#endTurn());
    this.buffer = new BufferType();
    this.#inFlight = new BufferType();
    this.ends = "writeMessages" in transport ? [] : undefined;
  }

  get isOverfull(): boolean {
    return this.buffer.length > MAX_UNREAD_BYTES;
  }

  drained(): void {
    // After the end the transport may still be sending this memory, which the pool must then not lend out.
    if (this.#ended) return;
    this.#inFlight.release();
    this.blocked = false;
    this.#flush();
  }

  /** Writes what is left and ends the stream. Whatever comes later is dropped. */
  end(): void {
    if (this.#ended) return;
    this.#ended = true;
    if (this.buffer.length > 0) this.send(this.buffer.take());
    this.#transport.end();
  }

  /** An answer that the peer needs is sure to follow. If all of this turn's frames can wait, they go out with that. */
  expectAnswer(): void {
    this.#expectsAnswer = true;
    this.#flushSoon();
  }

  /** Call after adding to the buffer. */
  protected wrote(canWait = false): void {
    this.counts.framesOut++;
    if (!canWait) this.#isPressing = true;
    if (this.buffer.length >= FLUSH_BYTES) this.#flush();
    else this.#flushSoon();
  }

  protected endMessage(): void {
    const { ends } = this;
    if (ends !== undefined && this.buffer.length > (ends.at(-1) ?? 0)) ends.push(this.buffer.length);
  }

  protected send(bytes: Buffer): boolean {
    const { ends } = this;
    this.counts.bytesOut += bytes.length;
    if (ends === undefined) return this.#transport.write(bytes);
    return (this.#transport as MessageTransport).writeMessages(bytes, ends.splice(0));
  }

  #endTurn(): void {
    if (this.#isPressing || !this.#expectsAnswer) this.#flush();
    this.#expectsAnswer = false;
  }

  #flush(): void {
    const { buffer } = this;
    if (this.#ended) buffer.release();
    if (this.blocked || buffer.length === 0) return;
    this.active = true;
    this.#isPressing = false;
    if (this.send(buffer.view())) {
      buffer.release();
    } else {
      this.blocked = true;
      this.buffer = this.#inFlight;
      this.#inFlight = buffer;
    }
  }
}
