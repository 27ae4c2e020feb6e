// Transactions. One that is open has a part on each shard that it has used. A prepared one is shown as a whole.

import { promised } from "../../cluster/promised.ts";
import { decisionWords, noSuchTransaction, transactionKey } from "../handlers/transactions.ts";
import type { Call, HandlersOf, Plan } from "../host.ts";
import { type Dispatch, found, outOfReach } from "./dispatch.ts";
import { addUp, addUpAlike, least, mergedPage, planOnShards } from "./merging.ts";
import { xidOf } from "./parts.ts";
import { sameOn, shardIn } from "./whereabouts.ts";

const OPEN = /^open-\d+@/;
const ACROSS_BRANCHES = { since: least };

export function transactionsAcross(dispatch: Dispatch): HandlersOf<"transaction"> {
  async function show(given: string, call: Call) {
    if (OPEN.test(given))
      return dispatch.onShard(shardIn(given, "transaction"), call, "transaction.show", { id: given });
    const id = await xidOf(given, call);
    const { answers, missing } = await dispatch.onShards(dispatch.shards, call, "branches", { id });
    const branches = [...answers.values()].flat();
    if (branches.length === 0) throw missing === undefined ? noSuchTransaction(given) : outOfReach(missing);
    return { ...addUp(branches, ACROSS_BRANCHES), work: branches.flatMap(({ work }) => work) };
  }

  async function plan(verb: "commit" | "rollback", input: { id: string }, call: Call): Promise<Plan<{ done: string }>> {
    if (OPEN.test(input.id))
      return planOnShards(dispatch, call, `transaction.${verb}`, sameOn([shardIn(input.id, "transaction")], input));
    const transaction = await show(input.id, call);
    const { warning, done } = decisionWords(transaction, verb === "commit");
    const user = { name: call.caller.user, admin: true };
    return {
      warning: () => warning,
      async run() {
        await promised((reply) => dispatch.cluster.front.decide(transaction.id, verb === "commit", user, reply));
        return { done };
      },
    };
  }

  return {
    async "transaction.list"(input, call) {
      const pages = await dispatch.onShards(dispatch.shards, call, "undecided", {});
      const items = addUpAlike(
        found(pages).flatMap((page) => page.items),
        ({ id }) => id,
        ACROSS_BRANCHES,
      );
      return { ...(await mergedPage(call, input, pages, transactionKey, items)), total: items.length };
    },
    "transaction.show": ({ id }, call) => show(id, call),
    "transaction.commit": (input, call) => plan("commit", input, call),
    "transaction.rollback": (input, call) => plan("rollback", input, call),
  };
}
