// Open and prepared transactions, and an operator's decisions on them.

import { WaybillError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import { BRANCH_PREFIX } from "../../cluster/transactions/decisions.ts";
import type { Router } from "../../router/router.ts";
import type { TransactionWork } from "../../router/transaction-work.ts";
import { OWN_XID_PREFIX, type Transaction } from "../../router/transactions.ts";
import type { Call, HandlersOf, Plan } from "../host.ts";
import { pageOf, type SortKey } from "../paging.ts";
import { onShard, placeOf } from "../places.ts";

export const XA_BRANCH_PREFIX = `${BRANCH_PREFIX}xa.`;

export interface Undecided {
  readonly id: string;
  readonly user: string;
  readonly since: number;
  readonly work: TransactionWork;
  /** Unless it is prepared. */
  readonly open?: Transaction;
}

export const transactionHandlers: HandlersOf<"transaction"> = {
  "transaction.list": (input, { router }) =>
    pageOf(router.clock, undecidedIn(router), input, { keyOf: transactionKey, describe: describeTransaction }),

  "transaction.show": ({ id }, { router }) => detailsOfTransaction(find(router, id)),

  "transaction.commit": ({ id }, call) => planDecision(call, id, true),
  "transaction.rollback": ({ id }, call) => planDecision(call, id, false),
};

export function* undecidedIn({ transactions, clock, shard }: Router): Generator<Undecided> {
  for (const [id, prepared] of transactions.prepared) {
    // A cluster settles its own within seconds, but for the branches that wait for a transaction manager.
    if (!id.startsWith(OWN_XID_PREFIX) || id.startsWith(XA_BRANCH_PREFIX)) yield { id, ...prepared };
  }
  for (const open of transactions.open) {
    const since = Math.round(clock.now() - (clock.elapsed() - open.startedAt));
    yield { id: onShard(`open-${open.number}`, { shard }), user: open.user, since, work: open.work!, open };
  }
}

function planDecision({ router, caller }: Call, id: string, commit: boolean): Plan<{ done: string }> {
  const found = find(router, id);
  const { open } = found;
  if (open !== undefined && commit) {
    throw new WaybillError("REFUSED", `${quote(id)} is not prepared, so only its client may commit it. Roll it back.`);
  }
  const { warning, done } = decisionWords(describeTransaction(found), commit);
  return {
    warning: () => warning,
    async run() {
      const message = "An operator has rolled the transaction back. Do its work again.";
      if (open !== undefined) open.abort(new WaybillError("TRANSACTION_ROLLED_BACK", message));
      else {
        const refusal = await new Promise((reply) =>
          router.decide(id, commit, { name: caller.user, admin: true }, reply),
        );
        if (refusal !== undefined) throw refusal;
      }
      return { done };
    },
  };
}

function find(router: Router, id: string): Undecided {
  for (const undecided of undecidedIn(router)) if (undecided.id === id) return undecided;
  throw noSuchTransaction(id);
}

export function noSuchTransaction(id: string): WaybillError {
  const remedy = "It may have been decided; see `waybill transaction list`.";
  return new WaybillError("NOT_FOUND", `There is no transaction ${quote(id)}. ${remedy}`);
}

export function decisionWords(
  { id, user, messages, state }: Omit<ReturnType<typeof describeTransaction>, "connection">,
  commit: boolean,
) {
  const title = `the transaction ${quote(id)} of ${quote(user)}, with ${counted(messages, "message")}`;
  const caution =
    state === "prepared" ? "Its other resources must be decided the same way." : "Its client's commit will fail.";
  return {
    warning: `This ${commit ? "commits" : "rolls back"} ${title}. ${caution}`,
    done: `${commit ? "Committed" : "Rolled back"} ${title}.`,
  };
}

/** The prepared ones first, and then the open ones by their numbers. */
export function transactionKey({ id }: { readonly id: string }): SortKey {
  return [Number(/^open-(\d+)/.exec(id)?.[1] ?? 0), id];
}

export function detailsOfTransaction(found: Undecided) {
  const work = [...found.work.parts()].slice(0, 1000);
  return {
    ...describeTransaction(found),
    work: work.map(({ queue, sent, settled }) => ({ queue: placeOf(queue.table)!, sent, acknowledged: settled })),
  };
}

export function describeTransaction({ id, user, since, work: { messages, bytes }, open }: Undecided) {
  const state = open === undefined ? "prepared" : open.failure === undefined ? "open" : "failed";
  return { id, state, user, connection: open?.client.id, since, messages, bytes } as const;
}
