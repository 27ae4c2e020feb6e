// Puts a node of a cluster together, without its sockets and files.

import { WaybillError } from "../base/errors.ts";
import { type Transport, WireCounts } from "../base/transport.ts";
import { within } from "../base/within.ts";
import { SharedFacts } from "../cluster/database/shared-facts.ts";
import { bridgeSiteOn } from "../cluster/front/bridge-site.ts";
import { Front } from "../cluster/front/front.ts";
import { findSecret, Links } from "../cluster/link/links.ts";
import type { Network } from "../cluster/link/mesh.ts";
import { Control } from "../cluster/node/control.ts";
import { Door, otherUrls } from "../cluster/node/door.ts";
import { Node, type NodeOptions } from "../cluster/node/node.ts";
import { VERSIONS, type Versions } from "../cluster/node/versions.ts";
import { SharedAmendments } from "../cluster/shared/amendments.ts";
import { SharedFiles } from "../cluster/shared/files.ts";
import { Transits } from "../cluster/transactions/transits.ts";
import { requireShards } from "../config/bridge-settings.ts";
import type { Settings } from "../config/settings.ts";
import { type BrokerCore, STOP_PATIENCE_MS } from "../core.ts";
import { MemoryLog } from "../store/memory-log.ts";
import type { ClusterParts } from "./cluster-parts.ts";
import { Services } from "./services.ts";
import { openShard } from "./shard.ts";
import { uniqueNames, type World } from "./world.ts";

const JOIN_WITHIN_MS = 30_000;
/** A start waits this long for its own shard, so that the first client need not. */
const HOME_SHARD_WITHIN_MS = 3000;
const OWN_STORE_BYTES = 2 ** 30;

export interface NodeWorld extends World, Pick<NodeOptions, "name" | "database" | "openSite" | "hasSharedFiles"> {
  /** The node stops it. */
  readonly network: Network;
  readonly versions?: Versions | undefined;
}

export interface NodeCore extends BrokerCore {
  readonly cluster: ClusterParts;
}

export async function assembleNode(settings: Settings, world: NodeWorld): Promise<NodeCore> {
  const { name, clock, logger, database, network, versions = VERSIONS } = world;
  requireShards(settings.bridges);
  const services = new Services(settings, world);
  const wire = new WireCounts();
  const run = uniqueNames(world)();
  let urls: Readonly<Record<string, string>> = {};
  let end!: (cause: Error | undefined) => void;
  const ended = new Promise<Error | undefined>((resolve) => {
    end = resolve;
  });
  const onFailure = (error: Error): void => {
    services.cutOff("all");
    end(error);
    world.onFailure(error);
  };

  const registry = new SharedFacts({ database, clock, logger, run });
  const node = new Node({
    ...world,
    run,
    settings: settings.cluster,
    details: () => ({ ...versions, release: world.version, link: network.address, urls }),
    async openShard(opening) {
      const site = bridgeSiteOn(opening.name, front.placements, registry);
      const shard = await openShard(settings, world, wire, opening, { site });
      transits.add(opening.name, shard.router);
      return shard;
    },
    onJoined: (incarnation) => registry.onJoined(incarnation),
    onFailure,
  });
  const budget = { usedBytes: 0, capacityBytes: OWN_STORE_BYTES };
  const logs = { log: new MemoryLog(budget), spillLog: new MemoryLog(budget) };
  const own = await openShard({ ...settings, destinations: [] }, world, wire, {
    ...logs,
    name,
    routerClock: clock,
    onFailure,
  });
  /** Each part that starts adds what stops it, and those run in reverse. */
  const parts: { stop(): unknown }[] = [{ stop: () => own.router.store.close() }, own, network, registry, node];
  const halt = async (): Promise<void> => {
    await Promise.all(
      parts
        .splice(0)
        .reverse()
        .map((part) => part.stop()),
    );
  };
  const orFail = async <Result>(work: Promise<Result | Error>): Promise<Result> => {
    const late = new WaybillError("CLUSTER_UNAVAILABLE", "The cluster's database does not answer. Check it.");
    const result = await within(clock, JOIN_WITHIN_MS, Promise.race([work, ended]), late);
    if (result instanceof Error) throw result;
    return result as Result;
  };

  const files =
    world.directory === undefined ? undefined : new SharedFiles({ ...world, directory: world.directory, registry });
  if (files !== undefined) parts.push(files);
  let secret: string;
  try {
    registry.start();
    await orFail(node.join());
    await orFail(new Promise<unknown>((resolve) => registry.catchUp(resolve)));
    if (files !== undefined) await orFail(files.start());
    secret = await orFail(new Promise<string | Error>((resolve) => findSecret(registry, world.randomBytes, resolve)));
  } catch (error) {
    await halt();
    throw error;
  }

  const shared = { view: node, registry, clock, logger, uniqueName: uniqueNames(world) };
  const links = new Links({ ...shared, network, secret, randomBytes: world.randomBytes });
  const { peers, transactions } = links;
  const amendments = new SharedAmendments(node, registry);
  const front = new Front({ ...shared, reach: links, peers, transactions, settings });
  const transits = new Transits({ view: node, front });
  const door = new Door({ view: node, clock, logger, clients: services, shard: front });
  parts.push(links, amendments, front, transits, door, services);

  async function begin(opened: typeof urls): Promise<void> {
    urls = opened;
    node.begin();
    await within(clock, HOME_SHARD_WITHIN_MS, node.whenServed(node.homeShard), undefined);
  }

  async function stop(): Promise<void> {
    const patiently = (work: Promise<unknown>) =>
      within(clock, STOP_PATIENCE_MS, Promise.race([work, ended]), undefined);
    if (parts.length > 0) {
      node.retire();
      await patiently(services.shutDown("all"));
      services.cutOff("all");
      if (node.membership.isValid || node.local.size > 0) await patiently(node.handOverShards());
      await patiently(node.leave().catch(() => {}));
    }
    await Promise.all([crashed, halt()]);
  }

  let crashed: Promise<void> | undefined;
  function crash(): void {
    end(undefined);
    crashed ??= halt();
  }

  const provider = {
    shard: door,
    guard: (transport: Transport) => door.stallGuard.guard(transport),
    wire,
    otherUrls: (service: string) => (settings.cluster.advertiseNodes ? otherUrls(node, service) : []),
  };
  return {
    store: own.router.store,
    router: own.router,
    cluster: {
      view: node,
      control: new Control(node.membership, clock),
      registry,
      reach: links,
      peers,
      front,
      amendments,
      files,
    },
    adminPorts: services.adminPorts,
    listening: services.listening,
    serve: (...request) => services.serve(provider, ...request),
    reviewRights: services.reviewRights,
    begin,
    stop,
    crash,
  };
}
