// Finds the destination, subscription or message that an operator names, and names them in return.

import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { definitionOf, subscriptionIdOf } from "../router/definitions.ts";
import type { Destination } from "../router/destination.ts";
import type { Queue } from "../router/queue.ts";
import type { Router } from "../router/router.ts";
import type { Address, DestinationKind } from "../router/shard.ts";
import type { Subscription } from "../router/subscriptions.ts";
import { parseAddress } from "../session/address.ts";
import type { Table } from "../store/table.ts";

export const SUBSCRIPTION = "/subscription/";
const MARK_LENGTH = 4;

/** What tells a queue's refs from those of an earlier run, or of an earlier queue with its name. */
const marks = new WeakMap<Table, string>();

export function addressFrom(text: string, kind: DestinationKind | undefined, allowPattern: boolean): Address {
  const address = parseAddress(text, kind, allowPattern);
  if (address instanceof WaybillError) throw address;
  if (kind === undefined || address.kind === kind) return address;
  throw new WaybillError("USAGE", `${quote(text)} is not a ${kind}. Use \`${address.kind}\` in place of \`${kind}\`.`);
}

export function findDestination({ catalogue }: Router, text: string, kind?: DestinationKind): Destination {
  const address = addressFrom(text, kind, true);
  const found = catalogue.find(address) ?? catalogue.findPattern(address.name);
  if (found !== undefined) return found;
  throw noSuchDestination(address);
}

export function noSuchDestination({ kind, name }: Address): WaybillError {
  const remedy = `See the names with \`waybill ${kind ?? "queue"} list\`, or make it with \`waybill ${kind ?? "queue"} create\`.`;
  return new WaybillError("NOT_FOUND", `There is no ${kind ?? "queue or topic"} ${quote(name)}. ${remedy}`);
}

/** A subscription's key is JSON: for a named one an object, and for one that is only shared an array. */
export function namesOf({ definition: { key } }: Subscription): { name?: string; clientId?: string } {
  const { name, clientId } = key === "" ? ({} as Record<string, undefined>) : JSON.parse(key);
  return { name, clientId };
}

export function findSubscription({ subscriptions: { byId } }: Router, text: string): Subscription {
  const id = text.startsWith(SUBSCRIPTION) ? text.slice(SUBSCRIPTION.length) : text;
  const written = JSON.stringify(id);
  const isNamed = (one: Subscription) => one.definition.key.includes(written) && namesOf(one).name === id;
  const found = byId.has(id) ? [byId.get(id)!] : [...byId.values()].filter(isNamed);
  if (found.length === 1) return found[0]!;
  const problem = found.length === 0 ? "There is no subscription" : "Several subscriptions are called";
  const code = found.length === 0 ? "NOT_FOUND" : "USAGE";
  throw new WaybillError(code, `${problem} ${quote(id)}. See the ids with \`waybill subscription list\`.`);
}

/** For a topic, those of its subscriptions. */
export function findQueues(router: Router, text: string): { destination: Destination; queues: Queue[] } {
  if (!text.startsWith(SUBSCRIPTION)) {
    const destination = findDestination(router, text);
    return { destination, queues: Array.from(destination.feeds, ({ queue }) => queue) };
  }
  const { queue } = findSubscription(router, text);
  return { destination: findDestination(router, queue.address), queues: [queue] };
}

export function findQueue(router: Router, text: string): Queue {
  const { destination, queues } = findQueues(router, text);
  if (destination.kind === "queue" || text.startsWith(SUBSCRIPTION)) return queues[0]!;
  const remedy = `Name one as ${SUBSCRIPTION}ID; \`waybill subscription list\` has the ids.`;
  throw new WaybillError(
    "USAGE",
    `The topic ${quote(destination.name)} keeps its messages in subscriptions. ${remedy}`,
  );
}

/** What `findQueue` takes. Undefined for a table that is no queue. */
export function placeOf(table: Table): string | undefined {
  const definition = definitionOf(table);
  if (definition.type === "subscription") return SUBSCRIPTION + subscriptionIdOf(definition);
  return definition.type === "queue" ? nameOf({ kind: "queue", name: definition.name }) : undefined;
}

/** What `findDestination` takes. A name that looks like an address needs its prefix. */
export function nameOf({ kind, name }: Pick<Destination, "kind" | "name">): string {
  return name.startsWith("/") ? `/${kind}/${name}` : name;
}

/** For a sentence. */
export function titleOf({ table, address }: Queue): string {
  const place = placeOf(table)!;
  return place.startsWith(SUBSCRIPTION) ? `${place} of ${quote(address)}` : quote(place);
}

/** In a cluster, an id that a shard has given names that shard too. */
export function onShard(id: string, { shard }: { readonly shard: string | undefined }): string {
  return shard === undefined ? id : `${id}@${shard}`;
}

export function refOf(router: Router, { table }: Queue, sequence: number): string {
  if (!marks.has(table)) marks.set(table, router.uniqueName().slice(0, MARK_LENGTH));
  return onShard(`${marks.get(table)}-${sequence}`, router);
}

export function sequenceOf(queue: Queue, ref: string): number {
  const [, mark, sequence] = /^([\da-f]+)-(\d{1,15})(?:@.+)?$/.exec(ref.trim().toLowerCase()) ?? [];
  if (mark !== undefined && mark === marks.get(queue.table)) return Number(sequence);
  const problem = `${quote(ref)} is no ref of a message in ${titleOf(queue)}, or is from before a restart.`;
  throw new WaybillError("NOT_FOUND", `${problem} List the messages again.`);
}
