// Ends what other nodes have left prepared on this node's shards: branches whose coordinator has gone quiet, and
// messages on hold for consumers that have not come back. It also clears away old decisions.

import type { Clock } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { abandonHold, HOLD_PREFIX } from "../../router/holds.ts";
import type { Fact } from "../database/registry.ts";
import { listAll } from "../front/calls.ts";
import type { LocalTenure } from "../link/local-tenure.ts";
import type { ClusterView } from "../node/view.ts";
import { BRANCH_PREFIX, CLUSTER_ITSELF, coordinatorOf, type Decision, type Decisions } from "./decisions.ts";

const TICK_MS = 500;
const HOLD_MS = 5000;
/** How long a branch waits for a coordinator that still seems to run. */
const BRANCH_MS = 10_000;
const SWEEP_MS = 60_000;
const KEEP_ABORTS_MS = 24 * 3_600_000;

export interface ResolverOptions {
  readonly view: ClusterView;
  readonly clock: Clock;
  readonly decisions: Decisions;
  readonly local: ReadonlyMap<string, LocalTenure>;
}

export class Resolver {
  readonly #options: ResolverOptions;
  /** When each was first seen, by a clock that does not jump. */
  readonly #seenAt = new WeakMap<object, number>();
  readonly #asking = new WeakSet<object>();

  constructor(options: ResolverOptions) {
    const { clock, local } = options;
    this.#options = options;
    const tick = (): void => {
      clock.after(TICK_MS, tick);
      for (const tenure of local.values()) this.review(tenure, false);
    };
    const sweep = (): void => {
      clock.after(SWEEP_MS, sweep);
      this.#sweep();
    };
    clock.after(TICK_MS, tick);
    clock.after(SWEEP_MS, sweep);
  }

  /** A branch that was prepared a moment ago needs no question, unless that was under an earlier owner. */
  review(tenure: LocalTenure, isNew: boolean): void {
    const { transactions } = tenure.router;
    const now = this.#options.clock.elapsed();
    if (tenure.isLeaving) return;
    for (const [xid, prepared] of transactions.prepared) {
      const seenAt = this.#seenAt.get(prepared);
      const age = now - (seenAt ?? now);
      if (seenAt === undefined) this.#seenAt.set(prepared, now);
      if (xid.startsWith(HOLD_PREFIX) && age >= HOLD_MS) abandonHold(transactions, xid);
      else if (xid.startsWith(BRANCH_PREFIX) && (isNew || age > 0)) this.#resolve(tenure, xid, prepared, age);
    }
  }

  #resolve(tenure: LocalTenure, xid: string, prepared: object, age: number): void {
    const { view, clock, decisions, local } = this.#options;
    const key = xid.slice(BRANCH_PREFIX.length);
    const follow = (fact: Fact<Decision> | WaybillError | undefined): void => {
      this.#asking.delete(prepared);
      if (fact === undefined || fact instanceof WaybillError || fact.value.outcome === "prepared") return;
      if (![...local.values()].includes(tenure) || tenure.isLeaving) return;
      tenure.decide(xid, fact.value.outcome === "commit", CLUSTER_ITSELF, () => {});
    };
    if (this.#asking.has(prepared)) return;
    this.#asking.add(prepared);
    decisions.space.read(key, (fact) => {
      const coordinator = [...view.nodes.values()].find(({ incarnation }) => incarnation === coordinatorOf(key));
      const isAbandoned = age >= BRANCH_MS || coordinator === undefined || coordinator.state === "down";
      if (fact !== undefined || !isAbandoned) return follow(fact);
      decisions.space.claim(key, { outcome: "abort", at: clock.now() }, (claimed) =>
        follow(claimed instanceof WaybillError ? claimed : claimed.fact),
      );
    });
  }

  #sweep(): void {
    const { clock, decisions } = this.#options;
    listAll(decisions.space, "", (facts) => {
      for (const fact of facts instanceof WaybillError ? [] : facts) {
        const { outcome, at, shards } = fact.value;
        const age = clock.now() - at;
        if (shards === undefined && age >= KEEP_ABORTS_MS)
          decisions.space.replace(fact.key, fact.version, undefined, () => {});
        else if (shards !== undefined && outcome !== "prepared" && age >= SWEEP_MS) decisions.carryOut(fact, () => {});
      }
    });
  }
}
