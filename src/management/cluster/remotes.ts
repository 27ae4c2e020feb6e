// Remote destinations. One forwards from each shard that has a member of the queue by its name.

import { promised } from "../../cluster/promised.ts";
import { remotePauseHandlers } from "../handlers/remotes.ts";
import type { Call, Handlers, HandlersOf } from "../host.ts";
import { type Asked, type Dispatch, found, outOfReach } from "./dispatch.ts";
import {
  ACROSS_MEMBERS,
  addUp,
  addUpAlike,
  combined,
  least,
  mergedPage,
  most,
  oneMore,
  planOnShards,
} from "./merging.ts";
import { shardsOf } from "./parts.ts";
import { sameOn } from "./whereabouts.ts";

const ACROSS_FORWARDERS = { ...ACROSS_MEMBERS, lastErrorAt: most, nextRetryAt: least };

export function remotesAcross(
  dispatch: Dispatch,
  queues: Handlers<"queue.pause" | "queue.resume">,
): HandlersOf<"remote"> {
  const { cluster } = dispatch;
  const membersOf = (name: string) => shardsOf(cluster, { kind: "queue", name }, dispatch.home);

  async function show({ name }: { name: string }, call: Call) {
    const members = found(await dispatch.onShards(membersOf(name), call, "remote.show", { name }));
    return addUp(troubledFirst(members), ACROSS_FORWARDERS);
  }

  async function change<Name extends `remote.${"add" | "update" | "retry"}`>(
    name: Name,
    input: Asked<Name>,
    call: Call,
  ) {
    const shards = membersOf(input.name);
    const away = shards.filter((shard) => cluster.view.shards.get(shard)?.state === "down");
    if (away.length > 0) throw outOfReach(away);
    return combined(await dispatch.onShards(shards, call, name, input));
  }

  return {
    ...remotePauseHandlers((name, call) => show({ name }, call), queues),

    async "remote.list"(input, call) {
      const pages = await dispatch.onShards(dispatch.shards, call, "remote.list", oneMore(input));
      found(pages);
      const members = [...pages.answers].flatMap(([shard, { items }]) =>
        items.filter(({ name }) => membersOf(name).includes(shard)),
      );
      const items = addUpAlike(troubledFirst(members), ({ name }) => name, ACROSS_FORWARDERS);
      const page = await mergedPage(call, input, pages, ({ name }) => [0, name], items);
      return { ...page, total: input.after === undefined && page.next === undefined ? page.items.length : undefined };
    },

    "remote.show": show,

    async "remote.add"(input, call) {
      const { name } = call.settings.changeEntry("remotes", { name: input.name }, { url: input.url }, []);
      const { placements } = cluster.front;
      await promised((reply) => cluster.registry.catchUp(reply));
      if (placements.scopeOf({ kind: "queue", name }) === "placed")
        await promised((reply) => placements.use({ kind: "queue", name }, undefined, reply));
      const output = await change("remote.add", { ...input, name }, call);
      await dispatch.onNodes(call, "catchUp", { withFiles: false });
      return output;
    },
    "remote.update": (input, call) => change("remote.update", input, call),
    "remote.retry": (input, call) => change("remote.retry", input, call),
    "remote.remove": (input, call) =>
      planOnShards(dispatch, call, "remote.remove", sameOn(membersOf(input.name), input)),
  };
}

/** The first gives the state of all. */
function troubledFirst<Item extends { state: string }>(items: readonly Item[]): Item[] {
  return items.toSorted((a, b) => Number(a.state === "forwarding") - Number(b.state === "forwarding"));
}
