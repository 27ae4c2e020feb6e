// A client's transaction in a cluster. On one shard it commits as it would on a lone broker. On several, each
// prepares a branch, and one decision in the database settles them all.

import type { Clock } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { InDoubt, type Reply, type ShardSeries, type ShardTransaction } from "../../router/shard.ts";
import { OWN_XID_PREFIX } from "../../router/transactions.ts";
import { firstError, gather } from "../front/calls.ts";
import { nearestShard } from "../front/context.ts";
import type { TenureSeries } from "../link/tenure.ts";
import { type ClusterView, ownIncarnation } from "../node/view.ts";
import type { Participant, SpanningTransaction, SpreadSeries } from "./coordination.ts";
import { BRANCH_PREFIX, type Decision, type Decisions, decisionKey } from "./decisions.ts";
import type { Note, Reservation } from "./reservations.ts";

/** A shard's abort is kept for far longer, so a coordinator that was frozen cannot commit after all. */
const DECIDE_WITHIN_MS = 3_600_000;

export interface TransactionHost {
  readonly view: ClusterView;
  readonly clock: Clock;
  readonly decisions: Decisions;
  uniqueName(): string;
  /** Keeps others from preparing the xid until it is released, or says why it cannot be had. */
  reserve(xid: string, shard: string | undefined, reply: Reply<Reservation>): void;
  onPrepared(xid: string, where: { readonly note: Note } | { readonly key: string }): void;
}

/** Calls `end` at a moment when the series of that shard is at the commit's number. */
type Numbering = (shard: string, end: (series: ShardSeries | undefined) => void) => void;

const UNNUMBERED: Numbering = (_shard, end) => end(undefined);

export class ClusterTransaction implements SpanningTransaction {
  readonly #host: TransactionHost;
  readonly #participant: Participant;
  readonly #branches = new Map<string, ShardTransaction>();
  #failure: WaybillError | undefined;

  constructor(host: TransactionHost, participant: Participant) {
    this.#host = host;
    this.#participant = participant;
  }

  on(shard: string): ShardTransaction {
    let branch = this.#branches.get(shard);
    if (branch === undefined) {
      branch = this.#participant.clientOn(shard).begin();
      this.#branches.set(shard, branch);
      if (this.#failure !== undefined) branch.fail(this.#failure);
    }
    return branch;
  }

  fail(error: WaybillError): void {
    if (this.#failure !== undefined) return;
    this.#failure = error;
    for (const branch of this.#branches.values()) branch.fail(error);
  }

  rollBack(claimed: "fail" | "mark"): void {
    for (const branch of this.#branches.values()) branch.rollBack(claimed);
  }

  commit(reply: Reply<undefined>, series?: SpreadSeries): void {
    const numbering = series === undefined ? UNNUMBERED : this.#numberingOf(series);
    if (this.#branches.size > 1) {
      this.#prepareAll(undefined, numbering, reply);
    } else if (this.#branches.size === 0 && series === undefined) {
      reply(this.#failure);
    } else {
      const shard = this.#soleShard();
      numbering(shard, (part) => this.on(shard).commit(reply, part));
    }
  }

  prepare(xid: string, answer: Reply<undefined>): void {
    const host = this.#host;
    if (xid.startsWith(OWN_XID_PREFIX)) {
      const message = `The transaction was rolled back: xids that begin with ${quote(OWN_XID_PREFIX)} are the broker's. Use another.`;
      this.fail(new WaybillError("USAGE", message));
    }
    const shard = this.#branches.size > 1 ? undefined : this.#soleShard();
    host.reserve(xid, shard, (reserved) => {
      const reservation = reserved instanceof WaybillError ? undefined : reserved;
      const reply: Reply<undefined> = (error) => {
        reservation?.release();
        answer(error);
      };
      if (reserved instanceof WaybillError) this.fail(reserved);
      if (shard === undefined)
        return this.#prepareAll({ xid, user: this.#participant.details.user.name }, UNNUMBERED, reply);
      this.on(shard).prepare(xid, (error) => {
        if (error === undefined) host.onPrepared(xid, { note: reservation!.note! });
        reply(error);
      });
    });
  }

  #soleShard(): string {
    return this.#branches.keys().next().value ?? nearestShard(this.#host.view);
  }

  /** The series may have gone on by the time that its part on a shard is open. */
  #numberingOf(series: SpreadSeries): Numbering {
    const { number } = series;
    return (shard, end) =>
      series.on(shard, (opened) => {
        if (opened instanceof WaybillError) {
          this.fail(opened);
          return end(undefined);
        }
        const part = opened as TenureSeries;
        const present = part.number;
        part.number = number;
        end(part);
        part.number += present - number;
      });
  }

  #prepareAll(xa: Decision["xa"], numbering: Numbering, reply: Reply<undefined>): void {
    const { view, clock, decisions, uniqueName } = this.#host;
    const key = decisionKey(xa?.xid, ownIncarnation(view), uniqueName());
    const shards = [...this.#branches.keys()];
    const startedAt = clock.elapsed();
    const prepare = (shard: string, done: Reply<undefined>): void =>
      (shard === shards[0] ? numbering : UNNUMBERED)(shard, (part) =>
        this.on(shard).prepare(BRANCH_PREFIX + key, done, part),
      );
    gather<string, WaybillError | undefined>(shards, prepare, (errors) => {
      const prepared = shards.filter((_shard, i) => errors[i] === undefined);
      const abort = (error: WaybillError): void => decisions.tell(key, prepared, false, () => reply(error));
      const failure = firstError(errors) ?? (clock.elapsed() - startedAt > DECIDE_WITHIN_MS ? tooSlow() : undefined);
      if (failure !== undefined) return abort(failure);
      const decision: Decision = { outcome: xa === undefined ? "commit" : "prepared", at: clock.now(), shards, xa };
      decisions.space.claim(key, decision, (claimed) => {
        if (claimed instanceof WaybillError) {
          this.#participant.drop(new InDoubt("The database did not say whether the transaction has been decided."));
        } else if (claimed.fact.value.shards === undefined) {
          abort(tooSlow());
        } else if (xa === undefined) {
          // Not before the shards have it, or the client's next work could overtake it.
          decisions.carryOut(claimed.fact, () => reply(undefined));
        } else {
          this.#host.onPrepared(xa.xid, { key });
          reply(undefined);
        }
      });
    });
  }
}

function tooSlow(): WaybillError {
  const message =
    "The transaction was rolled back, as one of its shards waited too long for the others. Do its work again.";
  return new WaybillError("TRANSACTION_ROLLED_BACK", message);
}
