// The attributes that each type of object can have. A factory's are named as the client's options are.

import { closest } from "fastest-levenshtein";
import { bare, printable, quote } from "../base/text.ts";
import { DURATION_FORM, parseBoolean, parseDuration, parseSize } from "../base/units.ts";
import { parseBrokerUrl } from "../client/broker-url.ts";
import type { ConnectSettings, DeliveryOptions } from "../client/index.ts";
import { type Field, invalidObject } from "./place.ts";

export const OBJECT_TYPES = ["factory", "queue", "topic", "server", "foreign"] as const;
export type ObjectType = (typeof OBJECT_TYPES)[number];
export type AttributeValue = string | number | boolean | readonly string[];

interface Kind {
  /** Completes "must be ...". */
  readonly form: string;
  /** No message may repeat a value that is refused. */
  readonly secret?: boolean;
  parse(text: string): AttributeValue | undefined;
}

const LONGEST_MS = 10 ** 15;
const LONGEST_COMPARED_KEY = 100;

const within = (least: number, most: number, value: number | undefined) =>
  value !== undefined && value >= least && value <= most ? value : undefined;

function whole(least: number, most = 2 ** 31 - 1): Kind {
  const form = `a whole number from ${least}${most < 10 ? ` to ${most}` : ""}`;
  return { form, parse: (text) => (/^\s*[+-]?\d+\s*$/.test(text) ? within(least, most, Number(text)) : undefined) };
}

function oneOf(...choices: readonly string[]): Kind {
  return { form: choices.join(" or "), parse: (text) => choices.find((choice) => choice === bare(text)) };
}

const text: Kind = {
  form: "one line of printable text",
  parse: (text) => (text === printable(text) ? text : undefined),
};
const flag: Kind = { form: "true or false", parse: (text) => parseBoolean(text.trim()) };
const size: Kind = {
  form: "a size, such as 16MiB",
  parse: (text) => within(1, Number.MAX_SAFE_INTEGER, parseSize(text)),
};
const milliseconds = whole(0, LONGEST_MS);
const pause = whole(1, LONGEST_MS);

const urls: Kind = {
  form: "one or more URLs such as amqp://host:5672, with commas between them and no login, which goes in user and password",
  secret: true,
  parse(text) {
    const list = text.split(",").map((url) => url.trim());
    try {
      return list.map(parseBrokerUrl).every(({ user, password }) => !user && !password) ? list : undefined;
    } catch {
      return undefined;
    }
  },
};

const location: Kind = {
  form: "a path, or a URL with no login, which goes in user and password",
  secret: true,
  parse: (written) => (/:\/\/[^/]*@/.test(written) ? undefined : text.parse(written.trim())),
};
const names: Kind = {
  form: "one or more names, with commas between them",
  parse(written) {
    const list = written.split(",").map((name) => name.trim());
    return list.every((name) => text.parse(name)) ? list : undefined;
  },
};

const DELIVERY: Record<keyof DeliveryOptions, Kind> = {
  persistent: flag,
  priority: whole(0, 9),
  timeToLiveMs: milliseconds,
  delayMs: milliseconds,
  unitOfOrder: text,
};

/** PEM is named by its file, and a key's passphrase is for the program to give. */
const CONNECTION: Record<
  Exclude<keyof ConnectSettings, "ca" | "cert" | "key" | "passphrase" | "defaults" | "overrides">,
  Kind
> = {
  urls,
  order: oneOf("listed", "random"),
  user: text,
  password: { ...text, secret: true },
  allowPlainTextPassword: flag,
  clientId: text,
  learnNodes: flag,
  connectAttempts: { form: "a whole number from 1, or -1", parse: (text) => whole(-1).parse(text) || undefined },
  reconnectAttempts: whole(-1),
  reconnectDelayMs: pause,
  maxReconnectDelayMs: pause,
  connectTimeoutMs: milliseconds,
  timeoutMs: milliseconds,
  sendTimeoutMs: milliseconds,
  idleTimeoutMs: milliseconds,
  nodeTimeoutMs: milliseconds,
  closeTimeoutMs: milliseconds,
  prefetch: whole(0),
  prefetchBytes: size,
  maxUnconfirmedBytes: size,
  listenerRetries: whole(0),
  listenerRetryDelayMs: milliseconds,
  redeliveryDelayMs: milliseconds,
  setUserId: flag,
  overrideTemporary: flag,
};

const COMMON = { type: oneOf(...OBJECT_TYPES), readOnly: flag, description: text };
const DESTINATION = { ...COMMON, name: text };
const LOGIN = { user: CONNECTION.user, password: CONNECTION.password };
const PEM_FILES = { caFile: text, certFile: text, keyFile: text };
const group = (name: string) =>
  Object.fromEntries(Object.entries(DELIVERY).map(([key, kind]) => [`${name}.${key}`, kind]));
const KINDS: Record<ObjectType, Readonly<Record<string, Kind>>> = {
  factory: {
    ...COMMON,
    ...CONNECTION,
    ...PEM_FILES,
    ...{ lockClientId: flag, passwordGroups: names },
    ...group("defaults"),
    ...group("overrides"),
  },
  queue: DESTINATION,
  topic: DESTINATION,
  server: { ...COMMON, url: location, contextFactory: text, ...LOGIN, ...PEM_FILES },
  foreign: { ...COMMON, server: text, remoteName: text, ...LOGIN, passwordGroups: names },
};

/** What a form or a help text needs to know. */
export function attributesOf(type: ObjectType): { key: string; form: string }[] {
  return Object.entries(KINDS[type]).map(([key, { form }]) => ({ key, form }));
}

/** The same for every way to write one attribute's key. */
export function keyMeantBy(written: string): string {
  return bare(written).replace(/ms$|(?<=^url)s$/, "");
}

/** `spelling` is the key as it should be stored. `url` stands for `urls`, and a key without its `Ms` takes a unit. */
export function findAttribute(type: ObjectType, field: Field): { key: string; spelling: string; kind: Kind } {
  const kinds = KINDS[type];
  const spellings = Object.keys(kinds).flatMap((key) => [key, key.replace(/Ms$|(?<=^url)s$/, "")]);
  const at = spellings.findIndex((spelling) => bare(spelling) === bare(field.key));
  if (at < 0) {
    const nearest = closest(field.key.slice(0, LONGEST_COMPARED_KEY), spellings);
    throw invalidObject(field.origin, `a ${type} has no attribute ${quote(field.key)}. Did you mean ${nearest}?`);
  }
  const [key, spelling] = [spellings[at - (at % 2)]!, spellings[at]!];
  const kind = kinds[key]!;
  if (key !== `${spelling}Ms`) return { key, spelling, kind };
  return { key, spelling, kind: { form: DURATION_FORM, parse: (text) => kind.parse(String(parseDuration(text))) } };
}
