// The protocols that a broker speaks, each behind its gate, and the ways to send their clients away.

import { StoppableClock } from "../base/stoppable-clock.ts";
import type { Backstage } from "../config/protocol.ts";
import { protocolOf, type ServiceSettings } from "../config/service-settings.ts";
import type { Settings } from "../config/settings.ts";
import { ServiceCounts } from "../protocols/counts.ts";
import type { ListeningService, ProtocolService, ServiceContext } from "../protocols/service.ts";
import { Gate, type GateOptions, type ServiceSecurity } from "../security/gate.ts";
import { GuessBrake } from "../security/guess-brake.ts";
import { uniqueNames, type World } from "./world.ts";

/** What the clients are served from. */
export interface Provider extends Pick<ServiceContext, "shard" | "visits" | "stallGuard">, Pick<GateOptions, "doubt"> {
  /** Where the other nodes of a cluster offer this service. */
  otherUrls?(service: string): readonly string[];
}

export class Services {
  /** For whoever opens the admin services to fill in. */
  readonly adminPorts = new Map<"http" | "https", number>();
  readonly listening: ListeningService[] = [];
  readonly counts = new Map<string, ServiceCounts>();
  readonly #settings: Settings;
  readonly #world: World;
  readonly #containerId: string;
  readonly #running: { readonly service: ProtocolService; readonly gate: Gate; readonly isAdmin: boolean }[] = [];
  readonly #brakeClock: StoppableClock;
  readonly #brake: GuessBrake;

  constructor(settings: Settings, world: World) {
    this.#settings = settings;
    this.#world = world;
    this.#containerId = `waybill-${uniqueNames(world)()}`;
    this.#brakeClock = new StoppableClock(world.clock);
    this.#brake = new GuessBrake(this.#brakeClock);
  }

  async serve(
    provider: Provider,
    wanted: ServiceSettings,
    security: ServiceSecurity,
    backstage: Backstage,
  ): Promise<ProtocolService> {
    const { clock, logger, version } = this.#world;
    const { limits, profiles } = this.#settings;
    const protocol = protocolOf(wanted);
    const gate = new Gate({ ...wanted, ...security, brake: this.#brake, doubt: provider.doubt });
    const wire = this.counts.get(wanted.name) ?? new ServiceCounts();
    this.counts.set(wanted.name, wire);
    const context: ServiceContext = {
      shard: provider.shard,
      visits: provider.visits,
      wire,
      adminPorts: this.adminPorts,
      listening: this.listening,
      clock,
      logger,
      version,
      limits,
      profiles,
      gate,
      uniqueName: uniqueNames(this.#world),
      containerId: this.#containerId,
      service: wanted.name,
      handshakeTimeoutMs: wanted.handshakeTimeout,
      lookUpObject: (request) => backstage.lookUpObject(request),
      stallGuard: provider.stallGuard,
      otherUrls: () => provider.otherUrls?.(wanted.name) ?? [],
    };
    const service = await protocol.create(context, { ...wanted }, backstage);
    this.#running.push({ service, gate, isAdmin: protocol.isAdmin === true });
    return service;
  }

  readonly reviewRights = (): void => {
    for (const { gate } of this.#running) gate.review();
  };

  /** Answers what clients have sent, and resolves when all have gone. */
  shutDown(who: "all" | "clients"): Promise<unknown> {
    return Promise.all(this.#of(who).map((service) => new Promise<void>((resolve) => service.shutDown(resolve))));
  }

  cutOff(who: "all" | "clients"): void {
    for (const service of this.#of(who)) service.cutOff();
  }

  /** Undoes either of those. */
  reopen(): void {
    for (const service of this.#of("clients")) service.reopen?.();
  }

  stop(): void {
    this.cutOff("all");
    this.#brakeClock.stop();
  }

  #of(who: "all" | "clients"): ProtocolService[] {
    return this.#running.filter(({ isAdmin }) => who === "all" || !isAdmin).map(({ service }) => service);
  }
}
