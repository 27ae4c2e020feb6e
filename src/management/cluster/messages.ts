// The messages of a queue that has members on several shards. They are listed one member after another.

import { WaybillError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { DEAD_MESSAGE_QUEUE } from "../../router/death.ts";
import { TRANSIT_PREFIX } from "../../router/policy.ts";
import type { Call, Checked, Handlers } from "../host.ts";
import type { OutputOf } from "../table/index.ts";
import { type Asked, type Dispatch, found } from "./dispatch.ts";
import { combined, planOnShards } from "./merging.ts";
import { locate, sameOn, shardIn, shardsHolding } from "./whereabouts.ts";

type Browsing = "message.list" | "scheduled.list" | "parked.list";
type Deed = "message.move" | "message.replay" | "message.delete" | "scheduled.cancel";

export function messagesAcross(
  dispatch: Dispatch,
): Handlers<Browsing | Deed | "message.show" | `parked.${"retry" | "skip"}`> {
  /** A cursor is a ref, or only @ and the shard that comes next. */
  async function browse(name: Browsing, input: Checked<"message.list">, call: Call): Promise<OutputOf<"message.list">> {
    const { queue, shards } = await locate(dispatch, call, input.queue);
    const holdings = await dispatch.onShards(shards, call, "holdings", { queue });
    found(holdings);
    const from = input.after === undefined ? "" : shardIn(input.after, "message");
    const left = [...holdings.answers.keys()].filter((shard) => shard >= from).sort();
    const isAll = name === "message.list" && !input.selector && (input.id ?? input.state) === undefined;
    const total = [...holdings.answers.values()].reduce((sum, { messages }) => sum + messages, 0);
    const page = {
      items: [] as OutputOf<"message.list">["items"],
      total: isAll ? total : undefined,
      missing: holdings.missing,
    };
    for (const shard of left) {
      const limit = input.limit - page.items.length;
      if (limit === 0 && holdings.answers.get(shard)!.messages === 0) continue;
      if (limit === 0) return { ...page, next: `@${shard}` };
      const after = shard === from && !input.after!.startsWith("@") ? input.after : undefined;
      const { items, next } = await dispatch.onShard(shard, call, name, { ...input, queue, limit, after });
      page.items.push(...items);
      if (next !== undefined) return { ...page, next };
    }
    return page;
  }

  async function planDeed<Name extends Deed>(name: Name, source: string, input: Asked<Name>, call: Call) {
    const located = await locate(dispatch, call, source);
    const given = { ...input, ...(name !== "message.replay" && { queue: located.queue }) };
    const { refs = [] } = input;
    const shards =
      refs.length === 0
        ? await shardsHolding(dispatch, call, located)
        : [...new Set(refs.map((ref) => shardIn(ref, "message")))];
    const on = (shard: string): Asked<Name> => ({
      ...given,
      refs: refs.filter((ref) => shardIn(ref, "message") === shard),
    });
    const plan = await planOnShards(dispatch, call, name, new Map(shards.map((shard) => [shard, on(shard)])));
    if (name !== "message.move" && name !== "message.replay") return plan;
    async function run() {
      const output = await plan.run();
      const { answers } = await dispatch.onShards(shards, call, "inTransit", {});
      const count = [...answers.values()].reduce((sum, left) => sum + left, 0);
      const note = ` Still on the way between shards, in ${TRANSIT_PREFIX}*: ${counted(count, "message")}.`;
      return count === 0 ? output : { ...output, done: output.done + note };
    }
    return { warning: plan.warning, run };
  }

  async function withParked(input: Checked<"parked.retry">, call: Call) {
    const { queue, shards } = await locate(dispatch, call, input.queue);
    const { answers, missing = [] } = await dispatch.onShards(shards, call, "holdings", { queue });
    const parked = [...answers].filter(([, holdings]) => holdings.parked > 0).map(([shard]) => shard);
    return {
      asked: { ...input, queue },
      shards: parked.length + missing.length > 0 ? [...parked, ...missing] : [shards[0]!],
    };
  }

  return {
    "message.list": (input, call) => browse("message.list", input, call),
    "scheduled.list": (input, call) => browse("scheduled.list", input, call),
    "parked.list": (input, call) => browse("parked.list", input, call),
    "message.show": (input, call) => dispatch.onShard(shardIn(input.ref, "message"), call, "message.show", input),

    async "message.move"(input, call) {
      const { queue: to, shards } = await locate(dispatch, call, input.to);
      // What is refused on another shard dies, so the likeliest refusal is looked for first.
      const refusal = await dispatch.onShard(dispatch.oneOf(shards), call, "refusalOfSends", { queue: to });
      if (refusal !== "") throw new WaybillError("PAUSED", `Nothing was changed. ${refusal}`);
      return planDeed("message.move", input.queue, { ...input, to }, call);
    },
    "message.replay": (input, call) => planDeed("message.replay", DEAD_MESSAGE_QUEUE, input, call),
    "message.delete": (input, call) => planDeed("message.delete", input.queue, input, call),
    "scheduled.cancel": (input, call) => planDeed("scheduled.cancel", input.queue, input, call),

    async "parked.retry"(input, call) {
      const { shards, asked } = await withParked(input, call);
      return combined(await dispatch.onShards(shards, call, "parked.retry", asked));
    },
    async "parked.skip"(input, call) {
      const { shards, asked } = await withParked(input, call);
      return planOnShards(dispatch, call, "parked.skip", sameOn(shards, asked));
    },
  };
}
