// Holds encoded messages until they are confirmed, many to a buffer, and gives each buffer back for reuse.

import { Writer } from "../amqp/writer.ts";
import { KIB } from "../base/bytes.ts";

const FULL_BYTES = 56 * KIB;

export class Reel extends Writer {
  #messages = 0;

  hold(): void {
    this.#messages++;
  }

  letGo(): void {
    if (--this.#messages === 0) this.release();
  }
}

export class Spool {
  #reel = new Reel();

  /** Where to write the next message. It is held until `letGo`. */
  next(): Reel {
    if (this.#reel.length >= FULL_BYTES) {
      this.#reel = new Reel();
      this.#reel.reserve(FULL_BYTES);
    }
    this.#reel.hold();
    return this.#reel;
  }
}
