// Puts one shard together on its logs: the store, the router and all that runs beside a router.

import type { Task } from "../base/clock.ts";
import { dial } from "../client/dial.ts";
import type { RunningShard, ShardOpening } from "../cluster/node/shard-keeper.ts";
import type { Settings } from "../config/settings.ts";
import type { BridgeWorld } from "../forwarding/bridges/bridge.ts";
import { Bridges } from "../forwarding/bridges/bridges.ts";
import { Forwarding } from "../forwarding/forwarding.ts";
import type { WaysBack } from "../forwarding/returns/lane.ts";
import { Returns } from "../forwarding/returns/returns.ts";
import { logMetrics } from "../monitoring/log/periodic-metrics.ts";
import { MetricsTopics } from "../monitoring/topics/metrics-topics.ts";
import type { CountsByService } from "../protocols/counts.ts";
import type { ListeningService } from "../protocols/service.ts";
import { Router } from "../router/router.ts";
import { Store } from "../store/store.ts";
import { uniqueNames, type World } from "./world.ts";

export async function openShard(
  settings: Settings,
  world: World,
  { counts, listening }: { readonly counts: CountsByService; readonly listening: readonly ListeningService[] },
  opening: ShardOpening,
  /** Without it, the shard runs no bridges. */
  forBridges?: Pick<BridgeWorld, "site">,
  waysBackOf: (router: Router) => WaysBack = (router) => new Returns(router),
): Promise<RunningShard> {
  const { logger } = world;
  const store = await Store.open({
    ...world,
    ...opening,
    segmentBytes: settings.store.segmentSize,
    cacheBytes: settings.store.cacheSize,
    newSalt: () => world.randomBytes(4).readUInt32BE(),
  });
  const name = settings.name ?? opening.name;
  const uniqueName = uniqueNames(world);
  let router: Router;
  try {
    router = new Router({ ...settings, name, store, clock: opening.routerClock, logger, uniqueName });
  } catch (error) {
    store.abandon();
    await store.close();
    throw error;
  }
  const portMapper = () => {
    const found = listening.find(({ protocol }) => protocol === "portmapper");
    return found && { host: found.advertisedHost ?? world.hostName, port: found.port };
  };
  router.ownTopics = new MetricsTopics({ router, counts }, { ...settings.metrics.topics, portMapper });
  logMetrics({ router, counts }, () => settings.log.metricsEvery);
  const { clock, directory } = world;
  const surroundings = { clock, directory, dial: world.dial ?? dial };
  const forwarding = new Forwarding(router, waysBackOf(router), settings.remotes, surroundings);
  const bridges = forBridges && new Bridges(router, settings.bridges, { ...surroundings, ...forBridges });
  const finishForwarding = (done: Task): void => forwarding.finish(() => router.finish(done));
  return {
    router,
    finish: (done) => (bridges ? bridges.finish(() => finishForwarding(done)) : finishForwarding(done)),
    stop() {
      bridges?.stop();
      forwarding.stop();
      router.stop();
    },
  };
}
