// Begins a node's transactions, and finds and decides the prepared ones, whichever node prepared them.
// One on a single shard is kept there under its own xid. One on several is a decision that is still open.

import type { Clock } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Reply, User } from "../../router/shard.ts";
import { notPrepared, OWN_XID_PREFIX } from "../../router/transactions.ts";
import type { Fact } from "../database/registry.ts";
import { firstError, gather, listAll, orFail } from "../front/calls.ts";
import type { Reach } from "../link/reach.ts";
import type { ClusterView } from "../node/view.ts";
import { ClusterTransaction, type TransactionHost } from "./cluster-transaction.ts";
import type { Coordination, Participant, SpanningTransaction } from "./coordination.ts";
import { CLUSTER_ITSELF, type Decision, type Decisions, keysOfXid, XA_KEYS } from "./decisions.ts";
import type { Reservation, Reservations } from "./reservations.ts";

/** Of the transactions prepared through this node, so many are found again without asking every shard. */
const MOST_REMEMBERED = 10_000;

type Where = Parameters<TransactionHost["onPrepared"]>[1];
type Found = { readonly shard: string } | { readonly fact: Fact<Decision> };

export interface CoordinatorOptions extends Pick<TransactionHost, "view" | "clock" | "decisions" | "uniqueName"> {
  readonly reach: Reach;
  readonly reservations: Reservations;
}

export class Coordinator implements Coordination, TransactionHost {
  readonly view: ClusterView;
  readonly clock: Clock;
  readonly decisions: Decisions;
  readonly uniqueName: () => string;
  readonly #reach: Reach;
  readonly #reservations: Reservations;
  readonly #remembered = new Map<string, Where>();

  constructor({ view, clock, decisions, uniqueName, reach, reservations }: CoordinatorOptions) {
    this.view = view;
    this.clock = clock;
    this.decisions = decisions;
    this.uniqueName = uniqueName;
    this.#reach = reach;
    this.#reservations = reservations;
  }

  begin(participant: Participant): SpanningTransaction {
    return new ClusterTransaction(this, participant);
  }

  reserve(xid: string, shard: string | undefined, reply: Reply<Reservation>): void {
    const search = (shards: readonly string[], answer: Reply<boolean>): void =>
      this.#search(
        xid,
        CLUSTER_ITSELF,
        shards,
        orFail(answer, (found) => answer(found !== undefined)),
      );
    this.#reservations.reserve(xid, shard, search, reply);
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
          XA_KEYS,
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
      this.#reach.shard(where.note.value).decide(xid, commit, user, (error) => {
        if (error === undefined) this.#reservations.clear(where.note);
        if (error?.code === "NOT_FOUND") search();
        else answer(error);
      });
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
        keysOfXid(xid),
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

  #lookAt(
    where: { readonly shard: string } | { readonly key: string },
    xid: string,
    user: User,
    reply: Reply<Found | undefined>,
  ): void {
    if ("shard" in where) {
      this.#reach.shard(where.shard).recover(
        user,
        orFail(reply, (xids) => reply(xids.length > 0 ? where : undefined)),
        xid,
      );
    } else {
      this.decisions.space.read(
        where.key,
        orFail(reply, (fact) => reply(fact && isOpenTo(user, fact) ? { fact } : undefined)),
      );
    }
  }

  #listOpen(prefix: string, user: User, reply: Reply<Fact<Decision>[]>): void {
    listAll(
      this.decisions.space,
      prefix,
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
