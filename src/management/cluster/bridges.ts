// Bridges. Each is kept, and runs, on one shard.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { endOf, isFar, localAddressOf } from "../../forwarding/bridges/definition.ts";
import type { Call, HandlersOf } from "../host.ts";
import { type Asked, type Dispatch, found, outOfReach } from "./dispatch.ts";
import { mergedPage, oneMore, planOnShards } from "./merging.ts";

export function bridgesAcross(dispatch: Dispatch): HandlersOf<"bridge"> {
  const find = (name: string, call: Call) => dispatch.onShards(dispatch.shards, call, "bridge.show", { name });

  async function shardOf({ name }: { name: string }, call: Call): Promise<string> {
    return found(await find(name, call))[0].shard!;
  }

  const onItsShard =
    <Name extends `bridge.${"update" | "pause" | "resume" | "retry"}`>(name: Name) =>
    async (input: Asked<Name>, call: Call) =>
      dispatch.onShard(await shardOf(input, call), call, name, input);

  return {
    async "bridge.list"(input, call) {
      const pages = await dispatch.onShards(dispatch.shards, call, "bridge.list", oneMore(input));
      found(pages);
      return mergedPage(call, input, pages, ({ name }) => [0, name]);
    },

    "bridge.show": async ({ name }, call) => found(await find(name, call))[0],

    async "bridge.add"(input, call) {
      const { name, source, target, settings } = input;
      const definition = call.settings.changeEntry("bridges", { name }, { ...settings, source, target }, []);
      const { answers, missing } = await find(definition.name, call);
      if (answers.size > 0) throw new WaybillError("IN_USE", `The bridge ${quote(name)} exists. Choose another name.`);
      if (missing !== undefined) throw outOfReach(missing);
      const shardsOfEnds = (["source", "target"] as const).map((side) => {
        const end = endOf(definition, side);
        return isFar(end) || end.isObject
          ? undefined
          : dispatch.cluster.front.shardFor(localAddressOf(end, side), dispatch.home);
      });
      return dispatch.onShard(
        definition.shard ?? shardsOfEnds.find(Boolean) ?? dispatch.home,
        call,
        "bridge.add",
        input,
      );
    },

    "bridge.update": onItsShard("bridge.update"),
    "bridge.pause": onItsShard("bridge.pause"),
    "bridge.resume": onItsShard("bridge.resume"),
    "bridge.retry": onItsShard("bridge.retry"),
    "bridge.remove": async (input, call) =>
      planOnShards(dispatch, call, "bridge.remove", new Map([[await shardOf(input, call), input]])),
  };
}
