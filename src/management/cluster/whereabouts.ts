// Finds the shards that have what an operator names.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { within } from "../../base/within.ts";
import type { Named } from "../../cluster/front/placements.ts";
import type { DestinationKind } from "../../router/shard.ts";
import type { Call } from "../host.ts";
import { addressFrom, noSuchDestination, SUBSCRIPTION } from "../places.ts";
import { type Dispatch, found, outOfReach } from "./dispatch.ts";
import { isCutOff, isOnAnyShard, shardsOf } from "./parts.ts";

const CATCH_UP_MS = 1000;

export interface Located {
  /** What names it on each of them. */
  readonly queue: string;
  readonly shards: string[];
}

export async function locateDestination({ cluster, home, host }: Dispatch, text: string, kind?: DestinationKind) {
  const address = addressFrom(text, kind, true);
  const { placements } = cluster.front;
  // Without the database this node's copy is the best there is, and the shards that answer can still be looked into.
  const catchUp = () => new Promise((resolve) => cluster.registry.catchUp(resolve));
  if (!isCutOff(cluster)) await within(host.router.clock, CATCH_UP_MS, catchUp(), undefined);
  const known = isOnAnyShard(address.name) ? "queue" : placements.kindOf(address);
  if (known === undefined) throw noSuchDestination(address);
  const named: Named = { kind: known, name: address.name };
  return { named, queue: `/${known}/${address.name}`, shards: shardsOf(cluster, named, home) };
}

export async function locateSubscription(dispatch: Dispatch, call: Call, text: string) {
  const gathered = await dispatch.onShards(dispatch.shards, call, "subscription.show", { id: text });
  const parts = found(gathered);
  const [{ id, topic }] = parts;
  if (parts.some((part) => part.id !== id)) {
    const message = `Several subscriptions are called ${quote(text)}. See the ids with \`waybill subscription list\`.`;
    throw new WaybillError("USAGE", message);
  }
  const members = shardsOf(dispatch.cluster, { kind: "topic", name: topic }, dispatch.home);
  const missing = gathered.missing?.filter((shard) => members.includes(shard)) ?? [];
  return { id, parts, missing, queue: SUBSCRIPTION + id, shards: [...gathered.answers.keys(), ...missing] };
}

/** A queue, a topic or a subscription. */
export function locate(dispatch: Dispatch, call: Call, text: string): Promise<Located> {
  return text.startsWith(SUBSCRIPTION) ? locateSubscription(dispatch, call, text) : locateDestination(dispatch, text);
}

/** Those of its shards that hold any of its messages, or one if none does. All must answer. */
export async function shardsHolding(dispatch: Dispatch, call: Call, { queue, shards }: Located): Promise<string[]> {
  if (shards.length === 1) return shards;
  const gathered = await dispatch.onShards(shards, call, "holdings", { queue });
  if (gathered.missing !== undefined) throw outOfReach(gathered.missing);
  found(gathered);
  const holding = [...gathered.answers].filter(([, { messages }]) => messages > 0).map(([shard]) => shard);
  return holding.length > 0 ? holding : [...gathered.answers.keys()].slice(0, 1);
}

/** The shard that gave an id or a ref. */
export function shardIn(id: string, list: string): string {
  const shard = /@([\w.-]+)$/.exec(id.trim())?.[1]?.toLowerCase();
  if (shard !== undefined) return shard;
  const message = `${quote(id)} does not end in @ and a shard's name. Copy it whole from \`waybill ${list} list\`.`;
  throw new WaybillError("NOT_FOUND", message);
}

export function sameOn<Input>(shards: readonly string[], input: Input): Map<string, Input> {
  return new Map(shards.map((shard) => [shard, input]));
}
