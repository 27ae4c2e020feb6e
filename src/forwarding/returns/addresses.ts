// The addresses by which replies and reports find their way back: `$return.ID.PASS.KIND.NAME`.
// The id is the far broker's, and names its queue for this site. The pass is ours, and proves on the way back that
// a sender here was allowed to use that name. Both are signed, so neither broker need remember them.

import { createHmac, timingSafeEqual } from "node:crypto";
import { RESERVED_PREFIX, RETURN_PREFIX } from "../../base/name-pattern.ts";
import type { Address, DestinationKind } from "../../router/shard.ts";

export const QUEUE_PREFIX = `${RESERVED_PREFIX}return.`;

const HALF_ID_DIGITS = 16;
const PASS_DIGITS = 24;
const ID = /^[\da-f]{32}$/;
const PARTS = /^\$return\.([\da-f]{32})\.([\da-f]{24})\.([qta])\.(.+)$/s;
const KINDS: Readonly<Record<string, DestinationKind | undefined>> = { q: "queue", t: "topic" };

export interface ReturnAddress extends Address {
  readonly id: string;
  readonly pass: string;
}

export function isReturnId(text: string | undefined): text is string {
  return ID.test(text ?? "");
}

export function parseReturnAddress(text: string): ReturnAddress | undefined {
  const [, id, pass, kind, name] = PARTS.exec(text) ?? [];
  return name === undefined ? undefined : { id: id!, pass: pass!, kind: KINDS[kind!], name };
}

export function returnAddressText({ id, pass, kind, name }: ReturnAddress): string {
  return `${RETURN_PREFIX}${id}.${pass}.${kind?.[0] ?? "a"}.${name}`;
}

export interface Secret {
  exists(): boolean;
  /** Makes it if need be. */
  read(): string;
}

export class Signer {
  readonly secret: Secret;

  constructor(secret: Secret) {
    this.secret = secret;
  }

  idOf(owner: readonly string[]): string {
    const half = this.#sign(["owner", ...owner], HALF_ID_DIGITS);
    return half + this.#sign(["id", half], HALF_ID_DIGITS);
  }

  hasMade(id: string): boolean {
    const half = id.slice(0, HALF_ID_DIGITS);
    return this.secret.exists() && areEqual(id, half + this.#sign(["id", half], HALF_ID_DIGITS));
  }

  /** Valid only for what comes back from the site that this broker knows by `ownId`. */
  passFor(ownId: string, { kind, name }: Address): string {
    return this.#sign(["pass", ownId, kind ?? "", name], PASS_DIGITS);
  }

  honours(ownId: string, address: ReturnAddress): boolean {
    return areEqual(address.pass, this.passFor(ownId, address));
  }

  #sign(parts: readonly string[], digits: number): string {
    return createHmac("sha256", this.secret.read()).update(JSON.stringify(parts)).digest("hex").slice(0, digits);
  }
}

/** What it returns names the queue for an address, if that has an id of this signer's. */
export function queueFinder(signer: Signer): (address: string) => string | undefined {
  const find = remembering((address) => {
    const id = parseReturnAddress(address)?.id;
    return id !== undefined && signer.hasMade(id) ? QUEUE_PREFIX + id : undefined;
  });
  return (address) => (address.startsWith(RETURN_PREFIX) ? find(address) : undefined);
}

/** Of the same length. */
function areEqual(a: string, b: string): boolean {
  return timingSafeEqual(Buffer.from(a), Buffer.from(b));
}

/** Remembers the latest answers, since a sender nearly always uses the same few addresses. */
export function remembering<T>(work: (key: string) => T): (key: string) => T {
  const known = new Map<string, T>();
  return (key) => {
    if (known.has(key)) return known.get(key)!;
    if (known.size >= 256) known.clear();
    const answer = work(key);
    known.set(key, answer);
    return answer;
  };
}
