// Cuts a byte stream into STOMP frames. The body of a SEND is passed on as it arrives.
// Invariant: the frames, and any error, are the same however the stream is split.

import { ByteBuffer } from "../../base/byte-buffer.ts";
import { KIB, MIB } from "../../base/bytes.ts";
import { type Clock, coalesce, type Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Transport } from "../../base/transport.ts";
import { ABSENT, HeaderList } from "../text/header-list.ts";
import { wholeNumberAt } from "../text/header-values.ts";
import { Header } from "../text/standard-headers.ts";
import { UNKNOWN_LENGTH } from "../text/text-sender.ts";
import {
  type Command,
  CR,
  type Dialect,
  LF,
  LONGEST_COMMAND_LINE,
  NUL,
  readCommand,
  readHeaders,
  UNESCAPED,
  violation,
} from "./syntax.ts";

export const MAX_HEAD_BYTES = 256 * KIB;
export const MAX_CONNECT_BYTES = 16 * KIB;
/** One WebSocket message can be far larger than a read from a socket. */
const BYTES_PER_TURN = MIB;
const BODY_STEP = 256 * KIB;
const INCOMPLETE = -1;

/** Each of these may throw a WaybillError, which ends the reading. */
export interface FrameHandler {
  /** The headers are only borrowed. False asks for the same frame again, once nothing holds the reader. */
  onHead(command: Command, headers: HeaderList, bodyLength: number): boolean;
  onBody(bytes: Buffer, start: number, end: number): void;
  onBodyEnd(): void;
  /** The frame is over, and so is whatever it held the reader for. */
  onFrameDone(): void;
  /** All that can be read for now has been. */
  onIdle(): void;
  /** The stream has ended, and all of it has been read, or it cannot be read further. */
  onEnd(error?: WaybillError): void;
}

const headers = new HeaderList();

export class FrameReader {
  dialect: Dialect = UNESCAPED;
  maxHeadBytes = MAX_CONNECT_BYTES;
  readonly #handler: FrameHandler;
  readonly #transport: Transport;
  readonly #clock: Clock;
  readonly #readSoon: Task;
  readonly #unread = new ByteBuffer();
  #unreadStart = 0;
  #phase: "head" | "body" | "done" | "stopped" = "head";
  /** How much of the present head is known not to hold its end. */
  #searched = 0;
  #bodyLeft = 0;
  #holds = 0;
  #isReading = false;
  #isPaused = false;
  #inputEnded = false;

  constructor(handler: FrameHandler, transport: Transport, clock: Clock) {
    this.#handler = handler;
    this.#transport = transport;
    this.#clock = clock;
    this.#readSoon = coalesce(clock, () => this.#readUnread());
  }

  get isHeld(): boolean {
    return this.#holds > 0;
  }

  receive(bytes: Buffer, length: number): void {
    if (this.#phase === "stopped") return;
    if (this.#unread.length === 0 && this.#holds === 0) {
      const position = this.#read(bytes, 0, length);
      if (position < length) this.#unread.append(bytes, position, length);
      this.#afterReading();
      return;
    }
    this.#unread.append(bytes, 0, length);
    if (this.#holds === 0) this.#readUnread();
    else this.#setPaused(true);
  }

  inputEnded(): void {
    this.#inputEnded = true;
    this.#readUnread();
  }

  /** Reads nothing more until the returned function is called. */
  hold(): Task {
    this.#holds++;
    return this.#release;
  }

  stop(): void {
    this.#phase = "stopped";
    this.#setPaused(false);
    if (!this.#isReading) this.#unread.release();
  }

  readonly #release = (): void => {
    if (--this.#holds === 0 && !this.#isReading) this.#readSoon();
  };

  #readUnread(): void {
    if (this.#holds > 0 || this.#phase === "stopped") return;
    const unread = this.#unread;
    const position = this.#read(unread.bytes, this.#unreadStart, unread.length);
    // Moving the rest only when it is the smaller part keeps the cost in proportion.
    this.#unreadStart = 2 * position < unread.length ? position : 0;
    if (position === unread.length) unread.release();
    else if (this.#unreadStart === 0 && position > 0) {
      unread.bytes.copyWithin(0, position, unread.length);
      unread.length -= position;
    }
    this.#afterReading();
  }

  #afterReading(): void {
    if (this.#phase === "stopped") {
      this.#unread.release();
      return;
    }
    this.#handler.onIdle();
    if (this.#holds > 0) return;
    this.#setPaused(false);
    if (this.#inputEnded) this.#end(undefined);
  }

  #setPaused(isPaused: boolean): void {
    if (isPaused === this.#isPaused) return;
    this.#isPaused = isPaused;
    if (isPaused) this.#transport.pause();
    else this.#transport.resume();
  }

  #end(error: WaybillError | undefined): void {
    this.stop();
    this.#handler.onEnd(error);
  }

  /** Returns how far it got. */
  #read(bytes: Buffer, start: number, end: number): number {
    let position = start;
    this.#isReading = true;
    try {
      while (this.#holds === 0 && this.#phase !== "stopped") {
        if (this.#phase === "done") {
          this.#phase = "head";
          this.#handler.onFrameDone();
        } else if (position === end) break;
        else if (position - start > BYTES_PER_TURN) this.#clock.nextTurn(this.hold());
        else if (this.#phase === "body") position = this.#readBody(bytes, position, end);
        else if (bytes[position] === LF || bytes[position] === CR) position++;
        else {
          const next = this.#readHead(bytes, position, end);
          if (next === INCOMPLETE) break;
          position = next;
        }
      }
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.#end(error);
    } finally {
      this.#isReading = false;
    }
    return position;
  }

  #readHead(bytes: Buffer, start: number, end: number): number {
    let lineEnd = start;
    while (lineEnd < end && lineEnd - start < LONGEST_COMMAND_LINE && bytes[lineEnd] !== LF) lineEnd++;
    if (lineEnd === end && lineEnd - start < LONGEST_COMMAND_LINE) return INCOMPLETE;
    const command = readCommand(bytes, start, lineEnd);
    const isSend = command === "SEND";
    const limit = Math.min(end, start + this.maxHeadBytes);
    const from = Math.max(lineEnd + 1, start + this.#searched);
    // Any other frame takes effect only when it is whole, and has no use for a body.
    const last = isSend ? findEmptyLine(bytes, from, limit) : findNul(bytes, from, limit);
    this.#searched = last === INCOMPLETE ? limit - start : 0;
    if (this.#searched === this.maxHeadBytes) {
      const message = `The headers of a ${command} frame are over ${this.maxHeadBytes} bytes. Put large data in a body.`;
      throw new WaybillError("LIMIT_EXCEEDED", message);
    }
    if (last === INCOMPLETE) return INCOMPLETE;

    readHeaders(headers, this.dialect, bytes, lineEnd + 1, last);
    const length = isSend ? headers.find(Header.contentLength) : ABSENT;
    this.#bodyLeft = length === ABSENT ? UNKNOWN_LENGTH : wholeNumberAt(headers, length);
    if (!this.#handler.onHead(command, headers, this.#bodyLeft)) return start;
    if (this.#phase !== "stopped") this.#phase = isSend ? "body" : "done";
    return last + 1;
  }

  #readBody(bytes: Buffer, start: number, end: number): number {
    const left = this.#bodyLeft;
    let stop = Math.min(end, start + BODY_STEP);
    if (left === UNKNOWN_LENGTH) {
      const nul = bytes.subarray(start, stop).indexOf(NUL);
      if (nul >= 0) stop = start + nul;
    } else {
      stop = Math.min(stop, start + left);
      this.#bodyLeft -= stop - start;
    }
    if (stop > start) this.#handler.onBody(bytes, start, stop);
    if (stop === end || this.#bodyLeft > 0 || this.#phase === "stopped") return stop;
    if (bytes[stop] !== NUL) {
      if (left === UNKNOWN_LENGTH) return stop;
      throw violation("No NUL follows the body where its content-length ends. Count the body in bytes.");
    }
    this.#phase = "done";
    this.#handler.onBodyEnd();
    return stop + 1;
  }
}

/** Returns where the line feed that ends it is. */
function findEmptyLine(bytes: Buffer, start: number, end: number): number {
  for (let i = start; i < end; i++) {
    const byte = bytes[i]!;
    if (byte > LF) continue;
    if (byte === NUL) throw violation("A SEND frame ends in its headers. Put an empty line before the body.");
    if (byte === LF && (bytes[i - 1] === LF || (bytes[i - 1] === CR && bytes[i - 2] === LF))) return i;
  }
  return INCOMPLETE;
}

function findNul(bytes: Buffer, start: number, end: number): number {
  for (let i = start; i < end; i++) if (bytes[i] === NUL) return i;
  return INCOMPLETE;
}
