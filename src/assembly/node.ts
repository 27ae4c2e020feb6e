// Puts a node of a cluster together, without its sockets and files.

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
import { FileRelay } from "../cluster/shared/relay.ts";
import { Transits } from "../cluster/transactions/transits.ts";
import { requireShards } from "../config/bridge-settings.ts";
import type { Settings } from "../config/settings.ts";
import { type BrokerCore, STOP_PATIENCE_MS } from "../core.ts";
import { ClusterReturns } from "../forwarding/returns/cluster/cluster-returns.ts";
import { MemoryLog } from "../store/memory-log.ts";
import type { ClusterParts } from "./cluster-parts.ts";
import { NodeLife } from "./node-life.ts";
import { Services } from "./services.ts";
import { openShard } from "./shard.ts";
import { uniqueNames, type World } from "./world.ts";

const STOP_WITHOUT_DATABASE_MS = 1000;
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
  const life = new NodeLife(world.clock);
  try {
    return await assembleParts(settings, world, life);
  } catch (error) {
    await life.halt();
    throw error;
  }
}

async function assembleParts(settings: Settings, world: NodeWorld, life: NodeLife): Promise<NodeCore> {
  const { name, clock, logger, database, directory, randomBytes, versions = VERSIONS } = world;
  const network = life.add(world.network);
  requireShards(settings.bridges);
  const services = new Services(settings, world);
  const run = uniqueNames(world)();
  let urls: Readonly<Record<string, string>> = {};
  const onFailure = (error: Error): void => {
    services.cutOff("all");
    life.end(error);
    world.onFailure(error);
  };

  const budget = { usedBytes: 0, capacityBytes: OWN_STORE_BYTES };
  const inMemory = { name, log: new MemoryLog(budget), spillLog: new MemoryLog(budget), routerClock: clock, onFailure };
  const own = await openShard({ ...settings, destinations: [], remotes: [] }, world, services, inMemory);
  life.add({ stop: () => own.router.store.close() });
  life.add(own);

  const registry = life.add(new SharedFacts({ database, clock, logger, run }));
  const limitMs = settings.cluster.isolationLimit;
  const relay = life.add(new FileRelay({ registry, clock, logger, limitMs, onDoubt: services.reviewRights }));
  const node = life.add(
    new Node({
      ...world,
      run,
      settings: settings.cluster,
      details: () => ({ ...versions, release: world.version, link: network.address, urls }),
      doubtsRights: () => relay.doubt() !== undefined,
      async openShard(opening) {
        const site = bridgeSiteOn(opening.name, front.placements, registry);
        const shard = await openShard(settings, world, services, opening, { site }, (router) =>
          returns.add(opening.name, router),
        );
        transits.add(opening.name, shard.router);
        return shard;
      },
      onJoined: (incarnation) => registry.onJoined(incarnation),
      onFailure,
    }),
  );
  registry.start();
  await life.require(node.join());
  await life.require(new Promise<unknown>((resolve) => registry.catchUp(resolve)));
  const files =
    directory === undefined ? undefined : life.add(new SharedFiles({ ...world, directory, registry, relay }));
  if (files !== undefined) await life.require(files.start());
  const secret = await life.require(new Promise<string | Error>((reply) => findSecret(registry, randomBytes, reply)));

  const shared = { view: node, registry, clock, logger, uniqueName: uniqueNames(world) };
  const links = life.add(new Links({ ...shared, network, secret, randomBytes }));
  const { peers, transactions } = links;
  relay.start(node, peers);
  const amendments = life.add(new SharedAmendments(node, registry));
  const front = life.add(new Front({ ...shared, reach: links, peers, transactions, settings }));
  const transits = life.add(new Transits({ view: node, front }));
  const nodes = { names: () => node.nodes.keys(), ask: peers.ask.bind(peers), answer: peers.answer.bind(peers) };
  const routers = () => [...node.local.values()].map(({ router }) => router);
  const reception = { connect: front.connect.bind(front), limits: settings.limits };
  const returns = new ClusterReturns({ nodes, secret, clock, front: reception, routers });
  const door = life.add(new Door({ view: node, clock, logger, clients: services, shard: front }));
  life.add(services);

  function begin(opened: typeof urls): Promise<void> {
    urls = opened;
    node.begin();
    return life.attempt(HOME_SHARD_WITHIN_MS, node.whenServed(node.homeShard));
  }

  async function stop(): Promise<void> {
    if (!life.isHalted) {
      const patienceMs = node.membership.hasLapsed ? STOP_WITHOUT_DATABASE_MS : STOP_PATIENCE_MS;
      node.retire();
      await life.attempt(patienceMs, services.shutDown("all"));
      services.cutOff("all");
      await life.attempt(patienceMs, node.handOverShards());
      await life.attempt(patienceMs, node.leave());
    }
    await life.halt();
  }

  function crash(): void {
    life.end(undefined);
    void life.halt();
  }

  const provider = {
    shard: door,
    doubt: () => relay.doubt(),
    visits: returns.gateway,
    stallGuard: door.stallGuard,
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
      relay,
      files,
    },
    adminPorts: services.adminPorts,
    listening: services.listening,
    counts: services.counts,
    serve: (...request) => services.serve(provider, ...request),
    reviewRights: services.reviewRights,
    begin,
    stop,
    crash,
  };
}
