// Connections, which belong to nodes, and their consumers and transactions, which belong to shards.

import { counted } from "../../base/text.ts";
import { closingWarning, consumerKey } from "../handlers/clients.ts";
import type { Call, HandlersOf } from "../host.ts";
import type { OutputOf } from "../table/index.ts";
import { type Dispatch, found } from "./dispatch.ts";
import { mergedPage, oneMore, planOnShards } from "./merging.ts";
import { locate, sameOn, shardIn } from "./whereabouts.ts";

type Connection = OutputOf<"connection.show">;

export function clientsAcross(dispatch: Dispatch): HandlersOf<"connection" | "consumer"> {
  async function withConsumers(connections: readonly Connection[], call: Call): Promise<Connection[]> {
    const byId = new Map(connections.map((connection) => [connection.id, { ...connection }]));
    const { answers } = await dispatch.onShards(dispatch.shards, call, "consumersOf", { ids: [...byId.keys()] });
    for (const { id, consumers, unsettled } of [...answers.values()].flat()) {
      byId.get(id)!.consumers += consumers;
      byId.get(id)!.unsettled += unsettled;
    }
    return [...byId.values()];
  }

  async function find(id: number, call: Call) {
    const [{ facts, title }] = found(await dispatch.onNodes(call, "connection", { id }));
    return { title, facts: (await withConsumers([facts], call))[0]! };
  }

  return {
    async "connection.list"(input, call) {
      const pages = await dispatch.onNodes(call, "connections", oneMore(input));
      const page = await mergedPage<Connection>(call, input, pages, ({ id }) => [id, ""]);
      return { ...page, items: await withConsumers(page.items, call) };
    },

    "connection.show": async ({ id }, call) => (await find(id, call)).facts,

    async "connection.close"({ id }, call) {
      const { title, facts } = await find(id, call);
      const held = counted(facts.unsettled, "message");
      return {
        warning: () => closingWarning(title, held),
        async run() {
          await dispatch.onShards(dispatch.shards, call, "closeConsumers", { id });
          await dispatch.onNode(facts.node!, call, "connection", { id, closes: true });
          return { done: `Closed ${title}, which held ${held}.` };
        },
      };
    },

    async "consumer.list"(input, call) {
      const { queue, shards } =
        input.queue === undefined
          ? { queue: undefined, shards: dispatch.shards }
          : await locate(dispatch, call, input.queue);
      const pages = await dispatch.onShards(shards, call, "consumer.list", { ...oneMore(input), queue });
      found(pages);
      return mergedPage(call, input, pages, ({ id, connection }) =>
        consumerKey(connection, Number.parseInt(id.split(".")[1]!, 10), shardIn(id, "consumer")),
      );
    },

    "consumer.close": (input, call) =>
      planOnShards(dispatch, call, "consumer.close", sameOn([shardIn(input.id, "consumer")], input)),
  };
}
