// Keeps one connection to another broker, and makes it again after growing delays whenever it is lost.

import type { Receiver } from "../amqp/receiver.ts";
import type { Sender } from "../amqp/sender.ts";
import type { Clock, Timer } from "../base/clock.ts";
import { messageOf, type WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import type { BrokerUrl } from "../client/broker-url.ts";
import type { dial, TlsSettings } from "../client/dial.ts";
import type { ConnectSettings } from "../client/options.ts";
import { type Greeting, Wire, type WireOwner } from "../client/wire.ts";
import { Backoff, type RetryOptions } from "./backoff.ts";

const CONNECT_TIMEOUT_MS = 15_000;
const IDLE_TIMEOUT_MS = 30_000;
/** A connection that ends sooner was no success, so the delays go on growing. */
const STEADY_MS = 1000;

/** Opens a byte stream: by a socket or, in a simulation, without one. */
export type Dial = typeof dial;

export interface Whereabouts
  extends TlsSettings,
    Pick<ConnectSettings, "user" | "password" | "allowPlainTextPassword"> {
  /** Each attempt after a failure takes the next. */
  readonly urls: readonly BrokerUrl[];
}

export interface DiallerOptions {
  readonly clock: Clock;
  readonly dial: Dial;
  readonly logger: Logger;
  /** Added to its lines in the log. */
  readonly about: Record<string, unknown>;
  readonly retry: RetryOptions;
  readonly greeting: Greeting;
  /** Asked before each attempt, which fails if it throws. */
  locate(): Whereabouts | Promise<Whereabouts>;
  /** The end of the wire shows as the end of each of its links. */
  onConnected(wire: Wire): void;
  onDisconnected?(): void;
  /** Returns false if it has no use for this link that the far side asks for. */
  onLink?(link: Sender | Receiver): boolean;
}

export class Dialler {
  readonly backoff: Backoff;
  readonly #options: DiallerOptions;
  /** Stands for the present attempt, so that the news of an earlier one is ignored. */
  #attempt: { wire?: Wire; openedAt?: number; readonly deadline: Timer } | undefined;
  #failed = 0;

  /** It starts at once, but calls nothing back in this turn. */
  constructor(options: DiallerOptions) {
    this.#options = options;
    this.backoff = new Backoff(options.clock, options.retry);
    this.#connect();
  }

  get isConnected(): boolean {
    return this.#attempt?.openedAt !== undefined;
  }

  /** Gives up the connection as failed. */
  drop(reason: string): void {
    const { clock, logger, about } = this.#options;
    const attempt = this.#attempt;
    if (attempt === undefined) return;
    if (attempt.openedAt === undefined) this.#failed++;
    else if (clock.elapsed() - attempt.openedAt >= STEADY_MS) this.backoff.failures = 0;
    const isNews = this.backoff.fail(reason, () => this.#connect());
    this.#hangUp(reason);
    if (isNews)
      logger.warn(
        { event: "forwarding.unreachable", ...about, reason },
        "Another broker cannot be reached. It will be tried again.",
      );
  }

  stop(): void {
    this.backoff.cancel();
    // The far side need not take it for a failure, nor we wait for its answer.
    this.#attempt?.wire?.connection?.close();
    this.#hangUp("The broker has stopped forwarding.");
  }

  #hangUp(reason: string): void {
    const attempt = this.#attempt;
    this.#attempt = undefined;
    attempt?.deadline.cancel();
    attempt?.wire?.abort(reason);
    if (attempt?.openedAt !== undefined) this.#options.onDisconnected?.();
  }

  #connect(): void {
    const options = this.#options;
    const { clock, logger, about } = options;
    const silence = `Nothing answered within ${CONNECT_TIMEOUT_MS} ms. Check that a broker runs there.`;
    this.#attempt = { deadline: clock.after(CONNECT_TIMEOUT_MS, () => this.drop(silence)) };
    const attempt = this.#attempt;
    const fail = (error: unknown): void => {
      if (this.#attempt === attempt) this.drop(messageOf(error));
    };
    const owner: WireOwner = {
      onWireOpened: (wire) => {
        if (this.#attempt !== attempt) return wire.abort(silence);
        attempt.deadline.cancel();
        attempt.openedAt = clock.elapsed();
        logger.info({ event: "forwarding.connected", ...about, url: wire.url.href }, "Connected to another broker.");
        options.onConnected(wire);
      },
      onLink: (link) => options.onLink?.(link) ?? false,
      onSessionRefused: (_, error: WaybillError) => fail(error),
      onWireEnded: (_, error) => fail(error),
    };
    const open = async (): Promise<void> => {
      const where = await options.locate();
      if (this.#attempt !== attempt) return;
      const url = where.urls[this.#failed % where.urls.length]!;
      const wire = new Wire(url, { ...where, idleTimeoutMs: IDLE_TIMEOUT_MS }, options.greeting, owner, clock);
      attempt.wire = wire;
      wire.opened.catch(fail);
      wire.hangUp = await options.dial(url, where, wire);
      if (this.#attempt !== attempt) wire.abort(silence);
    };
    open().catch(fail);
  }
}
