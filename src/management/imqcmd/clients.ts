// `imqcmd ... dur` and `imqcmd ... cxn`

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { Instance, Table } from "../../protocols/openmq/admin/graph-writer.ts";
import { type AdminRequest, CONSUMER_INFO, DURABLE_INFO } from "../../protocols/openmq/admin/messages.ts";
import { fromOpenMqName, toOpenMqName } from "../../protocols/openmq/conversion/names.ts";
import { toOpenMqServiceName } from "../../protocols/openmq/service-names.ts";
import { DestinationType } from "../../protocols/openmq/wire/constants.ts";
import { int, long } from "../../protocols/openmq/wire/properties.ts";
import { allItems } from "../table/all-items.ts";
import type { Manage, OutputOf } from "../table/index.ts";
import { serviceIn } from "./broker.ts";
import { acting, CONFIRMED, required, type Verbs } from "./verb.ts";

type Subscription = OutputOf<"subscription.show">;

export const clientVerbs: Verbs = {
  async getDurables({ properties }, manage) {
    const given = properties.text("JMQDestination");
    const topic = given === undefined ? undefined : fromOpenMqName(given);
    const all = await allItems((page) => manage("subscription.list", { ...page, topic }));
    return all.filter(({ name }) => name !== undefined).map(durableInfoOf);
  },

  purgeDurable: acting(async (request, manage) =>
    manage("subscription.purge", { id: (await durableIn(request, manage)).id, ...CONFIRMED }),
  ),

  destroyDurable: acting(async (request, manage) => {
    const { id, name, consumers } = await durableIn(request, manage);
    if (consumers === 0) return manage("subscription.delete", { id, ...CONFIRMED });
    throw new WaybillError("IN_USE", `The subscription ${quote(name!)} is active. Close its consumers first.`);
  }),

  async getConnections(request, manage) {
    const id = request.properties.long("JMQConnectionID");
    if (id !== undefined) return [connectionTableOf(await manage("connection.show", { id: Number(id) }))];
    const service = serviceIn(request);
    if (service !== undefined) await manage("service.show", { name: service });
    return (await allItems((page) => manage("connection.list", { ...page, service }))).map(connectionTableOf);
  },

  destroyConnection: acting(({ properties }, manage) =>
    manage("connection.close", {
      id: Number(required(properties.long("JMQConnectionID"), "connection")),
      ...CONFIRMED,
    }),
  ),
};

async function durableIn({ properties }: AdminRequest, manage: Manage): Promise<Subscription> {
  const name = required(properties.text("JMQDurableName"), "subscription");
  const clientId = properties.text("JMQClientID") || undefined;
  const alike = await allItems((page) => manage("subscription.list", { ...page, search: name }));
  const found = alike.find((one) => one.durable && one.name === name && one.clientId === clientId);
  if (found) return found;
  const problem = `There is no durable subscription ${quote(name)} of ${clientId ? quote(clientId) : "no client id"}.`;
  throw new WaybillError("NOT_FOUND", `${problem} See the names with \`list dur\`.`);
}

function durableInfoOf(subscription: Subscription): Instance {
  const { id, name, clientId, topic, selector, durable, shared, messages, consumers } = subscription;
  const destination = toOpenMqName({ kind: "topic", name: topic });
  return new Instance(DURABLE_INFO, {
    name,
    clientID: clientId,
    uidString: id,
    nMessages: messages,
    activeCount: consumers,
    isActive: consumers > 0,
    isDurable: durable,
    isShared: shared,
    isJMSShared: shared,
    consumer: new Instance(CONSUMER_INFO, { type: DestinationType.topic, destination, selector }),
  });
}

function connectionTableOf(connection: OutputOf<"connection.show">): Table {
  const { id, user, service, peer, clientId, consumers } = connection;
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(peer ?? "") ?? [];
  return new Table({
    cxnid: long(id),
    user,
    service: service && toOpenMqServiceName(service),
    clientid: clientId,
    host: host ?? peer,
    port: port === undefined ? undefined : int(Number(port)),
    nconsumers: int(consumers),
  });
}
