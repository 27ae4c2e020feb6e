// Connections and their consumers.

import { WaybillError } from "../../base/errors.ts";
import { inSlices } from "../../base/slice.ts";
import { counted, quote } from "../../base/text.ts";
import type { Client } from "../../router/client.ts";
import { type Consumer, Restraint } from "../../router/consumer.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import type { Checked, HandlersOf } from "../host.ts";
import { pageOf, type SortKey, searchFor } from "../paging.ts";
import { findQueues, onShard, placeOf } from "../places.ts";
import type { OutputOf } from "../table/index.ts";

type ConsumerFacts = OutputOf<"consumer.list">["items"][number];

export const clientHandlers: HandlersOf<"connection" | "consumer"> = {
  "connection.list": (input, { router }) =>
    pageOf(router.clock, router.clients.values(), input, { keyOf: connectionKeys(input), describe: describeClient }),

  "connection.show": ({ id }, { router }) => describeClient(findClient(router, id)),

  "connection.close"({ id }, { router }) {
    const client = findClient(router, id);
    const held = counted(describeClient(client).unsettled, "message");
    return {
      warning: () => closingWarning(client.title, held),
      async run() {
        // First, so that what they hold is not counted as failed.
        await inSlices(router.clock, client.consumers, (consumer) => consumer.close("mark"));
        client.details.onReplaced(closedByOperator());
        return { done: `Closed ${client.title}, which held ${held}.` };
      },
    };
  },

  "consumer.list"(input, { router }) {
    const queues = input.queue === undefined ? undefined : findQueues(router, input.queue).queues;
    return pageOf(router.clock, consumersOf(router, queues), input, {
      keyOf: ({ client, number }) =>
        (input.connection ?? client.id) === client.id ? consumerKey(client.id, number, client.shard) : undefined,
      describe: describeConsumer,
    });
  },

  "consumer.close"({ id }, { router }) {
    const client = [...router.clients.values()].find((one) => one.id === Number.parseInt(id, 10));
    const consumer = [...(client?.consumers ?? [])].find((one) => idOf(one) === id);
    if (consumer === undefined) {
      throw new WaybillError(
        "NOT_FOUND",
        `There is no consumer ${quote(id)}. See the ids with \`waybill consumer list\`.`,
      );
    }
    const held = counted(consumer.unsettled, "message");
    const title = `consumer ${id} of ${quote(queueOf(consumer).address)}`;
    return {
      warning: () => `This ends ${title}, on ${client!.title}, so that ${held} that it holds can go to others.`,
      run() {
        consumer.close("mark");
        consumer.sink.onClosed(new WaybillError("REFUSED", "An operator has closed the consumer. Open another."));
        return { done: `Closed ${title}, which held ${held}.` };
      },
    };
  },
};

export function connectionKeys({ service: wanted, search }: Checked<"connection.list">) {
  const matches = searchFor(search);
  return ({ id, details: { service, user, peer, clientId } }: Pick<Client, "id" | "details">): SortKey | undefined =>
    (wanted ?? service) === service && matches(user.name, peer, clientId) ? [id, ""] : undefined;
}

export function closingWarning(title: string, held: string): string {
  return `This ends ${title}. Its transactions roll back, and ${held} that it holds can go to others.`;
}

export function closedByOperator(): WaybillError {
  return new WaybillError("CONNECTION_LOST", "An operator has closed the connection. Connect again.");
}

export function noSuchConnection(id: number): WaybillError {
  return new WaybillError("NOT_FOUND", `There is no connection ${id}. See the ids with \`waybill connection list\`.`);
}

export function idOf({ client, number }: Consumer): string {
  return onShard(`${client.id}.${number}`, client);
}

export function consumerKey(connection: number, number: number, shard = ""): SortKey {
  return [connection, `${number}`.padStart(16) + shard];
}

export function consumerStateOf(consumer: Consumer): ConsumerFacts["state"] {
  const restraint = (["paused", "backup", "isolated", "overdue"] as const).find(
    (name) => consumer.restraints & Restraint[name],
  );
  if (restraint !== undefined) return restraint;
  if (consumer.isHeldBack) return "full";
  if (consumer.isResting) return "resting";
  return consumer.sink.canTake() ? "ready" : "no-credit";
}

function describeConsumer(consumer: Consumer): ConsumerFacts {
  const queue = queueOf(consumer);
  const { id, details } = consumer.client;
  return {
    id: idOf(consumer),
    queue: placeOf(queue.table)!,
    address: queue.address,
    connection: id,
    user: details.user.name,
    peer: details.peer,
    selector: consumer.closed ? undefined : queue.dispatcher.lines.of(consumer).selector?.text,
    browser: consumer.isBrowser,
    state: consumerStateOf(consumer),
    unsettled: consumer.unsettled,
    holdingSince: consumer.oldestHeld()?.since,
  };
}

function queueOf({ host }: Consumer): Queue {
  return host as Queue;
}

function* consumersOf(router: Router, queues: readonly Queue[] | undefined): Generator<Consumer> {
  if (queues === undefined) for (const { consumers } of router.clients.values()) yield* consumers;
  else for (const { dispatcher } of queues) yield* dispatcher.lines.consumers;
}

export function describeClient(client: Pick<Client, "id" | "details" | "since"> & Partial<Pick<Client, "consumers">>) {
  const { id, since, consumers = new Set() } = client;
  const { service, user, peer, clientId } = client.details;
  let unsettled = 0;
  for (const consumer of consumers) unsettled += consumer.unsettled;
  return { id, service, user: user.name, peer, clientId, since, consumers: consumers.size, unsettled };
}

function findClient({ clients }: Router, id: number): Client {
  const client = clients.get(id);
  if (client !== undefined) return client;
  throw noSuchConnection(id);
}
