// A link that outlasts its wire: it attaches again after each reconnection, until it is closed.

import type { Ending, LinkHandler } from "../amqp/link.ts";
import type { AmqpError } from "../amqp/performatives.ts";
import type { Receiver } from "../amqp/receiver.ts";
import type { Sender } from "../amqp/sender.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import { refusal, unanswered } from "./failures.ts";
import type { Line, LineUser } from "./line.ts";
import { clock, Deferred, ignore, within } from "./waiting.ts";
import type { Wire } from "./wire.ts";

export abstract class KeptLink<L extends Sender | Receiver> implements LineUser, LinkHandler {
  /** Why it has ended for good. */
  failure: WaybillError | undefined;
  protected readonly line: Line;
  /** Attaching or attached. */
  protected link: L | undefined;
  #opening: Deferred | undefined;
  #detaching: Deferred | undefined;
  #askedAt = 0;

  constructor(line: Line) {
    this.line = line;
    this.failure = line.failure;
    if (this.failure === undefined) line.users.add(this);
  }

  get isAttached(): boolean {
    return this.link?.active === true;
  }

  get isAttaching(): boolean {
    return this.link?.active === false && !this.link.isEnding;
  }

  /** Asks for a link with this as its handler, unless none is needed or possible yet. */
  protected abstract attach(wire: Wire, isAwaited: boolean): L | undefined;

  /** Resolves once it is attached. */
  async attached(signal?: AbortSignal): Promise<void> {
    if (this.failure !== undefined) throw this.failure;
    if (this.isAttached) return;
    this.#opening ??= new Deferred();
    const { promise } = this.#opening;
    this.restore();
    await within(this.line.settings.timeoutMs, promise, signal);
  }

  /** As `attached`, but a failure ends it for good. */
  async open(signal?: AbortSignal): Promise<void> {
    await this.attached(signal).catch((error: WaybillError) => {
      this.end(error).catch(ignore);
      throw error;
    });
  }

  restore(): void {
    const { wire } = this.line;
    if (wire === undefined || this.link !== undefined || this.failure !== undefined) return;
    this.#askedAt = clock.elapsed();
    try {
      const link = this.attach(wire, this.#opening !== undefined);
      // An attach that is too large for a frame ends the wire, and would end each one after it.
      if (link?.isEnding) throw new Error("its address or selector does not fit in a frame. Shorten that.");
      this.link = link;
    } catch (cause) {
      const message = `A link could not be opened: ${messageOf(cause)}`;
      this.onRefused(cause instanceof WaybillError ? cause : new WaybillError("LIMIT_EXCEEDED", message, { cause }));
    }
  }

  onAttached(): void {
    this.#opening?.resolve();
    this.#opening = undefined;
  }

  onDetached({ closed, error }: Ending): void {
    if (this.link !== undefined && (closed || this.link.isDetachedByPeer)) this.onRefused(refusal(error));
  }

  onDetachAnswered(error: AmqpError | undefined): void {
    if (error === undefined) this.#detaching?.resolve();
    else this.#detaching?.reject(refusal(error));
  }

  onRefused(error: WaybillError): void {
    this.link = undefined;
    this.#opening?.reject(error);
    this.#opening = undefined;
  }

  onSessionRefused(_error: WaybillError): void {}

  onLost(error: WaybillError): void {
    this.link = undefined;
    this.#detaching?.reject(error);
  }

  onFailed(error: WaybillError): void {
    this.failure ??= error;
    this.line.users.delete(this);
    this.#detaching?.reject(error);
    this.onRefused(error);
  }

  onTick(now: number): void {
    const { timeoutMs } = this.line.settings;
    if (!this.isAttaching || timeoutMs === 0 || now - this.#askedAt < 2 * timeoutMs) return;
    this.line.wire?.abort(unanswered(2 * timeoutMs).message);
  }

  /** Ends it for good, and resolves once the broker has answered. With `keep`, a durable subscription stays. */
  async end(reason: WaybillError, keep = false): Promise<void> {
    const { link, line } = this;
    if (this.failure !== undefined) return;
    this.onFailed(reason);
    if (link === undefined || link.isEnding) return;
    this.#detaching = new Deferred();
    line.users.add(this);
    if (keep) link.suspend();
    else link.close();
    await within(line.settings.closeTimeoutMs, this.#detaching.promise).finally(() => line.users.delete(this));
  }
}
