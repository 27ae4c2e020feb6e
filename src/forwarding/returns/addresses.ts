// The addresses by which replies and reports find their way back: `$return.ID.PASS.KIND.NAME`.
// The id is the far broker's, and names its queue for this site. The pass is ours, and proves on the way back that
// a sender here was allowed to use that name. Both are signed, so neither broker need remember them.

import { createHmac, timingSafeEqual } from "node:crypto";
import { RETURN_PREFIX } from "../../base/name-pattern.ts";
import type { Router } from "../../router/router.ts";
import type { Address, DestinationKind } from "../../router/shard.ts";

const SECRET = "secret";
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

export class Signer {
  readonly #router: Router;

  constructor(router: Router) {
    this.#router = router;
  }

  /** A broker that has never forwarded or been forwarded to has none. */
  get hasSecret(): boolean {
    return this.#router.forwarding.find(SECRET) !== undefined;
  }

  idOf(owner: readonly string[]): string {
    const half = this.#sign(["owner", ...owner], HALF_ID_DIGITS);
    return half + this.#sign(["id", half], HALF_ID_DIGITS);
  }

  hasMade(id: string): boolean {
    const half = id.slice(0, HALF_ID_DIGITS);
    return this.hasSecret && areEqual(id, half + this.#sign(["id", half], HALF_ID_DIGITS));
  }

  /** Valid only for what comes back from the site that this broker knows by `ownId`. */
  passFor(ownId: string, { kind, name }: Address): string {
    return this.#sign(["pass", ownId, kind ?? "", name], PASS_DIGITS);
  }

  honours(ownId: string, address: ReturnAddress): boolean {
    return areEqual(address.pass, this.passFor(ownId, address));
  }

  #sign(parts: readonly string[], digits: number): string {
    const { forwarding: ledger, uniqueName } = this.#router;
    if (!this.hasSecret) ledger.save(ledger.add(SECRET, { text: uniqueName() }));
    return createHmac("sha256", ledger.find(SECRET)!.note.text)
      .update(JSON.stringify(parts))
      .digest("hex")
      .slice(0, digits);
  }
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
