// Answers Open MQ's own `imqcmd` from the table of operations, so that scripts keep its output and exit codes.

import { EMPTY } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { writeGraph } from "../../protocols/openmq/admin/graph-writer.ts";
import { type AdminReply, type AdminRequest, AdminType } from "../../protocols/openmq/admin/messages.ts";
import { Status } from "../../protocols/openmq/wire/constants.ts";
import { int } from "../../protocols/openmq/wire/properties.ts";
import type { Manage } from "../table/index.ts";
import { brokerVerbs } from "./broker.ts";
import { clientVerbs } from "./clients.ts";
import { destinationVerbs } from "./destinations.ts";
import { transactionVerbs } from "./transactions.ts";
import type { Verb } from "./verb.ts";

const VERBS = new Map<number, Verb>(
  Object.entries({ ...brokerVerbs, ...destinationVerbs, ...clientVerbs, ...transactionVerbs }).map(([name, verb]) => [
    AdminType[name as keyof typeof AdminType],
    verb,
  ]),
);

const UNSUPPORTED = "Waybill does not take this command from imqcmd. See `waybill help` for its own.";

export async function answerImqcmd(request: AdminRequest, manage: Manage): Promise<AdminReply> {
  const type = request.properties.number("JMQMessageType") ?? 0;
  const reply = (status: number, properties: AdminReply["properties"], body: Buffer = EMPTY): AdminReply => ({
    properties: { JMQMessageType: int(type + 1), JMQStatus: int(status), ...properties },
    body,
  });
  if (type === AdminType.hello) return reply(Status.ok, { JMQInstanceName: (await manage("broker.show", {})).name });
  const verb = VERBS.get(type);
  if (verb === undefined) return reply(Status.notImplemented, { JMQErrorString: UNSUPPORTED });
  try {
    const graph = await verb(request, manage);
    const quantity = Array.isArray(graph) ? int(graph.length) : undefined;
    return reply(Status.ok, { JMQQuantity: quantity }, graph === undefined ? EMPTY : writeGraph(graph));
  } catch (error) {
    if (!(error instanceof WaybillError)) throw error;
    return reply(error.code === "NOT_FOUND" ? Status.notFound : Status.error, { JMQErrorString: error.message });
  }
}
