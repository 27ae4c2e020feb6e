// The one fact that settles a transaction across shards. Whoever writes it first wins: its coordinator, once every
// branch is prepared, or a shard that has waited too long for that.

import { hash } from "node:crypto";
import type { Task } from "../../base/clock.ts";
import type { WaybillError } from "../../base/errors.ts";
import type { User } from "../../router/shard.ts";
import { OWN_XID_PREFIX } from "../../router/transactions.ts";
import type { Fact, Registry, Space } from "../database/registry.ts";
import { gather } from "../front/calls.ts";
import type { Reach } from "../link/reach.ts";

/** Followed by the key of its decision. */
export const BRANCH_PREFIX = `${OWN_XID_PREFIX}tx.`;
export const CLUSTER_ITSELF: User = { name: "", admin: true };

export interface Decision {
  /** "prepared" leaves it to a transaction manager. */
  readonly outcome: "commit" | "abort" | "prepared";
  readonly at: number;
  /** Unknown to a shard that aborts it. */
  readonly shards?: readonly string[];
  readonly xa?: { readonly xid: string; readonly user: string } | undefined;
}

/** How the keys begin of all decisions that have an xid. */
export const XA_KEYS = "xa.";

/** How they begin for this one, so that it is found without listing the others. */
export function keysOfXid(xid: string): string {
  return `${XA_KEYS}${hash("sha256", xid).slice(0, 16)}.`;
}

export function decisionKey(xid: string | undefined, incarnation: number, unique: string): string {
  return `${xid === undefined ? "local." : keysOfXid(xid)}${incarnation}.${unique}`;
}

export function coordinatorOf(key: string): number {
  return Number(key.split(".").at(-2));
}

export class Decisions {
  readonly space: Space<Decision>;
  readonly #reach: Reach;

  constructor(registry: Registry, reach: Reach) {
    this.space = registry.space("decisions");
    this.#reach = reach;
  }

  /** Says whether every shard has heard. One that has not will ask for itself. */
  tell(key: string, shards: readonly string[], commit: boolean, done: (haveAllHeard: boolean) => void): void {
    gather<string, WaybillError | undefined>(
      shards,
      (shard, reply) => this.#reach.shard(shard).decide(BRANCH_PREFIX + key, commit, CLUSTER_ITSELF, reply),
      (errors) => done(errors.every((error) => error === undefined || error.code === "NOT_FOUND")),
    );
  }

  /** For one that its coordinator has written, and so cannot write again. It is deleted once no shard needs it. */
  carryOut({ key, version, value }: Fact<Decision>, done: Task): void {
    this.tell(key, value.shards!, value.outcome === "commit", (haveAllHeard) => {
      if (haveAllHeard) this.space.replace(key, version, undefined, () => {});
      done();
    });
  }
}
