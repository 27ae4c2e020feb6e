// The broker without its sockets and files: store, router and protocols, wired to whatever world it is given.

import type { Clock } from "./base/clock.ts";
import type { Logger } from "./base/logger.ts";
import type { Settings } from "./config/settings.ts";
import { AmqpService } from "./protocols/amqp/service.ts";
import { Router } from "./router/router.ts";
import type { Authenticator } from "./security/authenticator.ts";
import type { Log } from "./store/log.ts";
import { Store } from "./store/store.ts";

/** How long a stop waits for the store to answer what clients have sent. */
const STOP_PATIENCE_MS = 10_000;

export interface World {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly log: Log;
  readonly spillLog: Log;
  readonly authenticator: Authenticator;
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
  readonly amqp: AmqpService;
  /** Answers what clients have sent, sends them away and closes the store. */
  stop(): Promise<void>;
}

export async function assemble(settings: Settings, world: World): Promise<BrokerCore> {
  const { clock, randomBytes } = world;
  const uniqueName = (): string => randomBytes(16).toString("hex");
  const service = settings.services.amqp;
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
      amqp.cutOff();
      stopWaiting();
      world.onFailure(error);
    },
  });
  const name = settings.name ?? world.hostName;
  const router = new Router({ ...settings, name, store, clock, logger: world.logger, uniqueName });
  const amqp = new AmqpService({
    ...world,
    ...service,
    maxBodyBytes: settings.limits.maxMessageSize,
    profiles: settings.profiles,
    uniqueName,
    shard: router,
    containerId: `waybill-${uniqueName()}`,
    handshakeTimeoutMs: service.handshakeTimeout,
    idleTimeoutMs: service.idleTimeout,
  });

  async function stop(): Promise<void> {
    const timer = clock.after(STOP_PATIENCE_MS, stopWaiting);
    amqp.shutDown(() => router.finish(stopWaiting));
    await answered;
    timer.cancel();
    amqp.cutOff();
    router.stop();
    await store.close();
  }
  return { store, router, amqp, stop };
}
