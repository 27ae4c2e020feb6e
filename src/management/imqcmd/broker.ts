// `imqcmd ... bkr` and `imqcmd ... svc`

import { WaybillError } from "../../base/errors.ts";
import { parseSize } from "../../base/units.ts";
import { Instance, PROPERTIES, Table } from "../../protocols/openmq/admin/graph-writer.ts";
import { type AdminRequest, Paused, SERVICE_INFO } from "../../protocols/openmq/admin/messages.ts";
import { fromOpenMqServiceName, toOpenMqServiceName } from "../../protocols/openmq/service-names.ts";
import { DEAD_MESSAGE_QUEUE } from "../../router/death.ts";
import { allItems } from "../table/all-items.ts";
import type { Manage, OutputOf } from "../table/index.ts";
import { setPaused } from "./destinations.ts";
import { acting, CONFIRMED, type Verbs } from "./verb.ts";

const SERVICE_STATES = { running: 3, paused: 4, quiesced: 8 };
const LOG_LEVELS: Readonly<Record<string, string>> = { debug: "FINE", warn: "WARNING", error: "ERROR", info: "INFO" };

export const brokerVerbs: Verbs = {
  async getBrokerProperties(_, manage) {
    const broker = await manage("broker.show", {});
    const dead = await manage("queue.show", { name: DEAD_MESSAGE_QUEUE });
    const settings = await allItems((page) => manage("setting.list", page));
    const services = await allItems((page) => manage("service.list", page));
    const defaults = (await manage("queue.settings", {})).items;
    const values = new Map([...defaults, ...settings].map(({ key, value }) => [key, value]));
    const limit = (key: string) => parseSize(values.get(key) ?? "") ?? -1;
    const mapper = services.find(({ name }) => name === "portmapper");
    const properties = {
      "imq.product.version": `Waybill ${broker.version}`,
      "imq.instancename": broker.name,
      "imq.portmapper.port": mapper && portOf(mapper),
      "imq.embedded": false,
      "imq.system.current_count": broker.messages,
      "imq.system.current_size": broker.bytes,
      "imq.dmq.current_count": dead.messages,
      "imq.dmq.current_size": dead.bytes,
      "imq.destination.logDeadMsgs": values.get("deadMessages.log"),
      "imq.destination.DMQ.truncateBody": values.get("deadMessages.truncateBody"),
      "imq.system.max_count": limit("limits.maxMessages"),
      "imq.system.max_size": openMqSize(limit("limits.maxSize")),
      "imq.message.max_size": openMqSize(limit("limits.maxMessageSize")),
      "imq.autocreate.queue": values.get("autoCreate.queues"),
      "imq.autocreate.topic": values.get("autoCreate.topics"),
      "imq.autocreate.queue.maxNumActiveConsumers": limit("maxActiveConsumers"),
      "imq.autocreate.queue.maxNumBackupConsumers": limit("maxBackupConsumers"),
      "imq.autocreate.destination.useDMQ": values.get("keepDead"),
      "imq.cluster.ha": false,
      ".level": LOG_LEVELS[values.get("log.level")!],
    };
    const texts = Object.entries(properties).map(([key, value]) => [key, value?.toString()]);
    return new Table(Object.fromEntries(texts), PROPERTIES);
  },

  getServices: async (request, manage) => (await servicesIn(request, manage)).map(serviceInfoOf),

  pause: acting((request, manage) => {
    const state = request.properties.number("JMQDestState") ?? Paused.production | Paused.consumption;
    return isForDestinations(request) ? setPaused(request, manage, state) : setState(request, manage, "pause");
  }),
  resume: acting((request, manage) =>
    isForDestinations(request) ? setPaused(request, manage, 0) : setState(request, manage, "resume"),
  ),
  quiesce: acting((_, manage) => manage("broker.quiesce", {})),
  unquiesce: acting((_, manage) => manage("broker.resume", {})),

  shutdown: acting(({ properties }, manage) => {
    if ((properties.number("JMQTime") ?? 0) > 0) {
      throw new WaybillError("NOT_SUPPORTED", "Waybill stops at once. Leave out -time, and quiesce it first.");
    }
    return manage(properties.isTrue("JMQRestart") ? "broker.restart" : "broker.stop", CONFIRMED);
  }),
};

export function serviceIn({ properties }: AdminRequest): string | undefined {
  const name = properties.text("JMQServiceName");
  return name && fromOpenMqServiceName(name);
}

/** The one that the request names, or else all. */
export async function servicesIn(request: AdminRequest, manage: Manage): Promise<OutputOf<"service.show">[]> {
  const name = serviceIn(request);
  if (name === undefined) return allItems((page) => manage("service.list", page));
  return [await manage("service.show", { name })];
}

function isForDestinations({ properties }: AdminRequest): boolean {
  return properties.text("JMQPauseTarget") === "JMQDestination";
}

function setState(request: AdminRequest, manage: Manage, verb: "pause" | "resume"): Promise<unknown> {
  const name = serviceIn(request);
  return name === undefined ? manage(`broker.${verb}`, {}) : manage(`service.${verb}`, { name });
}

function portOf({ url }: OutputOf<"service.show">): number {
  return Number(/:(\d+)(\/|$)/.exec(url)?.[1] ?? -1);
}

function serviceInfoOf(service: OutputOf<"service.show">): Instance {
  const { name, state, isAdmin, connections } = service;
  return new Instance(SERVICE_INFO, {
    name: toOpenMqServiceName(name),
    protocol: "tcp",
    type: Number(isAdmin),
    state: SERVICE_STATES[state],
    port: portOf(service),
    nConnections: connections,
  });
}

/** `imqcmd` reads the number before the unit as an int. */
function openMqSize(bytes: number): string {
  if (bytes > 0 && bytes % 2 ** 20 === 0) return `${bytes / 2 ** 20}m`;
  return bytes < 2 ** 31 ? String(bytes) : `${Math.round(bytes / 2 ** 20)}m`;
}
