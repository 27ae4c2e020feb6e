// Destination names between Waybill and Open MQ, whose client takes only those that are much like Java identifiers.
// Any other character is spelt as its hexadecimal between dollar signs: `orders-eu` is `orders$2d$eu`.

import { WaybillError } from "../../../base/errors.ts";
import { LONGEST_NAME, RESERVED_PREFIX, TEMPORARY_PREFIX } from "../../../base/name-pattern.ts";
import type { DestinationKind } from "../../../session/session.ts";

const TEMPORARY_SCHEME = "temporary_destination://";
const NEEDS_SPELLING = /^[^\p{L}\p{Sc}_*>]|[^\p{L}\p{Nd}\p{Mn}\p{Mc}\p{Sc}_.*>]|[\u{10000}-\u{10ffff}]/gu;
const SPELT = /\$([0-9a-f]{2,5})\$/g;

export interface Named {
  readonly name: string;
  readonly kind: DestinationKind;
}

export function isTemporary(openMqName: string): boolean {
  return openMqName.startsWith(TEMPORARY_SCHEME);
}

/** For a name that is kept as the client spelt it. */
export function lengthRefusal(openMqName: string): WaybillError | undefined {
  if (openMqName.length <= 2 * LONGEST_NAME) return undefined;
  return new WaybillError("ADDRESS_INVALID", "The name is too long. Shorten it.");
}

export function toOpenMqName({ name, kind }: Named): string {
  if (name.startsWith(TEMPORARY_PREFIX)) return `${TEMPORARY_SCHEME}${kind}/${name}`;
  return name.startsWith(RESERVED_PREFIX) ? name : spell(name);
}

/** A temporary name that a client made up becomes one that no destination has. */
export function fromOpenMqName(name: string): string {
  if (isTemporary(name)) {
    const rest = name.slice(name.indexOf("/", TEMPORARY_SCHEME.length) + 1);
    return rest.startsWith(TEMPORARY_PREFIX) ? rest : TEMPORARY_PREFIX + rest;
  }
  const plain = name.replace(SPELT, (_, hex: string) => String.fromCodePoint(Number.parseInt(hex, 16)));
  return (plain !== name && spell(plain) === name ? plain : name).replace(/\*>$/, "*.>");
}

function spell(name: string): string {
  return name.replace(NEEDS_SPELLING, (character) => `$${character.codePointAt(0)!.toString(16)}$`);
}

/** The class that the client is to make for a destination. It would make any that it was told to. */
export function classOf({ name, kind }: Named): string {
  const noun = kind === "queue" ? "Queue" : "Topic";
  return `com.sun.messaging.${name.startsWith(TEMPORARY_PREFIX) ? `jmq.jmsclient.Temporary${noun}Impl` : `Basic${noun}`}`;
}

export function kindOfClass(className: string | undefined): DestinationKind | undefined {
  return className?.includes("Topic") ? "topic" : className?.includes("Queue") ? "queue" : undefined;
}
