// The broker without its sockets and files: store, router and protocols, wired to whatever world it is given.

import type { Clock } from "./base/clock.ts";
import type { Logger } from "./base/logger.ts";
import { StoppableClock } from "./base/stoppable-clock.ts";
import { WireCounts } from "./base/transport.ts";
import type { Backstage } from "./config/protocol.ts";
import { protocolOf, type ServiceSettings } from "./config/service-settings.ts";
import type { Settings } from "./config/settings.ts";
import { logMetrics } from "./monitoring/log/periodic-metrics.ts";
import { MetricsTopics } from "./monitoring/topics/metrics-topics.ts";
import type { ProtocolService } from "./protocols/service.ts";
import { Router } from "./router/router.ts";
import { Gate, type ServiceSecurity } from "./security/gate.ts";
import { GuessBrake } from "./security/guess-brake.ts";
import type { Log } from "./store/log.ts";
import { Store } from "./store/store.ts";

/** How long a stop waits for the store to answer what clients have sent. */
const STOP_PATIENCE_MS = 10_000;

export interface World {
  readonly clock: Clock;
  /** Times messages and transactions, where that is not to move heartbeats and other time-outs too. */
  readonly routerClock?: Clock;
  readonly logger: Logger;
  readonly log: Log;
  readonly spillLog: Log;
  readonly version: string;
  readonly hostName: string;
  /** How much of its memory the process is using, from 0 to 1. */
  memoryShare(): number;
  randomBytes(count: number): Buffer;
  /** The store has failed and every client has been sent away. Call `stop`. */
  onFailure(error: Error): void;
}

export interface BrokerCore {
  readonly store: Store;
  readonly router: Router;
  /** For whoever opens the admin services to fill in. */
  readonly adminPorts: Map<"http" | "https", number>;
  /** Makes what a listener hands the clients of this service to. */
  serve(service: ServiceSettings, security: ServiceSecurity, backstage: Backstage): Promise<ProtocolService>;
  /** Ends the links and connections that the users and rules no longer allow. */
  reviewRights(): void;
  /** Answers what clients have sent, sends them away and closes the store. */
  stop(): Promise<void>;
  /** From now on it stores nothing and answers nobody. Call `stop`. */
  crash(): void;
}

export async function assemble(settings: Settings, world: World): Promise<BrokerCore> {
  const { clock, routerClock = clock, randomBytes } = world;
  const uniqueName = (): string => randomBytes(16).toString("hex");
  const services: ProtocolService[] = [];
  const cutOff = (): void => {
    for (const service of services) service.cutOff();
  };
  let stopWaiting!: () => void;
  const answered = new Promise<void>((resolve) => {
    stopWaiting = resolve;
  });

  const store = await Store.open({
    ...world,
    segmentBytes: settings.store.segmentSize,
    cacheBytes: settings.store.cacheSize,
    newSalt: () => randomBytes(4).readUInt32BE(),
    onFailure(error) {
      cutOff();
      stopWaiting();
      world.onFailure(error);
    },
  });
  const name = settings.name ?? world.hostName;
  const router = new Router({ ...settings, name, store, clock: routerClock, logger: world.logger, uniqueName });
  const wire = new WireCounts();
  router.ownTopics = new MetricsTopics({ router, wire }, settings.metrics.topics);
  logMetrics({ router, wire }, () => settings.log.metricsEvery);
  const adminPorts: BrokerCore["adminPorts"] = new Map();
  const shared = {
    adminPorts,
    wire,
    clock,
    logger: world.logger,
    version: world.version,
    limits: settings.limits,
    profiles: settings.profiles,
    uniqueName,
    shard: router,
    containerId: `waybill-${uniqueName()}`,
  };

  const gates: Gate[] = [];
  const brakeClock = new StoppableClock(clock);
  const brake = new GuessBrake(brakeClock);
  const reviewRights = (): void => {
    for (const gate of gates) gate.review();
  };
  const serve: BrokerCore["serve"] = async (wanted, security, backstage) => {
    const protocol = protocolOf(wanted);
    const gate = new Gate({ ...wanted, ...security, brake });
    gates.push(gate);
    const lookUpObject: Backstage["lookUpObject"] = (request) => backstage.lookUpObject(request);
    const own = { service: wanted.name, gate, handshakeTimeoutMs: wanted.handshakeTimeout };
    const context = { ...shared, ...own, lookUpObject };
    const service = await protocol.create(context, { ...wanted }, backstage);
    services.push(service);
    return service;
  };

  async function stop(): Promise<void> {
    const timer = clock.after(STOP_PATIENCE_MS, stopWaiting);
    const emptied = services.map((service) => new Promise<void>((resolve) => service.shutDown(resolve)));
    void Promise.all(emptied).then(() => router.finish(stopWaiting));
    await answered;
    timer.cancel();
    cutOff();
    brakeClock.stop();
    router.stop();
    await store.close();
  }

  function crash(): void {
    store.abandon();
    router.stop();
    stopWaiting();
  }
  return { store, router, adminPorts, serve, reviewRights, stop, crash };
}
