// Writes a connection's STOMP frames. Nothing comes between the pieces of a large one.

import { BatchedOutput, MAX_UNREAD_BYTES } from "../../base/batched-output.ts";
import { ByteBuffer } from "../../base/byte-buffer.ts";
import type { Clock } from "../../base/clock.ts";
import type { Transport } from "../../base/transport.ts";
import { HeaderList, Word } from "../text/header-list.ts";
import { type Dialect, LF, NUL, UNESCAPED, writeHeaders } from "./syntax.ts";

export class FrameWriter extends BatchedOutput<ByteBuffer> {
  dialect: Dialect = UNESCAPED;
  isMidFrame = false;
  /** Receipts that wait for the end of that frame. */
  readonly #aside = new ByteBuffer();

  constructor(transport: Transport, clock: Clock) {
    super(transport, clock, ByteBuffer);
  }

  override get isOverfull(): boolean {
    return this.buffer.length + this.#aside.length > MAX_UNREAD_BYTES;
  }

  heartbeat(): void {
    if (this.isMidFrame) return;
    this.#byte(LF);
    this.endMessage();
    this.wrote();
  }

  /** For the rare frames. It is left out if another is unfinished. */
  frame(command: string, fields: Record<string, string | undefined>, body = ""): void {
    if (this.isMidFrame) return;
    const headers = new HeaderList();
    for (const [name, value] of Object.entries(fields)) if (value !== undefined) headers.add(new Word(name), value);
    const bytes = Buffer.from(body);
    this.beginFrame(Buffer.from(`${command}\n`));
    this.addHeaders(headers);
    this.endHead();
    this.addBody(bytes, 0, bytes.length, true);
    headers.release();
  }

  /** `start` holds the command's line, and any headers that are written already. */
  beginFrame(start: Buffer): void {
    this.isMidFrame = true;
    this.buffer.append(start);
  }

  addHeaders(headers: HeaderList, from = 0): void {
    writeHeaders(this.buffer, this.dialect, headers, from);
  }

  endHead(): void {
    this.#byte(LF);
  }

  addBody(bytes: Buffer, start: number, end: number, isLast: boolean): void {
    this.buffer.append(bytes, start, end);
    if (isLast) {
      this.#byte(NUL);
      this.endMessage();
      this.isMidFrame = false;
    }
    this.wrote();
    if (isLast && this.#aside.length > 0) this.addBodiless(this.#aside.take());
  }

  /** Whole frames, in which each NUL is the end of one. */
  addBodiless(frames: Buffer): void {
    if (this.isMidFrame) {
      this.#aside.append(frames);
      return;
    }
    const start = this.buffer.length;
    this.buffer.append(frames);
    if (this.ends !== undefined)
      for (let i = 0; i < frames.length; i++) if (frames[i] === NUL) this.ends.push(start + i + 1);
    this.wrote();
  }

  #byte(value: number): void {
    this.buffer.reserve(1)[this.buffer.length++] = value;
  }
}
