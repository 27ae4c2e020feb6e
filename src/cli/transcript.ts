// Writes received messages to standard output in batches, while more arrive.
// Invariant: a message is acknowledged only after all of it has been written, and synced if the output is a file.

import { setImmediate } from "node:timers/promises";
import type { Delivery } from "../client/delivery.ts";
import type { Message } from "../client/index.ts";
import type { MessageFormat } from "./message-format.ts";
import { syncOutput, writeOutput } from "./output.ts";

const FULL_BYTES = 4 * 2 ** 20;
/** About what the objects of one message take. */
const BYTES_PER_MESSAGE = 300;

export class Transcript {
  written = 0;
  /** When a batch was last written, by `performance.now`. */
  writtenAt = 0;
  /** False if the connection was lost before the last batch could be acknowledged. */
  isAcknowledged = true;
  readonly #format: MessageFormat;
  readonly #onFailure: () => void;
  #messages: Message[] = [];
  #parts: (string | Uint8Array)[] = [];
  #size = 0;
  #writing: Promise<void> | undefined;
  #failure: unknown;

  constructor(format: MessageFormat, onFailure: () => void) {
    this.#format = format;
    this.#onFailure = onFailure;
  }

  /** Whether to await `flush` before adding more. */
  get isFull(): boolean {
    return this.#size >= FULL_BYTES;
  }

  add(message: Message): void {
    const part = this.#format(message);
    this.#messages.push(message);
    this.#parts.push(part);
    // A small body can come with large properties, which are held until it is acknowledged.
    this.#size += (message as Delivery).size + BYTES_PER_MESSAGE;
    this.#writing ??= this.#write();
  }

  /** Resolves once all that was added is written and acknowledged. */
  async flush(): Promise<void> {
    await this.#writing;
    if (this.#failure === undefined) return;
    // They did not fail, so this must not count towards their delivery limit.
    for (const message of this.#messages.splice(0)) message.release();
    throw this.#failure;
  }

  async #write(): Promise<void> {
    // Lets the messages that have already arrived join the batch.
    await setImmediate();
    while (this.#messages.length > 0) {
      const [messages, parts] = [this.#messages, this.#parts];
      [this.#messages, this.#parts, this.#size] = [[], [], 0];
      try {
        await writeOutput(joined(parts));
        await syncOutput();
      } catch (error) {
        this.#messages = messages.concat(this.#messages);
        this.#failure = error;
        return this.#onFailure();
      }
      for (const message of messages) this.isAcknowledged = message.acknowledge();
      this.written += messages.length;
      this.writtenAt = performance.now();
    }
    this.#writing = undefined;
  }
}

function joined(parts: readonly (string | Uint8Array)[]): string | Uint8Array {
  if (parts.length === 1) return parts[0]!;
  if (parts.every((part) => typeof part === "string")) return parts.join("");
  return Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part) : part)));
}
