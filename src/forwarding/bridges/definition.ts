// What a bridge is told, and how the text of its two ends is read. No error repeats an end, which may hold a password.

import { WaybillError } from "../../base/errors.ts";
import { BROKERS_PREFIXES } from "../../base/name-pattern.ts";
import { quote } from "../../base/text.ts";
import { DEAD_MESSAGE_QUEUE } from "../../router/death.ts";
import type { Address, DestinationKind } from "../../router/shard.ts";
import { parseAddress } from "../../session/address.ts";
import type { RetryOptions } from "../backoff.ts";
import type { Quality } from "../quality.ts";
import type { Login } from "../remote.ts";
import { parseRemoteUrl, type RemoteUrl } from "../remote-url.ts";

/** Its shape is part of the store's format. */
export interface BridgeDefinition extends RetryOptions, Login {
  readonly name: string;
  readonly source: string;
  readonly target: string;
  readonly sourceFactory?: string | undefined;
  readonly targetFactory?: string | undefined;
  readonly selector?: string | undefined;
  readonly quality: Quality;
  readonly allowDegrade: boolean;
  readonly sourceIdsAreUnique: boolean;
  readonly targetDetectsDuplicates: boolean;
  readonly durable: boolean;
  readonly paused: boolean;
  readonly shard?: string | undefined;
}

export type Side = "source" | "target";

export interface End {
  /** With neither of these, the end is in this broker. */
  readonly url?: RemoteUrl | undefined;
  readonly factory?: string | undefined;
  /** The destination, or else the name of the object that stands for it. */
  readonly address: string;
  readonly kind: DestinationKind | undefined;
  readonly isObject: boolean;
  /** For operators, without any password. */
  readonly label: string;
}

const OBJECT = /^object:\s*/i;
/** A mistyped one too, which would otherwise name a queue here, and show its password. */
const LIKE_A_URL = /^\s*([a-z][a-z\d+.-]*:\/\/|amqps?(:|;|\/\/))|^[^/]*:[^/]*@/i;

export function isFar({ url, factory }: End): boolean {
  return (url ?? factory) !== undefined;
}

export function endOf(definition: Pick<BridgeDefinition, Side | `${Side}Factory`>, side: Side): End {
  const factory = definition[`${side}Factory`];
  const text = definition[side];
  if (LIKE_A_URL.test(text) && !OBJECT.test(text)) {
    const url = parseRemoteUrl(text);
    return { url, factory, address: url.address, kind: url.kind, isObject: false, label: url.shown };
  }
  const [, kind, name] = /^\/(queue|topic)\/(.+)$/s.exec(text) ?? [];
  const address = { address: name ?? text.replace(OBJECT, ""), kind: kind as DestinationKind | undefined };
  return { ...address, factory, isObject: OBJECT.test(text), label: factory ? `${text} by ${factory}` : text };
}

/** Of an end in this broker. Throws if a bridge cannot use it. */
export function localAddressOf({ address: text, kind }: Pick<End, "address" | "kind">, side: Side): Address {
  const address = parseAddress(text, kind, side === "source");
  if (address instanceof WaybillError) throw address;
  const isBrokers = BROKERS_PREFIXES.some((prefix) => address.name.startsWith(prefix));
  if (!text.includes("?") && (!isBrokers || (side === "source" && address.name === DEAD_MESSAGE_QUEUE))) return address;
  const problem = `${quote(text)} cannot be a bridge's ${side}.`;
  throw new WaybillError("ADDRESS_INVALID", `${problem} Name an ordinary queue or topic, without options.`);
}
