// The broker without its sockets and files: store, router and protocols, wired to whatever world it is given.
// A node of a cluster is put together in assembly/node.ts.

import type { ClusterParts } from "./assembly/cluster-parts.ts";
import { Services } from "./assembly/services.ts";
import { openShard } from "./assembly/shard.ts";
import type { World } from "./assembly/world.ts";
import type { Backstage } from "./config/protocol.ts";
import type { ServiceSettings } from "./config/service-settings.ts";
import type { Settings } from "./config/settings.ts";
import { Forwarding } from "./forwarding/forwarding.ts";
import type { Returns } from "./forwarding/returns/returns.ts";
import type { CountsByService } from "./protocols/counts.ts";
import type { ListeningService, ProtocolService } from "./protocols/service.ts";
import type { Router } from "./router/router.ts";
import type { ServiceSecurity } from "./security/gate.ts";
import type { Log } from "./store/log.ts";
import type { Store } from "./store/store.ts";

/** How long a stop waits for the store to answer what clients have sent. */
export const STOP_PATIENCE_MS = 10_000;

export interface Logs {
  readonly log: Log;
  readonly spillLog: Log;
}

export interface BrokerCore {
  /** On a node of a cluster these two are empty and in memory. Its shards are in `cluster.view.local`. */
  readonly store: Store;
  readonly router: Router;
  readonly cluster?: ClusterParts;
  /** For whoever opens the admin services to fill in. */
  readonly adminPorts: Map<"http" | "https", number>;
  /** Likewise, for all services. */
  readonly listening: ListeningService[];
  readonly counts: CountsByService;
  /** Makes what a listener hands the clients of this service to. */
  serve(service: ServiceSettings, security: ServiceSecurity, backstage: Backstage): Promise<ProtocolService>;
  /** Every service is open, at these URLs by its name. Resolves once it takes clients. */
  begin?(urls: Readonly<Record<string, string>>): Promise<void>;
  /** Ends the links and connections that the users and rules no longer allow. */
  reviewRights(): void;
  /** Answers what clients have sent, sends them away and closes the store. */
  stop(): Promise<void>;
  /** From now on it stores nothing and answers nobody. Call `stop`. */
  crash(): void;
}

export async function assemble(settings: Settings, world: World & Logs): Promise<BrokerCore> {
  const { clock, routerClock = clock, log, spillLog } = world;
  const services = new Services(settings, world);
  let stopWaiting!: () => void;
  const answered = new Promise<void>((resolve) => {
    stopWaiting = resolve;
  });
  const onFailure = (error: Error): void => {
    services.cutOff("all");
    stopWaiting();
    world.onFailure(error);
  };
  const shard = await openShard(
    settings,
    world,
    services,
    { name: world.hostName, log, spillLog, routerClock, onFailure },
    {},
  );
  const { router } = shard;
  const { store } = router;

  async function stop(): Promise<void> {
    const timer = clock.after(STOP_PATIENCE_MS, stopWaiting);
    void services.shutDown("all").then(() => shard.finish(stopWaiting));
    await answered;
    timer.cancel();
    services.stop();
    shard.stop();
    await store.close();
  }

  function crash(): void {
    store.abandon();
    shard.stop();
    stopWaiting();
  }
  const provider = { shard: router, visits: Forwarding.of(router)!.returns as Returns };
  const serve: BrokerCore["serve"] = (...request) => services.serve(provider, ...request);
  return {
    store,
    router,
    adminPorts: services.adminPorts,
    listening: services.listening,
    counts: services.counts,
    serve,
    reviewRights: services.reviewRights,
    stop,
    crash,
  };
}
