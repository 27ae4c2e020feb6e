// The lasting connection under a client: opens one wire after another, and tells its links when to attach again.

import { randomInt, randomUUID } from "node:crypto";
import { REPLACE_RIVAL, SOLE_CONNECTION } from "../amqp/conventions.ts";
import { Capability, NODE_TIMEOUT } from "../amqp/extensions.ts";
import { FAILOVER_LIST, readFailoverList } from "../amqp/failover-list.ts";
import { scalar } from "../amqp/values.ts";
import type { Timer } from "../base/clock.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import { type BrokerUrl, parseBrokerUrl } from "./broker-url.ts";
import { aborted, closed } from "./failures.ts";
import { relocated, type Settings } from "./options.ts";
import { Unconfirmed } from "./unconfirmed.ts";
import { clock, Deferred, pause, watch } from "./waiting.ts";
import { type Greeting, Wire, type WireOwner } from "./wire.ts";

export interface LineUser {
  /** Whether it has asked for a link and had no answer. */
  readonly isAttaching: boolean;
  /** There is a wire: attach, unless that is done or not needed. */
  restore(): void;
  onLost(error: WaybillError): void;
  onRefused(error: WaybillError): void;
  onSessionRefused(error: WaybillError): void;
  /** The line has ended for good. */
  onFailed(error: WaybillError): void;
  /** One coarse timer serves every time-out that belongs to a message. */
  onTick(now: number): void;
}

const LONGEST_TICK_MS = 1000;
const TICKS_PER_TIMEOUT = 8;
/** A wire that ends sooner does not reset the back-off, or a broker that drops each client would be hammered. */
const STEADY_MS = 1000;

export class Line implements WireOwner {
  readonly settings: Settings;
  readonly users = new Set<LineUser>();
  readonly unconfirmed: Unconfirmed;
  /** The unshared subscriptions that have a consumer on this line. */
  readonly subscriptions = new Set<string>();
  /** Resolves when the line has ended, with the cause unless that was `close`. */
  readonly ended = new Deferred<WaybillError | undefined>();
  /** The open wire, if there is one. */
  wire: Wire | undefined;
  /** The wire that was open last. */
  latest!: Wire;
  /** Why nothing more can be done. */
  failure: WaybillError | undefined;
  onTick: ((now: number) => void) | undefined;
  readonly #id = randomUUID();
  readonly #ending = new AbortController();
  #ticker: Timer | undefined;
  #names = 0;
  #openedAt = 0;
  #delayMs = 0;

  constructor(settings: Settings) {
    this.settings = settings;
    this.unconfirmed = new Unconfirmed(settings.maxUnconfirmedBytes);
  }

  /** A name that no other link or message has. */
  newName(): string {
    return `${this.#id}:${++this.#names}`;
  }

  async open(): Promise<void> {
    const { connectAttempts, signal = this.#ending.signal } = this.settings;
    this.#adopt(await this.#connect(connectAttempts, signal));
    this.#tick();
  }

  async close(): Promise<void> {
    const { wire } = this;
    this.#end(closed("connection"));
    await wire?.close(this.settings.closeTimeoutMs);
    this.ended.resolve(undefined);
  }

  restoreLinks(): void {
    for (const user of this.users) user.restore();
  }

  /** Tells the program of a failure that no call of its own can report. */
  report(error: WaybillError): void {
    this.#tell(this.settings.onError ?? warn, error);
  }

  onSessionRefused(wire: Wire, error: WaybillError): void {
    if (wire !== this.wire) return;
    this.wire = undefined;
    const suspects = [...this.users].filter((user) => user.isAttaching);
    for (const user of suspects) user.onRefused(error);
    if (suspects.length === 0) for (const user of this.users) user.onSessionRefused(error);
  }

  onWireEnded(wire: Wire, error: WaybillError): void {
    if (wire !== this.latest || this.failure !== undefined) return;
    this.wire = undefined;
    for (const user of [...this.users]) user.onLost(error);
    if (error.code === "CONNECTION_LOST" && this.settings.reconnectAttempts !== 0) void this.#reconnect(error);
    else this.#fail(error);
  }

  async #reconnect(loss: WaybillError): Promise<void> {
    const { reconnectAttempts, timeoutMs, onDisconnect, onReconnect } = this.settings;
    const { signal } = this.#ending;
    const stopWatch = watch(timeoutMs, () => {
      const message = `${loss.message} No broker has been reached for ${timeoutMs} ms. Reconnection goes on.`;
      this.report(new WaybillError("CONNECTION_LOST", message, { cause: loss }));
    });
    this.#tell(onDisconnect, loss);
    if (clock.elapsed() - this.#openedAt > STEADY_MS) this.#delayMs = 0;
    try {
      const wire = await this.#connect(reconnectAttempts, signal, loss);
      this.#tell(onReconnect, wire.url.href);
      if (signal.aborted) wire.abort("The client was closed.");
      else this.#adopt(wire);
    } catch (error) {
      if (!signal.aborted) this.#fail(error as WaybillError);
    } finally {
      stopWatch();
    }
  }

  async #connect(passes: number, signal: AbortSignal, loss?: WaybillError): Promise<Wire> {
    const { order, reconnectDelayMs, maxReconnectDelayMs } = this.settings;
    let failures: WaybillError[] = [];
    for (let pass = 0; pass !== passes; pass++) {
      await pause(this.#delayMs * (1 - Math.random() / 2), signal);
      this.#delayMs = Math.min(maxReconnectDelayMs, Math.max(reconnectDelayMs, this.#delayMs * 2));
      failures = [];
      const settings = loss
        ? await relocated(this.settings, signal).catch((error) => void failures.push(error))
        : this.settings;
      if (signal.aborted) throw aborted(signal);
      if (settings === undefined) continue;
      for (const url of this.#round(order === "random" ? shuffled(settings.brokers) : settings.brokers, loss)) {
        if (signal.aborted) throw aborted(signal);
        try {
          const wire = await Wire.open(url, settings, this.#greeting(loss !== undefined), this, signal);
          if (wire.isOpen) return wire;
          throw new WaybillError("CONNECTION_FAILED", `${url.href} closed the connection at once. See its log.`);
        } catch (error) {
          const { code } = error as WaybillError;
          // After a loss, the id may be held by this client's own connection, until the broker notices.
          const mayPass = code === "CONNECTION_FAILED" || (loss !== undefined && code === "CLIENT_ID_IN_USE");
          // A node that it was only told of may not know its login.
          if (!mayPass && (signal.aborted || settings.brokers.includes(url))) throw error;
          failures.push(error as WaybillError);
        }
      }
    }
    const message = [...(loss ? [loss] : []), ...failures].map(messageOf).join(" ");
    throw new WaybillError(loss ? "CONNECTION_LOST" : "CONNECTION_FAILED", message, { cause: failures.at(-1)?.cause });
  }

  /** In a cluster, the nodes that it was told of follow its own URLs, and the one that it has lost comes last. */
  #round(given: readonly BrokerUrl[], loss: WaybillError | undefined): readonly BrokerUrl[] {
    const told = loss !== undefined && this.settings.learnNodes ? otherNodesOf(this.latest) : [];
    if (told.length === 0) return given;
    const lost = this.latest.url;
    const all = [...given, ...shuffled(told), lost];
    const distinct = all.filter((url) => url === all.find(({ href }) => href === url.href));
    return distinct.sort((a, b) => Number(a.href === lost.href) - Number(b.href === lost.href));
  }

  /** A reconnection replaces its own old connection, which frees the messages that the broker thinks it holds. */
  #greeting(again: boolean): Greeting {
    const { clientId } = this.settings;
    const isSole = clientId !== undefined || (again && this.latest.offers(Capability.numberedLinks));
    const properties = new Map(isSole && again ? REPLACE_RIVAL : []);
    // Half, as with the idle time-out.
    if (this.#nodeTimeoutMs > 0) properties.set(NODE_TIMEOUT, scalar("uint", Math.ceil(this.#nodeTimeoutMs / 2)));
    return {
      containerId: clientId ?? `waybill-client-${this.#id}`,
      desiredCapabilities: isSole ? [SOLE_CONNECTION] : undefined,
      properties,
    };
  }

  /** 0 if it would not leave a silent node any sooner than a lone broker. */
  get #nodeTimeoutMs(): number {
    const { nodeTimeoutMs, idleTimeoutMs, reconnectAttempts } = this.settings;
    return nodeTimeoutMs < idleTimeoutMs && reconnectAttempts !== 0 ? Math.min(nodeTimeoutMs, 2 ** 32) : 0;
  }

  #adopt(wire: Wire): void {
    const isQuick = this.#nodeTimeoutMs > 0 && wire.remote?.properties?.get(NODE_TIMEOUT) === true;
    if (isQuick) wire.connection!.tolerateSilence(this.#nodeTimeoutMs);
    this.wire = wire;
    this.latest = wire;
    this.#openedAt = clock.elapsed();
    this.restoreLinks();
  }

  #fail(error: WaybillError): void {
    this.#end(error);
    this.ended.resolve(error);
    this.report(error);
  }

  #end(failure: WaybillError): void {
    if (this.failure !== undefined) return;
    this.failure = failure;
    this.wire = undefined;
    this.#ending.abort();
    this.#ticker?.cancel();
    for (const user of [...this.users]) user.onFailed(failure);
  }

  readonly #tick = (): void => {
    const { timeoutMs, sendTimeoutMs } = this.settings;
    const shares = [timeoutMs, sendTimeoutMs].filter(Boolean).map((ms) => ms / TICKS_PER_TIMEOUT);
    this.#ticker = clock.after(Math.min(LONGEST_TICK_MS, ...shares), this.#tick);
    const now = clock.elapsed();
    for (const user of this.users) user.onTick(now);
    this.onTick?.(now);
  };

  /** The program's callback runs apart from the client's own work, which it can then neither break nor re-enter. */
  #tell<T>(callback: ((value: T) => void) | undefined, value: T): void {
    if (callback !== undefined) Promise.resolve(value).then(callback).catch(warn);
  }
}

/** With the scheme and login of this wire, so that none is less safe. */
function otherNodesOf({ url, remote }: Wire): BrokerUrl[] {
  const { protocol, pathname } = new URL(url.href);
  return readFailoverList(remote?.properties?.get(FAILOVER_LIST), protocol.slice(0, -1)).map((address) => ({
    ...parseBrokerUrl(`${protocol}//${address}${pathname}`),
    user: url.user,
    password: url.password,
  }));
}

function warn(error: unknown): void {
  process.emitWarning(error instanceof Error ? error : String(error));
}

function shuffled(urls: readonly BrokerUrl[]): BrokerUrl[] {
  const left = [...urls];
  return urls.map(() => left.splice(randomInt(left.length), 1)[0]!);
}
