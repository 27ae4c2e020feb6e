// One AMQP connection to one broker, with the one session that carries all its links. It is never reopened.

import { Condition } from "../amqp/conditions.ts";
import { Connection, type ConnectionHandler } from "../amqp/connection.ts";
import { ClientHandshake } from "../amqp/handshake.ts";
import type { Ending } from "../amqp/link.ts";
import type { AmqpError, Open } from "../amqp/performatives.ts";
import type { Receiver } from "../amqp/receiver.ts";
import type { Sender } from "../amqp/sender.ts";
import type { Session } from "../amqp/session.ts";
import { textOf } from "../amqp/values.ts";
import type { Clock } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import type { BrokerUrl } from "./broker-url.ts";
import { type Caller, dial, explain, type Stream } from "./dial.ts";
import { refusal } from "./failures.ts";
import type { Settings } from "./options.ts";
import { clock, Deferred, ignore, within } from "./waiting.ts";

export type Greeting = Pick<Open, "containerId" | "offeredCapabilities" | "desiredCapabilities" | "properties">;

type Login = Pick<Settings, "user" | "password" | "allowPlainTextPassword" | "idleTimeoutMs">;

export interface WireOwner {
  onWireOpened?(wire: Wire): void;
  /** Returns false if it has no use for this link that the broker asks for. */
  onLink?(link: Sender | Receiver): boolean;
  /** The broker ends the session, which is how some refuse a link. `onWireEnded` follows. */
  onSessionRefused(wire: Wire, error: WaybillError): void;
  onWireEnded(wire: Wire, error: WaybillError): void;
}

export class Wire implements Caller, ConnectionHandler {
  readonly url: BrokerUrl;
  readonly user: string | undefined;
  session!: Session;
  isOpen = false;
  /** Ends the stream that has been dialled for it. */
  hangUp = ignore;
  /** Set once it has a stream. */
  connection: Connection | undefined;
  /** What the broker calls itself. */
  product: string | undefined;
  /** All that it said of itself. */
  remote: Open | undefined;
  readonly #settings: Login;
  readonly #clock: Clock;
  readonly #greeting: Greeting;
  readonly #owner: WireOwner;
  readonly #opened = new Deferred();
  readonly #ended = new Deferred();
  /** Why the socket broke, if it did. */
  #cause: Error | undefined;
  #capabilities: readonly string[] = [];

  static async open(url: BrokerUrl, settings: Settings, greeting: Greeting, owner: WireOwner, signal: AbortSignal) {
    const wire = new Wire(url, settings, greeting, owner, clock);
    wire.hangUp = await dial(url, settings, wire);
    await within(settings.connectTimeoutMs, wire.#opened.promise, signal).catch((error: WaybillError) => {
      const reason = `nothing answered within ${settings.connectTimeoutMs} ms. Check that a broker runs there.`;
      wire.abort(reason);
      throw error.code === "TIMEOUT" ? wire.#failure(reason) : error;
    });
    return wire;
  }

  constructor(url: BrokerUrl, settings: Login, greeting: Greeting, owner: WireOwner, time: Clock) {
    this.#clock = time;
    this.url = url;
    this.user = settings.user ?? url.user;
    this.#settings = settings;
    this.#greeting = greeting;
    this.#owner = owner;
  }

  /** Rejects with the reason why it will never open. */
  get opened(): Promise<void> {
    return this.#opened.promise;
  }

  onConnected(stream: Stream, isPrivate: boolean): void {
    const { password = this.url.password, allowPlainTextPassword = false, idleTimeoutMs } = this.#settings;
    const mayRevealPassword = isPrivate || allowPlainTextPassword;
    const handshake = new ClientHandshake({ user: this.user, password, mayRevealPassword });
    const options = { handshake, open: { ...this.#greeting, hostname: this.url.host }, idleTimeoutMs };
    this.connection = new Connection(stream, this.#clock, options, this);
    stream.start(this.connection);
  }

  onBroken(cause: Error): void {
    this.#cause ??= cause;
    if (this.connection === undefined) this.#opened.reject(this.#explain(undefined));
  }

  offers(capability: string): boolean {
    return this.#capabilities.includes(capability);
  }

  async close(timeoutMs: number): Promise<void> {
    this.connection!.close();
    await within(timeoutMs, this.#ended.promise).catch((error: Error) => this.abort(error.message));
  }

  abort(description: string): void {
    this.connection?.abort({ condition: Condition.connectionForced, description });
    this.hangUp();
  }

  onHandshakeDone(): void {
    this.connection!.open();
  }

  onOpen(remote: Open): void {
    const { offeredCapabilities = [], properties } = remote;
    // Such an open is only there to carry the close that follows it.
    if (properties?.has("amqp:connection-establishment-failed")) return;
    this.remote = remote;
    this.#capabilities = offeredCapabilities;
    this.product = textOf(properties?.get("product"));
    this.session = this.connection!.beginSession();
    this.isOpen = true;
    this.#opened.resolve();
    this.#owner.onWireOpened?.(this);
  }

  onLink(link: Sender | Receiver): void {
    if (this.#owner.onLink?.(link)) return;
    link.close({ condition: Condition.notAllowed, description: "A client takes no links that it did not ask for." });
  }

  onSessionEnding(error: AmqpError | undefined): void {
    const refused = refusal(error);
    this.#owner.onSessionRefused(this, refused);
    this.abort(`the broker ended its session. ${refused.message}`);
  }

  onClosed({ error }: Ending): void {
    const failure = this.#explain(error);
    this.isOpen = false;
    this.hangUp();
    this.#opened.reject(failure);
    this.#ended.resolve();
    this.#owner.onWireEnded(this, failure);
  }

  #explain(error: AmqpError | undefined): WaybillError {
    if (error === undefined) return this.#failure(explain(this.#cause, this.url, this.isOpen), this.#cause);
    const refused = refusal(error);
    if (refused.code === "CLIENT_ID_IN_USE") return refused;
    if (error.condition === Condition.unauthorizedAccess) return new WaybillError("LOGIN_REFUSED", refused.message);
    return this.#failure(refused.message);
  }

  #failure(reason: string, cause?: Error): WaybillError {
    const [code, verb] = this.isOpen
      ? (["CONNECTION_LOST", "was lost"] as const)
      : (["CONNECTION_FAILED", "failed"] as const);
    return new WaybillError(
      code,
      `The connection to ${printable(this.url.href)} ${verb}: ${reason}`,
      cause && { cause },
    );
  }
}
