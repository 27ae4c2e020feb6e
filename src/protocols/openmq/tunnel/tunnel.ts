// One tunnel: a reliable byte stream made of HTTP requests. The client pushes its frames and pulls the broker's,
// and each end sends again what the other has not acknowledged.

import { type Clock, coalesce, type Task, type Timer } from "../../../base/clock.ts";
import type { Endpoint, Transport } from "../../../base/transport.ts";
import type { Exchange } from "../../http/exchange.ts";
import { type Frame, FrameType, frameBytes, MOST_DATA_BYTES } from "./frames.ts";

const FIRST_WINDOW = 16;
const WINDOW = 64;
/** Shorter than the patience of most proxies. */
const PULL_MS = 25_000;
const RESEND_MS = 3000;
/** How long a client has to fetch the last words. */
const LINGER_MS = 10_000;

export function answerFrames(exchange: Exchange, frames: readonly Buffer[]): void {
  const body = Buffer.concat(frames);
  const headers = ["Content-Type", "application/octet-stream", "Cache-Control", "no-store"];
  exchange.beginAnswer(200, [...headers, "Content-Length", `${body.length}`]);
  exchange.write(body, true);
}

export class Tunnel implements Transport {
  endpoint!: Endpoint;
  readonly #id: number;
  readonly #clock: Clock;
  readonly #onGone: Task;
  readonly #answerSoon: Task;
  /** Oldest first. */
  readonly #unacknowledged: Buffer[] = [];
  /** How many of them have gone out. */
  #sent = 0;
  #nextOut = 0;
  #nextIn = 0;
  #window = FIRST_WINDOW;
  #isAnnounced = false;
  #owesAck = false;
  #isPaused = false;
  #takenInPause = 0;
  #isBlocked = false;
  #isEnding = false;
  #isGone = false;
  #pull: Exchange | undefined;
  #pullTimer: Timer | undefined;
  #resendTimer: Timer | undefined;
  #lingerTimer: Timer | undefined;

  constructor(id: number, clock: Clock, onGone: Task) {
    this.#id = id;
    this.#clock = clock;
    this.#onGone = onGone;
    this.#answerSoon = coalesce(clock, () => this.#answerPull(false));
  }

  write(bytes: Buffer): boolean {
    for (let at = 0; at < bytes.length; at += MOST_DATA_BYTES)
      this.#enqueue(FrameType.data, bytes.subarray(at, at + MOST_DATA_BYTES));
    this.#isBlocked = this.#unacknowledged.length > WINDOW;
    return !this.#isBlocked;
  }

  end(): void {
    if (this.#isEnding || this.#isGone) return;
    this.#isEnding = true;
    this.#enqueue(FrameType.close, undefined);
    this.#lingerTimer = this.#clock.after(LINGER_MS, () => this.abort());
  }

  pause(): void {
    this.#isPaused = true;
  }

  resume(): void {
    this.#isPaused = false;
    this.#acknowledge();
  }

  /** `hasEnded` is true if the client knows. */
  abort(hasEnded = false): void {
    if (this.#isGone) return;
    this.#isGone = true;
    for (const timer of [this.#resendTimer, this.#lingerTimer]) timer?.cancel();
    this.#respond([this.#frame(hasEnded ? FrameType.ack : FrameType.abort)]);
    this.#onGone();
    this.endpoint.inputEnded();
  }

  pull(exchange: Exchange): void {
    this.#respond([]);
    this.#pull = exchange;
    this.#pullTimer = this.#clock.after(PULL_MS, () => this.#answerPull(true));
    this.#answerPull(false);
  }

  push({ type, sequence, window, body }: Required<Frame>): void {
    if (type === FrameType.ack) {
      this.#onAcknowledged(sequence, window);
    } else if (type === FrameType.data || type === FrameType.option || type === FrameType.close) {
      this.#acknowledge();
      // While it is paused, only what was already on its way is taken.
      if (sequence !== this.#nextIn || (this.#isPaused && ++this.#takenInPause > WINDOW)) return;
      if (!this.#isPaused) this.#takenInPause = 0;
      this.#nextIn = (sequence + 1) | 0;
      if (type === FrameType.data) this.endpoint.receive(body, body.length);
      else if (type === FrameType.close) this.abort(true);
    }
  }

  #enqueue(type: number, body: Buffer | undefined): void {
    if (this.#isGone) return;
    this.#unacknowledged.push(frameBytes({ type, tunnelId: this.#id, sequence: this.#nextOut, ...(body && { body }) }));
    this.#nextOut = (this.#nextOut + 1) | 0;
    this.#answerSoon();
  }

  #acknowledge(): void {
    this.#owesAck = true;
    this.#answerSoon();
  }

  #onAcknowledged(sequence: number, window: number): void {
    const frames = this.#unacknowledged;
    const count = (sequence + 1 - this.#nextOut + frames.length) | 0;
    if (count < 0 || count > frames.length) return;
    frames.splice(0, count);
    this.#sent = Math.max(0, this.#sent - count);
    this.#window = Math.min(window, WINDOW);
    if (count > 0) {
      this.#resendTimer?.cancel();
      this.#resendTimer = undefined;
    }
    if (this.#isEnding && frames.length === 0) this.abort(true);
    else if (this.#isBlocked && frames.length <= WINDOW) {
      this.#isBlocked = false;
      this.endpoint.drained();
    }
    this.#answerSoon();
  }

  #answerPull(evenIfEmpty: boolean): void {
    if (this.#isGone) return;
    if (this.#unacknowledged.length > 0) this.#resendTimer ??= this.#clock.after(RESEND_MS, () => this.#goBack());
    if (this.#pull === undefined || this.#pull.isOver) return;
    if (!this.#isAnnounced) {
      // The client drops whatever follows this in one response.
      this.#isAnnounced = true;
      this.#respond([frameBytes({ type: FrameType.opened, tunnelId: this.#id })]);
      return;
    }
    const frames = this.#unacknowledged.slice(this.#sent, this.#window);
    this.#sent += frames.length;
    if (this.#owesAck) frames.unshift(this.#frame(FrameType.ack));
    this.#owesAck = false;
    if (frames.length > 0 || evenIfEmpty) this.#respond(frames);
  }

  /** A response may have been lost, or the news that a closed window has opened. */
  #goBack(): void {
    this.#resendTimer = undefined;
    this.#sent = 0;
    this.#window = Math.max(1, this.#window);
    this.#acknowledge();
  }

  #frame(type: number): Buffer {
    return frameBytes({
      type,
      tunnelId: this.#id,
      sequence: (this.#nextIn - 1) | 0,
      window: this.#isPaused ? 0 : WINDOW,
    });
  }

  #respond(frames: readonly Buffer[]): void {
    const pull = this.#pull;
    this.#pull = undefined;
    this.#pullTimer?.cancel();
    if (pull !== undefined) answerFrames(pull, frames.length > 0 ? frames : [this.#frame(FrameType.nothing)]);
  }
}
