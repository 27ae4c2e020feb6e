// The broker as a whole, its services and its settings.

import { WaybillError } from "../../base/errors.ts";
import { inSlices } from "../../base/slice.ts";
import { counted, quote } from "../../base/text.ts";
import { approximateSize } from "../../base/units.ts";
import { Bridges } from "../../forwarding/bridges/bridges.ts";
import { Forwarding } from "../../forwarding/forwarding.ts";
import { oldestSinceOf } from "../../router/operator/figures.ts";
import type { Router } from "../../router/router.ts";
import { type Call, type HandlersOf, type ManagedService, routersOf } from "../host.ts";
import { pageOf, searchFor } from "../paging.ts";
import { capitalised } from "../words.ts";
import { conflictsOf } from "./destinations.ts";

type State = "running" | "quiesced" | "paused";

const UNTIL_STOP = "That lasts until the broker stops; to keep it, put it in the settings file too.";
const NOW: Record<State, string> = {
  running: "is running",
  quiesced: "refuses new connections",
  paused: "is paused: consumers get nothing, producers get no more credit, and new connections are refused",
};

export const brokerHandlers: Omit<HandlersOf<"broker" | "service" | "setting">, "broker.history"> = {
  async "broker.show"(_, { router, services, version, startedAt, memory }) {
    const { catalogue, clock, store, transactions } = router;
    const counts = { queue: 0, topic: 0 };
    let oldestSince: number | undefined;
    await inSlices(clock, catalogue.destinations(), ({ kind, feeds }) => {
      counts[kind]++;
      for (const { queue } of feeds) {
        const since = queue === catalogue.deadMessages ? undefined : oldestSinceOf(queue);
        if (since !== undefined) oldestSince = Math.min(since, oldestSince ?? since);
      }
    });
    const states = new Set(services.filter(({ isAdmin }) => !isAdmin).map((service) => stateOf(router, service)));
    const { usedBytes, share } = memory();
    const disk = store.usage();
    return {
      name: router.brokerName,
      version,
      state: states.size === 0 || states.has("running") ? "running" : states.has("quiesced") ? "quiesced" : "paused",
      now: clock.now(),
      startedAt,
      connections: router.clients.size,
      queues: counts.queue,
      topics: counts.topic,
      subscriptions: router.subscriptions.byId.size,
      transactions: transactions.open.size + transactions.prepared.size,
      ...router.totals,
      deadMessages: catalogue.deadMessages.messages,
      oldestSince,
      ...router.traffic.figures,
      pressure: store.pressure.state,
      memoryUsedBytes: usedBytes,
      memoryShare: share,
      diskUsedBytes: disk.usedBytes,
      diskLiveBytes: disk.liveBytes,
      diskFreeBytes: Math.max(0, store.pressure.freeBytes),
      discarded: Object.fromEntries(router.discards),
    };
  },
  "broker.pause": (_, call) => setAll(call, "paused"),
  "broker.quiesce": (_, call) => setAll(call, "quiesced"),
  "broker.resume": (_, call) => setAll(call, "running"),

  async "broker.compact"(_, { router: { store } }) {
    const before = store.usage().usedBytes;
    await store.compact();
    const { usedBytes, liveBytes } = store.usage();
    const freedBytes = Math.max(0, before - usedBytes);
    const [freed, used, live] = [freedBytes, usedBytes, liveBytes].map(approximateSize);
    return { done: `Freed ${freed}. The store takes ${used}, of which messages need ${live}.`, freedBytes };
  },

  async "broker.reload"(_, call) {
    const { applied, needRestart } = await call.settings.reload();
    const conflicts = await applySettings(call, applied);
    const said = [
      applied.length === 0 ? "No setting that can change now has changed." : `Applied ${applied.join(", ")}.`,
      needRestart.length > 0 && `A restart is needed for ${needRestart.join(", ")}.`,
      ...conflicts.slice(0, 10),
    ];
    return { done: said.filter(Boolean).join(" "), applied, needRestart, conflicts };
  },

  "broker.restart": (_, call) => ({
    warning: () => `This restarts ${titleOf(call)}. ${lossAtStop(call)}`,
    async run() {
      call.afterwards(await call.prepareRestart());
      return { done: `${capitalised(titleOf(call))} is restarting.` };
    },
  }),
  "broker.stop": (_, call) => ({
    warning: () => `This stops ${titleOf(call)}, which can be started again only on its host. ${lossAtStop(call)}`,
    run() {
      call.afterwards(call.stop);
      return { done: `${capitalised(titleOf(call))} is stopping.` };
    },
  }),

  "service.list": (input, { router, services }) =>
    pageOf(router.clock, services, input, {
      keyOf: (service) => [services.indexOf(service), ""],
      describe: (service) => describe(router, service),
    }),
  "service.show": ({ name }, call) => describe(call.router, findService(call, name)),
  "service.pause": ({ name }, call) => setOne(call, name, "paused"),
  "service.quiesce": ({ name }, call) => setOne(call, name, "quiesced"),
  "service.resume": ({ name }, call) => setOne(call, name, "running"),
  async "service.update"({ name, maxConnections, port }, call) {
    const service = findService(call, name);
    if ((maxConnections ?? port) === undefined) {
      throw new WaybillError("USAGE", "There is nothing to change. Give --max-connections or --port.");
    }
    if (port !== undefined && (service.isAdmin || call.cluster !== undefined)) {
      const who = service.isAdmin ? "Operators" : "Other nodes' clients";
      throw new WaybillError("REFUSED", `${who} rely on that port. Change it in the settings, and restart.`);
    }
    if (port !== undefined) await service.moveTo(port);
    service.listener.maxConnections = maxConnections ?? service.listener.maxConnections;
    const limit = counted(service.listener.maxConnections, "connection");
    return { done: `The ${service.name} service takes up to ${limit}, on port ${service.port}. ${UNTIL_STOP}` };
  },

  "setting.list"(input, { router, settings }) {
    const matches = searchFor(input.search);
    return pageOf(router.clock, settings.list(), input, {
      keyOf: ({ key }) => (matches(key) ? [0, key] : undefined),
      describe: (setting) => setting,
    });
  },
  async "setting.set"({ settings, unset }, call) {
    const changed = call.settings.set(settings, unset);
    if (changed.length === 0) throw new WaybillError("USAGE", "There is nothing to change. Give key=value or --unset.");
    await applySettings(call, changed);
    return { done: `Set ${changed.join(", ")}. ${UNTIL_STOP}` };
  },
};

/** Most settings are read where they are used, but each destination has a copy of its own. Returns the conflicts. */
async function applySettings(call: Call, changed: readonly string[]): Promise<string[]> {
  const conflicts = await Promise.all(routersOf(call).map((router) => applyTo({ ...call, router }, changed)));
  return [...new Set(conflicts.flat())];
}

async function applyTo({ router, settings }: Call, changed: readonly string[]): Promise<string[]> {
  const { catalogue, clock } = router;
  if (changed.some((key) => /^(destinations|delivery\.)/.test(key))) {
    catalogue.policies = settings.policies();
    await inSlices(clock, catalogue.policies.declared, ({ kind, name }) => catalogue.ensure(kind, name));
    await inSlices(clock, catalogue.destinations(), (destination) => catalogue.review(destination));
  }
  if (changed.includes("remotes")) Forwarding.of(router)?.declare(settings.entries("remotes"));
  if (changed.includes("bridges")) Bridges.of(router)?.declare(settings.entries("bridges"));
  router.relieve();
  const strays =
    router.shard === undefined ? [] : settings.entries("bridges").filter(({ shard }) => shard === undefined);
  const conflicts = strays.map(({ name }) => `The bridge ${quote(name)} does not run, since it names no shard.`);
  await inSlices(clock, catalogue.amendments.all, (amendment) => conflicts.push(...conflictsOf(router, amendment)));
  return conflicts;
}

function titleOf({ cluster }: Call): string {
  return cluster === undefined ? "the broker" : `the node ${quote(cluster.view.self)}`;
}

function lossAtStop({ router, cluster }: Call): string {
  const clients = counted((cluster?.front.connections ?? router.clients).size, "client");
  const shards = cluster === undefined ? "" : " Its shards move to other nodes, if there are any.";
  return `That disconnects ${clients}, and loses the messages that are not persistent.${shards}`;
}

function stateOf(router: Router, { name, listener }: ManagedService): State {
  return router.pausedServices.has(name) ? "paused" : listener.isAccepting ? "running" : "quiesced";
}

function describe(router: Router, service: ManagedService) {
  const { name, title, url, isAdmin, listener, counts } = service;
  const { connections, maxConnections } = listener;
  const { messages, framesIn, framesOut, bytesIn: networkBytesIn, bytesOut: networkBytesOut } = counts;
  const traffic = { ...messages, framesIn, framesOut, networkBytesIn, networkBytesOut };
  return { name, title, url, isAdmin, state: stateOf(router, service), connections, maxConnections, ...traffic };
}

function findService({ services }: Call, name: string): ManagedService {
  const found = services.find((service) => service.name === name.toLowerCase());
  if (found !== undefined) return found;
  const names = services.map((service) => service.name).join(", ");
  throw new WaybillError("NOT_FOUND", `No service ${quote(name)} is running. Choose from ${names}.`);
}

async function setOne(call: Call, name: string, state: State): Promise<{ done: string }> {
  const service = findService(call, name);
  if (service.isAdmin && state !== "running") {
    throw new WaybillError("REFUSED", `The ${service.name} service is the way to resume. Choose another.`);
  }
  await setState(call, [service], state);
  return { done: `The ${service.name} service ${NOW[state]}.` };
}

async function setAll(call: Call, state: State): Promise<{ done: string }> {
  const others = call.services.filter(({ isAdmin }) => !isAdmin);
  await setState(call, others, state);
  return { done: `The broker ${NOW[state]}.` };
}

async function setState(call: Call, services: readonly ManagedService[], state: State): Promise<void> {
  for (const { listener } of services) listener.isAccepting = state === "running";
  const pause = ({ pausedServices, clock, clients }: Router): Promise<void> => {
    for (const { name } of services) {
      if (state === "paused") pausedServices.add(name);
      else pausedServices.delete(name);
    }
    return inSlices(clock, clients.values(), (client) => client.setPaused(pausedServices.has(client.details.service)));
  };
  await Promise.all(Array.from(new Set([call.router, ...routersOf(call)]), pause));
}
