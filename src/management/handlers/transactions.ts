// Open and prepared transactions, and an operator's decisions on them.

import { WaybillError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import type { Router } from "../../router/router.ts";
import type { TransactionWork } from "../../router/transaction-work.ts";
import type { Transaction } from "../../router/transactions.ts";
import type { Call, HandlersOf, Plan } from "../host.ts";
import { pageOf } from "../paging.ts";
import { placeOf } from "../places.ts";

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
    pageOf(router.clock, undecidedIn(router), input, { keyOf: ({ id, open }) => [open?.number ?? 0, id], describe }),

  "transaction.show"({ id }, { router }) {
    const found = find(router, id);
    const work = [...found.work.parts()].slice(0, 1000);
    return {
      ...describe(found),
      work: work.map(({ queue, sent, settled }) => ({ queue: placeOf(queue.table)!, sent, acknowledged: settled })),
    };
  },

  "transaction.commit": ({ id }, call) => planDecision(call, id, true),
  "transaction.rollback": ({ id }, call) => planDecision(call, id, false),
};

export function* undecidedIn({ transactions, clock }: Router): Generator<Undecided> {
  for (const [id, prepared] of transactions.prepared) yield { id, ...prepared };
  for (const open of transactions.open) {
    const since = Math.round(clock.now() - (clock.elapsed() - open.startedAt));
    yield { id: `open-${open.number}`, user: open.user, since, work: open.work!, open };
  }
}

function planDecision({ router, caller }: Call, id: string, commit: boolean): Plan<{ done: string }> {
  const { open, user, work } = find(router, id);
  if (open !== undefined && commit) {
    throw new WaybillError("REFUSED", `${quote(id)} is not prepared, so only its client may commit it. Roll it back.`);
  }
  const title = `the transaction ${quote(id)} of ${quote(user)}, with ${counted(work.messages, "message")}`;
  const caution = open ? "Its client's commit will fail." : "Its other resources must be decided the same way.";
  return {
    warning: () => `This ${commit ? "commits" : "rolls back"} ${title}. ${caution}`,
    async run() {
      const message = "An operator has rolled the transaction back. Do its work again.";
      if (open !== undefined) open.abort(new WaybillError("TRANSACTION_ROLLED_BACK", message));
      else {
        const refusal = await new Promise((reply) =>
          router.decide(id, commit, { name: caller.user, admin: true }, reply),
        );
        if (refusal !== undefined) throw refusal;
      }
      return { done: `${commit ? "Committed" : "Rolled back"} ${title}.` };
    },
  };
}

function find(router: Router, id: string): Undecided {
  for (const undecided of undecidedIn(router)) if (undecided.id === id) return undecided;
  const remedy = "It may have been decided; see `waybill transaction list`.";
  throw new WaybillError("NOT_FOUND", `There is no transaction ${quote(id)}. ${remedy}`);
}

function describe({ id, user, since, work: { messages, bytes }, open }: Undecided) {
  const state = open === undefined ? "prepared" : open.failure === undefined ? "open" : "failed";
  return { id, state, user, connection: open?.client.number, since, messages, bytes } as const;
}
