// `imqcmd ... dst`

import { WaybillError } from "../../base/errors.ts";
import { isPattern } from "../../base/name-pattern.ts";
import { quote } from "../../base/text.ts";
import { type Fields, readGraph } from "../../protocols/openmq/admin/graph-reader.ts";
import { Instance } from "../../protocols/openmq/admin/graph-writer.ts";
import {
  type AdminRequest,
  DESTINATION_INFO,
  DestinationTrait,
  Paused,
} from "../../protocols/openmq/admin/messages.ts";
import { fromOpenMqName, type Named, toOpenMqName } from "../../protocols/openmq/conversion/names.ts";
import { DestinationType } from "../../protocols/openmq/wire/constants.ts";
import { allItems } from "../table/all-items.ts";
import type { Manage, OutputOf } from "../table/index.ts";
import { attributesOf, fieldsOf, limitsToLift, refuseXmlValidation, type Values } from "./attributes.ts";
import { transactionsOf } from "./transactions.ts";
import { acting, CONFIRMED, required, unlessGone, type Verbs } from "./verb.ts";

type Listed = OutputOf<"queue.list">["items"][number] & Named;

const PAUSES = ["production", "consumption"] as const;

export const destinationVerbs: Verbs = {
  async getDestinations(request, manage) {
    const uncommitted = await uncommittedByQueue(manage);
    const infoOf = async (destination: Listed, attributes: Values = {}) =>
      new Instance(DESTINATION_INFO, {
        ...figuresOf(destination),
        ...(await countsOf(manage, destination, uncommitted)),
        ...attributes,
      });
    if (request.properties.has("JMQDestination")) {
      const { kind, name } = namedIn(request);
      const shown = await manage(`${kind}.show`, { name });
      return [await infoOf({ ...shown, kind }, fieldsOf(shown))];
    }
    const infos: Instance[] = [];
    for (const destination of await everyDestination(manage, true)) infos.push(await infoOf(destination));
    return infos;
  },

  createDestination: acting(async (request, manage) => {
    const { info, kind, name } = infoIn(request);
    const { settings, unlimited } = attributesOf(info, kind);
    if (await unlessGone(manage(`${kind}.show`, { name }))) {
      throw new WaybillError("IN_USE", `The ${kind} ${quote(name)} already exists. Change it with \`update dst\`.`);
    }
    // In Open MQ a destination keeps its expired messages unless it is told not to.
    await manage(`${kind}.create`, { name, settings: { keepExpired: true, ...settings } });
    await lift(manage, { kind, name }, unlimited);
  }),

  updateDestination: acting(async (request, manage) => {
    const { info, kind, name } = infoIn(request);
    const { settings, unlimited } = attributesOf(info, kind);
    const unset = Object.keys(unlimited);
    await manage(`${kind}.update`, { name, settings, unset });
    await lift(manage, { kind, name }, unlimited);
  }),

  destroyDestination: acting((request, manage) => {
    const { kind, name } = namedIn(request);
    return manage(`${kind}.delete`, { name, ...CONFIRMED });
  }),

  purgeDestination: acting((request, manage) => {
    const { kind, name } = namedIn(request);
    return manage(`${kind}.purge`, { name, ...CONFIRMED });
  }),

  compactDestination: acting((_, manage) => manage("broker.compact", {})),
};

/** Sets just what is paused, of one destination or of all ordinary ones. `state` has the bits of `Paused`. */
export async function setPaused(request: AdminRequest, manage: Manage, state: number): Promise<void> {
  const targets = request.properties.has("JMQDestination")
    ? [namedIn(request)]
    : (await everyDestination(manage, false)).filter(({ origin }) => origin !== "system");
  const [paused, running] = [true, false].map((is) => PAUSES.filter((what) => Boolean(state & Paused[what]) === is));
  for (const { kind, name } of targets) {
    if (paused!.length > 0) await manage(`${kind}.pause`, { name, what: paused });
    if (running!.length > 0) await manage(`${kind}.resume`, { name, what: state === 0 ? undefined : running });
  }
}

async function lift(manage: Manage, { kind, name }: Named, unlimited: Values): Promise<void> {
  const settings = limitsToLift(await manage(`${kind}.show`, { name }), unlimited);
  if (Object.keys(settings).length > 0) await manage(`${kind}.update`, { name, settings });
}

export function namedIn({ properties }: AdminRequest): Named {
  return named(properties.text("JMQDestination"), properties.number("JMQDestType") ?? 0);
}

function named(name: string | undefined, type: number): Named {
  return {
    kind: type & DestinationType.topic ? "topic" : "queue",
    name: fromOpenMqName(required(name, "destination")),
  };
}

function infoIn({ body }: AdminRequest): Named & { readonly info: Fields } {
  const info = Object(readGraph(body)) as Fields;
  refuseXmlValidation(info);
  return { info, ...named(typeof info.name === "string" ? info.name : undefined, Number(info.type)) };
}

async function everyDestination(manage: Manage, temporary: boolean): Promise<Listed[]> {
  const lists = (["queue", "topic"] as const).map(async (kind) => {
    const items = await allItems((page) => manage(`${kind}.list`, { ...page, temporary }));
    return items.filter(({ name }) => !isPattern(name)).map((item) => ({ ...item, kind }));
  });
  return (await Promise.all(lists)).flat();
}

function figuresOf(destination: Listed): Values {
  const { kind, origin, paused } = destination;
  const type = DestinationType[kind] | (origin === "temporary" ? DestinationType.temporary : 0);
  const isStopped = (what: (typeof PAUSES)[number]) =>
    paused.includes(what) || (what === "production" && paused.includes("insertion"));
  return {
    name: toOpenMqName(destination),
    type,
    // `imqcmd list` leaves out what is internal, as the metrics topics are.
    fulltype: type | (origin === "system" && kind === "topic" ? DestinationTrait.internal : 0),
    autocreated: origin !== "declared" && origin !== "managed",
    destState: PAUSES.reduce((state, what) => state | (isStopped(what) ? Paused[what] : 0), 0),
    nMessages: destination.messages,
    nMessageBytes: destination.bytes,
    nUnackMessages: destination.unsettled,
    nProducers: destination.producers,
    nConsumers: kind === "queue" ? destination.consumers : destination.activeConsumers,
    naConsumers: destination.activeConsumers,
    nfConsumers: destination.backupConsumers,
  };
}

/** The counts that no list of destinations has. */
async function countsOf(
  manage: Manage,
  destination: Listed,
  uncommitted: ReadonlyMap<string, number>,
): Promise<Values> {
  const { kind, name, messages } = destination;
  const counts = { nTxnMessages: 0, nInDelayMessages: 0 };
  if (messages === 0) return counts;
  const subscriptions = () => allItems((page) => manage("subscription.list", { ...page, topic: name }));
  const own = kind === "queue" ? [] : (await subscriptions()).filter(({ topic }) => topic === name);
  for (const queue of kind === "queue" ? [name] : own.map(({ id }) => `/subscription/${id}`)) {
    counts.nTxnMessages += uncommitted.get(queue) ?? 0;
    const place = kind === "queue" ? `/queue/${name}` : queue;
    counts.nInDelayMessages += (await allItems((page) => manage("scheduled.list", { ...page, queue: place }))).length;
  }
  return counts;
}

async function uncommittedByQueue(manage: Manage): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  for (const { work } of await transactionsOf(manage)) {
    for (const { queue, sent } of work) counts.set(queue, (counts.get(queue) ?? 0) + sent);
  }
  return counts;
}
