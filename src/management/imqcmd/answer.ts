// Answers Open MQ's own `imqcmd` from the table of operations, so that scripts keep its output and exit codes.

import { EMPTY } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { Table, writeGraph } from "../../protocols/openmq/admin/graph-writer.ts";
import { type AdminReply, type AdminRequest, AdminType } from "../../protocols/openmq/admin/messages.ts";
import { Status } from "../../protocols/openmq/wire/constants.ts";
import { int } from "../../protocols/openmq/wire/properties.ts";
import type { Manage } from "../table/index.ts";
import { brokerVerbs } from "./broker.ts";
import { clientVerbs } from "./clients.ts";
import { destinationVerbs } from "./destinations.ts";
import { metricsVerbs } from "./metrics.ts";
import { transactionVerbs } from "./transactions.ts";
import type { Verb } from "./verb.ts";

const VERBS = new Map<number, Verb>(
  Object.entries({ ...brokerVerbs, ...destinationVerbs, ...clientVerbs, ...transactionVerbs, ...metricsVerbs }).map(
    ([name, verb]) => [AdminType[name as keyof typeof AdminType], verb],
  ),
);

/** For verbs that mean something else here. An update, for one, would last only until the broker stops. */
const INSTEAD = new Map<number, string>([
  [AdminType.updateService, "waybill service update"],
  [AdminType.updateBrokerProperties, "waybill setting set"],
  [AdminType.reloadCluster, "waybill broker reload"],
  [AdminType.getCluster, "waybill cluster status"],
]);

export async function answerImqcmd(request: AdminRequest, manage: Manage): Promise<AdminReply> {
  const type = request.properties.number("JMQMessageType") ?? 0;
  const reply = (status: number, properties: AdminReply["properties"], body: Buffer = EMPTY): AdminReply => ({
    properties: { JMQMessageType: int(type + 1), JMQStatus: int(status), ...properties },
    body,
  });
  if (type === AdminType.hello) return reply(Status.ok, { JMQInstanceName: (await manage("broker.show", {})).name });
  const verb = VERBS.get(type);
  if (verb === undefined) {
    const refusal = `Waybill does not take this command from imqcmd. See \`${INSTEAD.get(type) ?? "waybill help"}\`.`;
    return reply(Status.notImplemented, { JMQErrorString: refusal });
  }
  try {
    const graph = await verb(request, manage);
    const quantity = Array.isArray(graph) ? int(graph.length) : undefined;
    // Only `metrics dst` reads it.
    const bodyType = type === AdminType.getMetrics && graph instanceof Table ? "DESTINATION" : undefined;
    return reply(
      Status.ok,
      { JMQQuantity: quantity, JMQBodyType: bodyType },
      graph === undefined ? EMPTY : writeGraph(graph),
    );
  } catch (error) {
    if (!(error instanceof WaybillError)) throw error;
    return reply(error.code === "NOT_FOUND" ? Status.notFound : Status.error, { JMQErrorString: error.message });
  }
}
