// Gives management the parts of one run of a broker. Management is loaded only when something is managed.

import type { Supervisor } from "./assembly/management.ts";
import type { World } from "./assembly/world.ts";
import type { Peers } from "./cluster/link/reach.ts";
import type { Settings } from "./config/settings.ts";
import type { BrokerCore } from "./core.ts";
import type { Request } from "./management/cluster/dispatch.ts";
import type { Host } from "./management/host.ts";
import type { Management } from "./management/management.ts";
import { memoryUse } from "./monitoring/memory.ts";

export interface ManagedParts extends Pick<Host, "directory" | "services" | "scrapers" | "hasStarted" | "stop"> {
  readonly core: BrokerCore;
  readonly world: Pick<World, "clock" | "version">;
  readonly settings: Settings;
  readonly supervisor: Supervisor | undefined;
  readonly stopped: Promise<unknown>;
}

export function managementOnDemand(parts: ManagedParts): () => Promise<Management> {
  const startedAt = parts.core.router.clock.now();
  let loading: Promise<Management> | undefined;
  const management = (): Promise<Management> => {
    loading ??= loadManagement(parts, startedAt);
    return loading;
  };
  if (parts.core.cluster !== undefined) answerPeers(parts.core.cluster.peers, management);
  return management;
}

/** For the operators of other nodes. */
export function answerPeers(peers: Peers, management: () => Promise<Management>): void {
  peers.answer<Request>("manage", (request, reply) => {
    management()
      .then(({ dispatch }) => dispatch!.serve(request))
      .then((response) => reply(response ?? null), reply);
  });
}

async function loadManagement(parts: ManagedParts, startedAt: number): Promise<Management> {
  const { core, world, settings, supervisor, stopped, ...given } = parts;
  const { createManagement } = await import("./assembly/management.ts");
  const facts = { version: world.version, startedAt, memory: memoryUse };
  const cluster = core.cluster && { ...core.cluster, databaseUrl: settings.cluster.url! };
  const made = createManagement({ ...given, ...facts, router: core.router, cluster, settings, supervisor });
  made.history.keep(world.clock, stopped);
  return made;
}
