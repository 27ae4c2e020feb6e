// The files, or the standard input, that `send` reads.

import { createReadStream, fstatSync } from "node:fs";
import { access, constants, stat } from "node:fs/promises";
import { KIB } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { standardInput, unreadable } from "./input.ts";

const LARGEST_WHOLE_MIB = 1024;

export class Source {
  readonly label: string;
  /** Undefined for a pipe or a terminal. */
  readonly size: number | undefined;
  bytesRead = 0;
  readonly #path: string;

  private constructor(path: string, label: string, size: number | undefined) {
    this.#path = path;
    this.label = label;
    this.size = size;
  }

  /** Fails if the file cannot be read, so that a misspelt name stops a command before it has sent anything. `-` is standard input. */
  static async at(path: string): Promise<Source> {
    const label = path === "-" ? "standard input" : quote(path);
    try {
      const found = path === "-" ? fstatSync(0) : await access(path, constants.R_OK).then(() => stat(path));
      if (found.isDirectory()) throw new Error("it is a directory");
      return new Source(path, label, found.isFile() ? found.size : undefined);
    } catch (cause) {
      throw unreadable(label, cause);
    }
  }

  /** An abort ends even a read that is waiting for a pipe. */
  async *chunks(signal: AbortSignal, highWaterMark = 64 * KIB): AsyncGenerator<Buffer> {
    const stream = this.#path === "-" ? standardInput() : createReadStream(this.#path, { highWaterMark });
    const stop = (): void => void stream.destroy();
    signal.addEventListener("abort", stop);
    try {
      signal.throwIfAborted();
      for await (const chunk of stream) {
        this.bytesRead += chunk.length;
        yield chunk;
      }
    } catch (cause) {
      throw signal.aborted ? signal.reason : unreadable(this.label, cause);
    } finally {
      signal.removeEventListener("abort", stop);
      stop();
    }
  }

  async whole(signal: AbortSignal): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.chunks(signal)) {
      if ((this.size ?? this.bytesRead) > LARGEST_WHOLE_MIB * 2 ** 20) {
        throw new WaybillError(
          "MESSAGE_TOO_LARGE",
          `Over ${LARGEST_WHOLE_MIB} MiB is too much for one message. Split it.`,
        );
      }
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }
}
