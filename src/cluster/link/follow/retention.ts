// Copies of the sends to one shard that are unanswered or waiting, so that they can go to its next owner.

import { ByteBuffer } from "../../../base/byte-buffer.ts";
import { KIB, MIB } from "../../../base/bytes.ts";
import { type Clock, coalesce, type Task } from "../../../base/clock.ts";
import type { ProducerListener } from "../../../router/shard.ts";

/** Past this, the connections that send to the shard are not read. */
const MOST_BYTES = 16 * MIB;
const SLAB_BYTES = 256 * KIB;

/** Holds many copies, and goes back to the pool with the last of them. */
export class Slab extends ByteBuffer {
  copies = 0;
}

export class Retention {
  /** Told whenever something is let go. */
  readonly waiting = new Set<ProducerListener>();
  #bytes = 0;
  #slab = new Slab();
  readonly #relieveSoon: Task;

  constructor(clock: Clock) {
    this.#relieveSoon = coalesce(clock, () => {
      const listeners = [...this.waiting];
      this.waiting.clear();
      for (const listener of listeners) listener.onRelief();
    });
  }

  hasRoom(): boolean {
    return this.#bytes < MOST_BYTES;
  }

  /** The copy is the last bytes of the slab. */
  keep(bytes: Buffer, start: number, end: number): Slab {
    if (this.#slab.length > 0 && this.#slab.length + end - start > SLAB_BYTES) this.#slab = new Slab();
    const slab = this.#slab;
    if (slab.length === 0) slab.reserve(SLAB_BYTES);
    slab.append(bytes, start, end);
    slab.copies++;
    this.#bytes += end - start;
    return slab;
  }

  letGo(slab: Slab | undefined): void {
    if (slab !== undefined && --slab.copies === 0) {
      this.#bytes -= slab.length;
      slab.release();
    }
    if (this.waiting.size > 0) this.#relieveSoon();
  }
}
