// An address as JMS carries it in a message: a bare name, with its kind in an annotation.

import { TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import type { DestinationKind } from "../../session/session.ts";

export const NO_KIND = -1;

/** By annotation. The last two are temporary. */
export const KIND_PREFIXES = ["/queue/", "/topic/", "/queue/", "/topic/"] as const;
const TEMPORARY = 2;

export interface JmsAddress {
  readonly name: Buffer;
  readonly kind: number;
}

export function withoutOptions(address: string): string {
  return address.split("?", 1)[0]!;
}

export function toJmsAddress(written: string, given?: DestinationKind): JmsAddress {
  const address = withoutOptions(written);
  const prefixed = KIND_PREFIXES.findIndex((prefix) => address.startsWith(prefix));
  const name = prefixed < 0 ? address : address.slice(KIND_PREFIXES[prefixed]!.length);
  const kind = prefixed < 0 && given !== undefined ? KIND_PREFIXES.indexOf(`/${given}/`) : prefixed;
  return { name: Buffer.from(name), kind: kind >= 0 && name.startsWith(TEMPORARY_PREFIX) ? kind + TEMPORARY : kind };
}
