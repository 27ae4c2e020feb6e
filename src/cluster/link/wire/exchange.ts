// What two nodes say over a pipe: records, each for the object with one handle, which has a twin at the other end.
// A record is its kind (1 byte), the handle and its length (4 each), and then its fields. What happens per message
// has a kind of its own. All else is a notice in JSON, which may ask for an answer.

import { malformed } from "../../../amqp/conditions.ts";
import { copyBytes, readU32, writeU32 } from "../../../base/bytes.ts";
import type { Task } from "../../../base/clock.ts";
import { type ErrorCode, WaybillError } from "../../../base/errors.ts";
import type { Endpoint, Transport } from "../../../base/transport.ts";
import type { Reply } from "../../../router/shard.ts";
import { Pipe, type PipeHandler, type PipeOptions } from "./pipe.ts";
import { ReceivedBodies, SentBodies } from "./repeats.ts";

const HEAD_BYTES = 9;
const [NOTICE, ANSWER] = [0, 1];
/** A body for the ring, and a record of another kind that ends in a reference to one. */
const [BODY, REFERRING] = [254, 255];
/** In place of the number of a call, for a notice that wants no answer. */
const NO_CALL = 0;

/** The two nodes themselves. */
export const ROOT = 0;

export interface Party<Notice = never> {
  /** The bytes are only borrowed. */
  onRecord?(kind: number, bytes: Buffer, start: number, end: number): void;
  onNotice?(notice: Notice, reply: Reply<unknown>): void;
}

export interface Reporter {
  isListed: boolean;
  /** Writes the records that sum up what has happened to it since it last did. */
  report(): void;
}

export interface ExchangeHandler {
  onUp(peer: string): void;
  onDown(reason: string): void;
}

export interface PlainError {
  readonly code: ErrorCode;
  readonly message: string;
  readonly reason?: number | undefined;
}

export function plainError({ code, message, reason }: WaybillError): PlainError {
  return { code, message, reason };
}

export function errorFrom({ code, message, reason }: PlainError): WaybillError {
  return new WaybillError(code, message, { reason });
}

export class Exchange implements PipeHandler {
  readonly parties = new Map<number, Party>();
  readonly pipe: Pipe;
  /** Called once each, when the pipe is no longer full. */
  readonly waitingForRoom = new Set<Task>();
  /** The consumers of topics that are served over it. */
  readonly subscribers = new Set<Party>();
  /** How many records have been begun. */
  written = 0;
  readonly #handler: ExchangeHandler;
  readonly #calls = new Map<number, { readonly asker: object; readonly reply: Reply<never> }>();
  #sentBodies: SentBodies | undefined;
  #receivedBodies: ReceivedBodies | undefined;
  #reporters: Reporter[] = [];
  #lastHandle = ROOT;
  #lastCall = NO_CALL;
  #isDown = false;

  constructor(transport: Transport, options: PipeOptions, handler: ExchangeHandler) {
    this.#handler = handler;
    this.pipe = new Pipe(transport, options, this);
  }

  get endpoint(): Endpoint {
    return this.pipe.endpoint;
  }

  /** Only the end that dialled makes handles. */
  add(party: Party): number {
    do this.#lastHandle = (this.#lastHandle + 1) >>> 0;
    while (this.#lastHandle === ROOT || this.parties.has(this.#lastHandle));
    this.parties.set(this.#lastHandle, party);
    return this.#lastHandle;
  }

  /** Returns where in `pipe.out.bytes` its fields go. */
  begin(kind: number, handle: number, size: number): number {
    const at = this.pipe.reserve(HEAD_BYTES + size);
    const { bytes } = this.pipe.out;
    this.written++;
    bytes[at] = kind;
    return writeU32(bytes, writeU32(bytes, at + 1, handle), size);
  }

  /** As `begin`, for a record whose fields are followed by a body that others are likely to end in too. */
  beginSharing(kind: number, handle: number, size: number, body: Buffer, start: number, end: number): number {
    this.#sentBodies ??= new SentBodies();
    const offset = this.#sentBodies.place(body, start, end);
    if (this.#sentBodies.wasNew) {
      const at = this.begin(BODY, ROOT, 4 + end - start);
      copyBytes(body, start, end, this.pipe.out.bytes, writeU32(this.pipe.out.bytes, at, offset));
    }
    const at = this.begin(REFERRING, handle, 1 + size + 8);
    const { bytes } = this.pipe.out;
    bytes[at] = kind;
    writeU32(bytes, writeU32(bytes, at + 1 + size, offset), end - start);
    return at + 1;
  }

  /** Whether the record that brought `written` to this count is the last and unsent, so that it may be amended. */
  isLast(written: number): boolean {
    return written === this.written && this.pipe.out.length > 0;
  }

  /** A record that is only these bytes. */
  carry(kind: number, handle: number, source: Buffer, start: number, end: number): void {
    const at = this.begin(kind, handle, end - start);
    copyBytes(source, start, end, this.pipe.out.bytes, at);
  }

  tell<Notice>(handle: number, notice: Notice): void {
    this.#writeJson(NOTICE, handle, [NO_CALL, notice]);
  }

  /** No answer comes once the pipe is down, or after `forgetCallsOf` the asker. */
  ask<Notice, Answer>(asker: object, handle: number, notice: Notice, reply: Reply<Answer>): void {
    this.#writeJson(NOTICE, handle, [this.#lastCall + 1, notice]);
    this.#calls.set(++this.#lastCall, { asker, reply });
  }

  forgetCallsOf(asker: object): void {
    for (const [number, call] of this.#calls) if (call.asker === asker) this.#calls.delete(number);
  }

  /** It reports at the end of the turn, or before the next notice, which therefore overtakes nothing. */
  list(reporter: Reporter): void {
    if (reporter.isListed) return;
    reporter.isListed = true;
    this.#reporters.push(reporter);
    this.pipe.sendSoon();
  }

  beforeSending(): void {
    while (this.#reporters.length > 0) {
      const reporters = this.#reporters;
      this.#reporters = [];
      for (const reporter of reporters) {
        reporter.isListed = false;
        reporter.report();
      }
    }
  }

  onBatch(bytes: Buffer, start: number, end: number): void {
    for (let at = start; at < end && !this.#isDown; ) {
      const kind = bytes[at]!;
      const party = this.parties.get(readU32(bytes, at + 1));
      const fields = at + HEAD_BYTES;
      at = fields + readU32(bytes, at + 5);
      if (at > end) throw malformed("a record runs past the end of its batch");
      if (kind === NOTICE) this.#onNotice(party, ...readJson<[number, never]>(bytes, fields, at));
      else if (kind === ANSWER) this.#onAnswer(...readJson<[number, Outcome]>(bytes, fields, at));
      else if (kind >= BODY) this.#onShared(kind, party, bytes, fields, at);
      else party?.onRecord?.(kind, bytes, fields, at);
    }
  }

  onRoom(): void {
    const tasks = [...this.waitingForRoom];
    this.waitingForRoom.clear();
    for (const task of tasks) task();
  }

  onUp(peer: string): void {
    this.#handler.onUp(peer);
  }

  onDown(reason: string): void {
    this.#isDown = true;
    this.#calls.clear();
    this.#handler.onDown(reason);
  }

  #onShared(kind: number, party: Party | undefined, bytes: Buffer, start: number, end: number): void {
    this.#receivedBodies ??= new ReceivedBodies();
    if (kind === BODY) {
      this.#receivedBodies.keep(bytes, start, end);
    } else {
      const whole = this.#receivedBodies.expand(bytes, start + 1, end);
      party?.onRecord?.(bytes[start]!, whole.bytes, 0, whole.length);
    }
  }

  #onNotice(party: Party | undefined, call: number, notice: never): void {
    const reply = (result: unknown): void => {
      const outcome: Outcome = result instanceof WaybillError ? { error: plainError(result) } : { value: result };
      if (call !== NO_CALL) this.#writeJson(ANSWER, ROOT, [call, outcome]);
    };
    if (party?.onNotice !== undefined) party.onNotice(notice, reply);
    else if (call !== NO_CALL) reply(new WaybillError("CLOSED", "The other node has closed its part. Open it again."));
  }

  #onAnswer(number: number, { value, error }: Outcome): void {
    const call = this.#calls.get(number);
    this.#calls.delete(number);
    call?.reply(error === undefined ? (value as never) : errorFrom(error));
  }

  #writeJson(kind: number, handle: number, value: unknown): void {
    const text = JSON.stringify(value);
    this.beforeSending();
    const at = this.begin(kind, handle, Buffer.byteLength(text));
    this.pipe.out.bytes.write(text, at);
  }
}

interface Outcome {
  readonly value?: unknown;
  readonly error?: PlainError;
}

export function readJson<Value>(bytes: Buffer, start: number, end: number): Value {
  try {
    return JSON.parse(bytes.toString("utf8", start, end));
  } catch {
    throw malformed("a record is not JSON");
  }
}
