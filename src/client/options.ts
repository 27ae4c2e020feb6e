// What a connection can be told, with the defaults and the checks.

import { MIB } from "../base/bytes.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import { type BrokerUrl, parseBrokerUrl } from "./broker-url.ts";
import { check, fieldsOf, flag, type Rules, rule, text, wholeNumber } from "./checks.ts";
import { within } from "./waiting.ts";

/** How a message is delivered. */
export interface DeliveryOptions {
  /** Whether it survives a restart of the broker. Default: true. */
  readonly persistent?: boolean | undefined;
  /** From 0 to 9, which goes first. Default: 4. */
  readonly priority?: number | undefined;
  /** How long after the send it expires. Default: 0, which is never. */
  readonly timeToLiveMs?: number | undefined;
  /** How long after the send it stays hidden. Default: 0. */
  readonly delayMs?: number | undefined;
  /** Messages of one unit are handled in order, and never two at once. */
  readonly unitOfOrder?: string | undefined;
}

/** The options that are plain data, and so can be stored as a connection factory. A time-out of 0 is endless. */
export interface ConnectSettings {
  /** `amqp://`, `amqps://`, `ws://` or `wss://`, with an optional login. Default: `amqp://localhost:5672`. */
  readonly urls?: string | readonly string[] | undefined;
  /** The order in which each pass tries the URLs. Default: as listed. */
  readonly order?: "listed" | "random" | undefined;
  /** Whether a reconnection also tries the other nodes that the broker has named. Default: true. */
  readonly learnNodes?: boolean | undefined;
  /** Outranks a login in the URL. With neither, the login is by `cert`, or anonymous. */
  readonly user?: string | undefined;
  readonly password?: string | undefined;
  /** Lets a password cross a network with neither TLS nor SCRAM. Default: false. */
  readonly allowPlainTextPassword?: boolean | undefined;
  /** The authorities to trust, as PEM, in place of Node's own. The broker's certificate is always verified. */
  readonly ca?: string | undefined;
  /** The client's own certificate, as PEM. */
  readonly cert?: string | undefined;
  /** The private key of `cert`, as PEM. */
  readonly key?: string | undefined;
  /** Decrypts `key`. */
  readonly passphrase?: string | undefined;
  /** Owns durable subscriptions. Only one connection may have it at a time. */
  readonly clientId?: string | undefined;
  /** Passes over the URLs before `connect` fails; -1 is endless. Default: 1. */
  readonly connectAttempts?: number | undefined;
  /** Passes over the URLs after a connection is lost; -1 is endless, and 0 turns reconnection off. Default: -1. */
  readonly reconnectAttempts?: number | undefined;
  /** The first pause between passes. It doubles each time, and up to half is taken off at random. Default: 100. */
  readonly reconnectDelayMs?: number | undefined;
  /** The longest pause between passes. Default: 5,000. */
  readonly maxReconnectDelayMs?: number | undefined;
  /** For reaching one URL and logging in. Default: 15,000. */
  readonly connectTimeoutMs?: number | undefined;
  /** For the broker's answer to anything but a send or commit, and for the reply to a request. Default: 30,000. */
  readonly timeoutMs?: number | undefined;
  /** For the answer to a send or a commit, with any wait for room or for a reconnection. Default: 60,000. */
  readonly sendTimeoutMs?: number | undefined;
  /** The silence after which the connection counts as lost. Heartbeats prevent it. Default: 60,000. */
  readonly idleTimeoutMs?: number | undefined;
  /** The same, where the broker has named other nodes to go to. 0 leaves it to `idleTimeoutMs`. Default: 6,000. */
  readonly nodeTimeoutMs?: number | undefined;
  /** How long `close` waits for each of: messages being handled, unconfirmed sends, the broker. Default: 10,000. */
  readonly closeTimeoutMs?: number | undefined;
  /** The most messages that a consumer fetches ahead; with 0 it fetches one when asked. Default: 1,000. */
  readonly prefetch?: number | undefined;
  /** The bytes at which a consumer stops fetching ahead. Default: 16 MiB. */
  readonly prefetchBytes?: number | undefined;
  /** The memory that unconfirmed sends may hold. Beyond it a send fails with LIMIT_EXCEEDED. Default: 256 MiB. */
  readonly maxUnconfirmedBytes?: number | undefined;
  /** How often a listener that throws is called again before the message goes back as failed. Default: 1. */
  readonly listenerRetries?: number | undefined;
  /** The pause before each retry but the first. Default: 500. */
  readonly listenerRetryDelayMs?: number | undefined;
  /** How long a message that a consumer fails or rolls back waits, unless its destination says. Default: 0. */
  readonly redeliveryDelayMs?: number | undefined;
  /** Puts the user's name in each message, which JMS shows as `JMSXUserID`. Default: false. */
  readonly setUserId?: boolean | undefined;
  /** For messages and producers that do not say. */
  readonly defaults?: DeliveryOptions | undefined;
  /** In place of whatever a message or producer says. */
  readonly overrides?: DeliveryOptions | undefined;
  /** Applies `overrides` to temporary destinations too. Default: false. */
  readonly overrideTemporary?: boolean | undefined;
}

export interface ConnectOptions extends ConnectSettings {
  /** Gives up connecting. It has no effect once `connect` has resolved. */
  readonly signal?: AbortSignal | undefined;
  /** Told of failures that no call can report, such as a listener's. By default each is a process warning. */
  readonly onError?: ((error: WaybillError) => void) | undefined;
  /** The connection was lost, and reconnection begins. */
  readonly onDisconnect?: ((error: WaybillError) => void) | undefined;
  /** Given the broker's URL, without its login. */
  readonly onReconnect?: ((url: string) => void) | undefined;
  /** Asked before each pass of a reconnection for an address or login that has changed. If it throws, the pass fails. */
  readonly relocate?: (() => Whereabouts | Promise<Whereabouts>) | undefined;
}

type Whereabouts = Pick<ConnectSettings, "urls" | "user" | "password">;

const DEFAULTS = {
  learnNodes: true,
  connectAttempts: 1,
  reconnectAttempts: -1,
  reconnectDelayMs: 100,
  maxReconnectDelayMs: 5000,
  connectTimeoutMs: 15_000,
  timeoutMs: 30_000,
  sendTimeoutMs: 60_000,
  idleTimeoutMs: 60_000,
  nodeTimeoutMs: 6000,
  closeTimeoutMs: 10_000,
  prefetch: 1000,
  prefetchBytes: 16 * MIB,
  maxUnconfirmedBytes: 256 * MIB,
  listenerRetries: 1,
  listenerRetryDelayMs: 500,
};

export type Settings = ConnectOptions & Readonly<typeof DEFAULTS> & { readonly brokers: readonly BrokerUrl[] };

export const duration = wholeNumber(0, 10 ** 15);
export const abortSignal = rule("an AbortSignal", (value) => value instanceof AbortSignal);
export const PREFETCH_RULES = { prefetch: wholeNumber(0, 2 ** 31 - 1), prefetchBytes: wholeNumber(1) };
export const DELIVERY_RULES: Rules<DeliveryOptions> = {
  persistent: flag,
  priority: wholeNumber(0, 9),
  timeToLiveMs: duration,
  delayMs: duration,
  unitOfOrder: text,
};

export const callback = rule("a function", (value) => typeof value === "function");
const RULES: Rules<ConnectOptions> = {
  urls: rule("a URL or a list of them", (value) => [value].flat().length > 0 && [value].flat().every(text.accepts)),
  order: rule('"listed" or "random"', (value) => value === "listed" || value === "random"),
  learnNodes: flag,
  user: text,
  password: text,
  allowPlainTextPassword: flag,
  ca: rule("PEM text, not a Buffer or a file's name", isPem),
  cert: rule("PEM text, not a Buffer or a file's name", isPem),
  key: rule("PEM text, not a Buffer or a file's name", isPem),
  passphrase: text,
  clientId: text,
  connectAttempts: rule("a whole number from 1, or -1", (value) => value !== 0 && wholeNumber(-1).accepts(value)),
  reconnectAttempts: wholeNumber(-1),
  reconnectDelayMs: wholeNumber(1),
  maxReconnectDelayMs: wholeNumber(1),
  connectTimeoutMs: duration,
  timeoutMs: duration,
  sendTimeoutMs: duration,
  idleTimeoutMs: duration,
  nodeTimeoutMs: duration,
  closeTimeoutMs: duration,
  ...PREFETCH_RULES,
  maxUnconfirmedBytes: wholeNumber(1),
  listenerRetries: wholeNumber(0),
  listenerRetryDelayMs: duration,
  redeliveryDelayMs: duration,
  setUserId: flag,
  defaults: fieldsOf(DELIVERY_RULES),
  overrides: fieldsOf(DELIVERY_RULES),
  overrideTemporary: flag,
  signal: abortSignal,
  onError: callback,
  onDisconnect: callback,
  onReconnect: callback,
  relocate: callback,
};

/** Throws USAGE, naming the option, unless `connect` would accept these. */
export function checkConnectOptions(options: unknown): asserts options is ConnectOptions {
  resolveOptions(options as ConnectOptions);
}

/** Later layers outrank earlier ones. */
export function resolveOptions(...layers: ConnectOptions[]): Settings {
  for (const layer of layers) check(layer, RULES, "The connection");
  const options: ConnectOptions = Object.assign({}, ...layers.map(withoutUndefined));
  const brokers = [options.urls ?? "amqp://localhost"].flat().map(parseBrokerUrl);
  return { ...DEFAULTS, ...options, brokers } as Settings;
}

/** The settings for one pass of a reconnection. */
export async function relocated(settings: Settings, signal: AbortSignal): Promise<Settings> {
  const { brokers, ...options } = settings;
  if (options.relocate === undefined) return settings;
  try {
    const { urls, user, password } = await within(
      options.connectTimeoutMs,
      Promise.resolve(options.relocate()),
      signal,
    );
    return resolveOptions(options, { urls, user, password });
  } catch (cause) {
    throw new WaybillError("CONNECTION_FAILED", messageOf(cause), { cause });
  }
}

export function withoutUndefined<T extends object>(options: T | undefined): Partial<T> {
  return Object.fromEntries(Object.entries(options ?? {}).filter(([, value]) => value !== undefined)) as Partial<T>;
}

function isPem(value: unknown): boolean {
  return typeof value === "string" && value.includes("-----BEGIN ");
}
