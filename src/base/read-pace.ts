// Takes a break from reading a stream after so many bytes.
// Node would read megabytes in one turn, and senders would outrun consumers, who get one write in each.

import { onBufferSpent } from "./spent-buffers.ts";

interface Pausable {
  pause(): void;
  resume(): void;
}

export class ReadPace implements Pausable {
  readonly #stream: Pausable;
  readonly #bytesPerTurn: number;
  #paused = false;
  #readSinceBreak = 0;

  constructor(stream: Pausable, bytesPerTurn: number) {
    this.#stream = stream;
    this.#bytesPerTurn = bytesPerTurn;
  }

  /** Until `resume`, however many breaks end meanwhile. */
  pause(): void {
    this.#paused = true;
    this.#stream.pause();
  }

  resume(): void {
    this.#paused = false;
    this.#stream.resume();
  }

  /** For bytes that came in a buffer of their own. */
  onRead(bytes: number): void {
    onBufferSpent(bytes);
    this.#readSinceBreak += bytes;
    if (this.#readSinceBreak < this.#bytesPerTurn) return;
    this.#readSinceBreak = 0;
    this.#stream.pause();
    this.readOnNextTurn();
  }

  readOnNextTurn(): void {
    setImmediate(this.#readOn);
  }

  readonly #readOn = (): void => {
    if (!this.#paused) this.#stream.resume();
  };
}
