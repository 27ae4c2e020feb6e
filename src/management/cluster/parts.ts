// What one node asks of a shard or of another node for its operator, beyond the operations of the table.

import { WaybillError } from "../../base/errors.ts";
import { inSlices } from "../../base/slice.ts";
import type { Fact, Written } from "../../cluster/database/registry.ts";
import type { FrontClient } from "../../cluster/front/client.ts";
import type { Named } from "../../cluster/front/placements.ts";
import { promised } from "../../cluster/promised.ts";
import { BRANCH_PREFIX, type Decision } from "../../cluster/transactions/decisions.ts";
import { QUEUE_PREFIX } from "../../forwarding/returns/addresses.ts";
import type { Amendment } from "../../router/amendments.ts";
import { titleOfConnection } from "../../router/client.ts";
import type { Destination } from "../../router/destination.ts";
import { holdingsOf } from "../../router/operator/figures.ts";
import { addressOf, TRANSIT_PREFIX } from "../../router/policy.ts";
import type { Router } from "../../router/router.ts";
import type { DestinationKind } from "../../router/shard.ts";
import { brokerHandlers } from "../handlers/broker.ts";
import { closedByOperator, connectionKeys, describeClient, noSuchConnection } from "../handlers/clients.ts";
import { destinationHandlers, listingOf, type Summary } from "../handlers/destinations.ts";
import {
  describeTransaction,
  detailsOfTransaction,
  type Undecided,
  undecidedIn,
  XA_BRANCH_PREFIX,
} from "../handlers/transactions.ts";
import type { Call, Checked, ManagedCluster } from "../host.ts";
import { pageOf } from "../paging.ts";
import { findQueues } from "../places.ts";
import type { OutputOf } from "../table/index.ts";

const PATIENCE_MS = 5000;

export type AmendingVerb = "create" | "update" | "pause" | "resume";

/** The asking node's nearest shard, which speaks for destinations that are local or have never been used. */
interface Viewpoint {
  readonly home: string;
}

export function isCutOff({ view }: ManagedCluster): boolean {
  return view.refusal === "cut off from the database";
}

/** Before a change that is for the whole cluster. */
export function requireDatabase(cluster: ManagedCluster): void {
  if (!isCutOff(cluster)) return;
  const message = `Nothing was changed, as node ${cluster.view.self} is cut off from the database. Try again once it is back.`;
  throw new WaybillError("CLUSTER_UNAVAILABLE", message);
}

/** A queue of the broker's own, which any shard may have a part of, and the catalogue knows nothing of. */
export function isOnAnyShard(name: string): boolean {
  return name.startsWith(TRANSIT_PREFIX) || name.startsWith(QUEUE_PREFIX);
}

export function shardsOf({ front: { placements }, view }: ManagedCluster, named: Named, home: string): string[] {
  if (isOnAnyShard(named.name)) return [...view.shards.keys()].sort();
  if (placements.scopeOf(named) === "here") return [home];
  return placements.find(named)?.members.map(({ shard }) => shard) ?? [home];
}

/** For a branch, the xid that its transaction manager knows, once it is prepared on every shard. */
export async function xidOf(id: string, { cluster }: Call): Promise<string> {
  if (!id.startsWith(XA_BRANCH_PREFIX)) return id;
  const decisions = cluster!.registry.space<Decision>("decisions");
  const fact = await promised<Fact<Decision> | undefined>((reply) =>
    decisions.read(id.slice(BRANCH_PREFIX.length), reply),
  );
  return fact?.value.xa?.xid ?? id;
}

async function briefly({ clock }: Router, isDone: () => boolean): Promise<void> {
  for (const deadline = clock.elapsed() + PATIENCE_MS; !isDone() && clock.elapsed() < deadline; )
    await new Promise<void>((resolve) => clock.after(10, resolve));
}

function undecidedOn(call: Call): Promise<Undecided[]> {
  return Promise.all(Array.from(undecidedIn(call.router), async (one) => ({ ...one, id: await xidOf(one.id, call) })));
}

export const shardParts = {
  undecided: async (_: object, call: Call) => ({ items: (await undecidedOn(call)).map(describeTransaction) }),

  branches: async ({ id }: { id: string }, call: Call) =>
    (await undecidedOn(call)).filter((one) => one.id === id).map(detailsOfTransaction),

  /** A page of those that only this shard has, and all of those that it shares, since they must be added up first. */
  async destinations(input: Checked<"queue.list"> & Viewpoint & { kind: DestinationKind }, { router, cluster }: Call) {
    const listing = listingOf(router, input);
    const own: Destination[] = [];
    const shared: Summary[] = [];
    await inSlices(router.clock, router.catalogue.destinations(input.kind), (destination) => {
      const shards = shardsOf(cluster!, destination, input.home);
      if (!shards.includes(router.shard!)) return;
      if (shards.length === 1) own.push(destination);
      else if (listing.keyOf(destination) !== undefined) shared.push({ ...listing.describe(destination), shards });
    });
    const describe = (destination: Destination) => ({ ...listing.describe(destination), shards: [router.shard!] });
    return { ...(await pageOf(router.clock, own, input, { ...listing, describe })), shared };
  },

  /** What several shards have is counted by the first of those that is asked. */
  async totals({ home, asked }: Viewpoint & { asked: string[] }, call: Call) {
    const { router, cluster } = call;
    const counts = { queues: 0, topics: 0, subscriptions: 0 };
    await inSlices(router.clock, router.catalogue.destinations(), (destination) => {
      if (shardsOf(cluster!, destination, home).find((shard) => asked.includes(shard)) !== router.shard) return;
      counts[`${destination.kind}s`]++;
      if (destination.kind === "topic") counts.subscriptions += destination.ownFeeds.length;
    });
    return { ...(await brokerHandlers["broker.show"]({}, call)), ...counts };
  },

  figures(_: object, { router: { totals, traffic, store } }: Call) {
    const { inPerSecond, outPerSecond } = traffic;
    const figures = { messages: totals.messages, inPerSecond, outPerSecond, diskUsedBytes: store.usage().usedBytes };
    return {
      figures,
      ...store.health(),
      pressure: store.pressure.state === "green" ? undefined : store.pressure.cause,
    };
  },

  /** Waits a little for what is on its way to other shards. Resolves to how many messages still are. */
  async inTransit(_: object, { router }: Call) {
    const transits = [...router.catalogue.destinations("queue")].filter(({ name }) => name.startsWith(TRANSIT_PREFIX));
    const count = (): number => holdingsOf(transits.flatMap(({ queues }) => queues)).messages;
    await briefly(router, () => count() === 0);
    return count();
  },

  refusalOfSends: ({ queue }: { queue: string }, { router }: Call) =>
    findQueues(router, queue).destination.refusalOf(0)?.message ?? "",

  holdings: ({ queue }: { queue: string }, { router }: Call) => holdingsOf(findQueues(router, queue).queues),

  async consumersOf({ ids }: { ids: number[] }, { router }: Call) {
    const wanted = new Set(ids);
    const found: ReturnType<typeof describeClient>[] = [];
    await inSlices(router.clock, router.clients.values(), (client) => {
      if (wanted.has(client.id)) found.push(describeClient(client));
    });
    return found;
  },

  /** So that what they hold is not counted as failed when the connection ends. */
  async closeConsumers({ id }: { id: number }, { router }: Call) {
    const client = [...router.clients.values()].find((one) => one.id === id);
    await inSlices(router.clock, client?.consumers ?? [], (consumer) => consumer.close("mark"));
    return {};
  },

  /** Changes a destination here, as on a lone broker, and then has the registry give that to every shard. */
  async amend({ verb, named, input }: { verb: AmendingVerb; named: Named; input: object }, call: Call) {
    const { amendments, registry } = call.cluster!;
    const { space } = amendments;
    requireDatabase(call.cluster!);
    const address = addressOf(named.kind, named.name);
    await promised((reply) => registry.catchUp(reply));
    for (;;) {
      const before = space.peek(address);
      try {
        const answer = destinationHandlers[`${named.kind}.${verb}`](input as never, call);
        const after = call.router.catalogue.amendments.find(address);
        const output = await answer;
        if (before === undefined && after === undefined) return output;
        const { isDone } = await promised<Written<Amendment>>((reply) =>
          before === undefined
            ? space.claim(address, after!, reply)
            : space.replace(address, before.version, after, reply),
        );
        if (isDone) return output;
      } finally {
        amendments.apply(address);
      }
    }
  },
};

export const nodeParts = {
  async facts(_: object, call: Call) {
    const { state, startedAt, memoryUsedBytes, memoryShare } = await brokerHandlers["broker.show"]({}, call);
    return { state, startedAt, memoryUsedBytes, memoryShare, connections: call.cluster!.front.connections.size };
  },

  /** For a node that has been resumed: answers once it has heard of that. */
  async whenResumed(_: object, { router, cluster }: Call) {
    cluster!.view.refresh();
    await briefly(router, () => cluster!.view.refusal !== "draining");
    return {};
  },

  fingerprints: (_: object, { settings }: Call) => settings.fingerprints(),

  connections: (input: Checked<"connection.list">, { router, cluster }: Call) =>
    pageOf<FrontClient, OutputOf<"connection.show">>(router.clock, cluster!.front.connections.values(), input, {
      keyOf: connectionKeys(input),
      describe: (client) => ({ ...describeClient(client), node: cluster!.view.self }),
    }),

  connection({ id, closes }: { id: number; closes?: boolean }, { cluster }: Call) {
    const client = cluster!.front.connections.get(id);
    if (client === undefined) throw noSuchConnection(id);
    if (closes) client.drop(closedByOperator());
    return {
      facts: { ...describeClient(client), node: cluster!.view.self },
      title: titleOfConnection(id, client.details),
    };
  },

  /** Answers once the node acts on all that is in the registry. */
  async catchUp({ withFiles }: { withFiles: boolean }, call: Call) {
    const { files, registry } = call.cluster!;
    await (withFiles && files !== undefined ? files.sync() : promised((reply) => registry.catchUp(reply)));
    return {};
  },
};
