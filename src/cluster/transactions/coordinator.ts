// Begins a node's transactions, and finds and decides the prepared ones, whichever node prepared them.
// One on a single shard is kept there under its own xid. One on several is a decision that is still open.

import type { Clock, Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Reply, User } from "../../router/shard.ts";
import { notPrepared, OWN_XID_PREFIX } from "../../router/transactions.ts";
import type { Claimed, Fact } from "../database/registry.ts";
import { firstError, gather, orFail } from "../front/calls.ts";
import { isAtHand } from "../front/context.ts";
import type { Reach } from "../link/reach.ts";
import type { ClusterView } from "../node/view.ts";
import { ClusterTransaction, type TransactionHost } from "./cluster-transaction.ts";
import type { Coordination, Participant, SpanningTransaction } from "./coordination.ts";
import { CLUSTER_ITSELF, type Decision, type Decisions } from "./decisions.ts";

/** Of the transactions prepared through this node, so many are found again without asking every shard. */
const MOST_REMEMBERED = 10_000;
/** A prepare whose connection is dropped is never answered. By now it has taken effect, or never will. */
const RESERVED_MS = 60_000;

type Where = Parameters<TransactionHost["onPrepared"]>[1];
type Found = { readonly shard: string } | { readonly fact: Fact<Decision> };

export interface CoordinatorOptions extends Pick<TransactionHost, "view" | "clock" | "decisions" | "uniqueName"> {
  readonly reach: Reach;
}

export class Coordinator implements Coordination, TransactionHost {
  readonly view: ClusterView;
  readonly clock: Clock;
  readonly decisions: Decisions;
  readonly uniqueName: () => string;
  readonly #reach: Reach;
  readonly #remembered = new Map<string, Where>();

  constructor({ view, clock, decisions, uniqueName, reach }: CoordinatorOptions) {
    this.view = view;
    this.clock = clock;
    this.decisions = decisions;
    this.uniqueName = uniqueName;
    this.#reach = reach;
  }

  begin(participant: Participant): SpanningTransaction {
    return new ClusterTransaction(this, participant);
  }

  /** A shard that is down is not asked, or it would stop the XA work of all the others. */
  reserve(xid: string, reply: (refusal: WaybillError | undefined, release: Task) => void): void {
    const { view, clock, decisions } = this;
    const key = JSON.stringify(xid);
    const taken = () => new WaybillError("IN_USE", `${quote(xid)} is prepared already. Use a new id.`);
    const onClaimed: Reply<Claimed<true>> = (claimed) => {
      if (claimed instanceof WaybillError) return reply(claimed, () => {});
      if (!claimed.isDone) return reply(taken(), () => {});
      const release = (): void => {
        timer.cancel();
        decisions.preparing.release(key);
      };
      const timer = clock.after(RESERVED_MS, release);
      const shards = [...view.shards.keys()].filter((shard) => isAtHand(view, shard));
      this.#search(xid, CLUSTER_ITSELF, shards, (found) =>
        reply(found instanceof WaybillError ? found : found && taken(), release),
      );
    };
    decisions.preparing.claim(key, true, onClaimed, { onLost() {} });
  }

  onPrepared(xid: string, where: Where): void {
    const remembered = this.#remembered.set(xid, where);
    if (remembered.size > MOST_REMEMBERED) remembered.delete(remembered.keys().next().value!);
  }

  /** A list that left out a shard would tell a transaction manager that it has nothing to finish, so that is an error. */
  recover(user: User, reply: Reply<string[]>): void {
    const ask = (shard: string | undefined, answer: Reply<string[]>): void => {
      if (shard !== undefined) this.#reach.shard(shard).recover(user, answer);
      else
        this.#listOpen(
          user,
          orFail(answer, (facts) => answer(facts.map(({ value }) => value.xa!.xid))),
        );
    };
    gather([undefined, ...this.view.shards.keys()], ask, (lists: (string[] | WaybillError)[]) => {
      const xids = new Set((lists as string[][]).flat());
      reply(firstError(lists) ?? [...xids].filter((xid) => !xid.startsWith(OWN_XID_PREFIX)));
    });
  }

  decide(xid: string, commit: boolean, user: User, reply: Reply<undefined>): void {
    const where = this.#remembered.get(xid);
    const answer: Reply<undefined> = (error) => reply(error?.code === "CLUSTER_UNAVAILABLE" ? inDoubt(error) : error);
    const decideFound = (found: Found | undefined): void => {
      if (found === undefined) answer(notPrepared(xid));
      else if ("shard" in found) this.#reach.shard(found.shard).decide(xid, commit, user, answer);
      else this.#decideAcross(found.fact, commit, answer);
    };
    const search = (): void => this.#search(xid, user, [...this.view.shards.keys()], orFail(answer, decideFound));
    this.#remembered.delete(xid);
    if (xid.startsWith(OWN_XID_PREFIX)) decideFound(undefined);
    else if (where === undefined) search();
    else if ("key" in where)
      this.#lookAt(
        where,
        xid,
        user,
        orFail(answer, (found) => (found ? decideFound(found) : search())),
      );
    else
      this.#reach
        .shard(where.shard)
        .decide(xid, commit, user, (error) => (error?.code === "NOT_FOUND" ? search() : answer(error)));
  }

  /** Answers as soon as it is found, so that a shard which is away holds up only its own. */
  #search(xid: string, user: User, shards: readonly string[], reply: Reply<Found | undefined>): void {
    let isFound = false;
    const look = (shard: string | undefined, done: Reply<undefined>): void => {
      const seen = orFail(done, (found: Found | undefined) => {
        const isFirst = found !== undefined && !isFound;
        isFound ||= isFirst;
        if (isFirst) reply(found);
        done(undefined);
      });
      if (shard !== undefined) {
        this.#lookAt({ shard }, xid, user, seen);
        return;
      }
      this.#listOpen(
        user,
        orFail(done, (facts) => {
          const fact = facts.find(({ value }) => value.xa!.xid === xid);
          seen(fact && { fact });
        }),
      );
    };
    gather([undefined, ...shards], look, (errors: (WaybillError | undefined)[]) => {
      if (!isFound) reply(firstError(errors));
    });
  }

  #lookAt(where: Where, xid: string, user: User, reply: Reply<Found | undefined>): void {
    if ("shard" in where) {
      this.#reach.shard(where.shard).recover(
        user,
        orFail(reply, (xids) => reply(xids.includes(xid) ? where : undefined)),
      );
    } else {
      this.decisions.space.read(
        where.key,
        orFail(reply, (fact) => reply(fact && isOpenTo(user, fact) ? { fact } : undefined)),
      );
    }
  }

  #listOpen(user: User, reply: Reply<Fact<Decision>[]>): void {
    this.decisions.list(
      "xa.",
      orFail(reply, (facts) => reply(facts.filter((fact) => isOpenTo(user, fact)))),
    );
  }

  #decideAcross({ key, version, value }: Fact<Decision>, commit: boolean, reply: Reply<undefined>): void {
    const { decisions, clock } = this;
    const decided: Decision = { ...value, outcome: commit ? "commit" : "abort", at: clock.now() };
    decisions.space.replace(
      key,
      version,
      decided,
      orFail(reply, ({ isDone, fact }) =>
        isDone ? decisions.carryOut(fact!, () => reply(undefined)) : reply(notPrepared(value.xa!.xid)),
      ),
    );
  }
}

function isOpenTo(user: User, { value }: Fact<Decision>): boolean {
  return value.outcome === "prepared" && (user.admin || user.name === value.xa!.user);
}

function inDoubt({ message }: WaybillError): WaybillError {
  return new WaybillError("TRANSACTION_IN_DOUBT", `${message} The decision may have taken effect. Give it again.`);
}
