// What a running Open MQ holds for applications, and what of it is to be kept.

import { isPattern } from "../../../base/name-pattern.ts";
import { type Attributes, attributesOf, Bit } from "../../../management/imqcmd/attributes.ts";
import type { Fields } from "../../../protocols/openmq/admin/graph-reader.ts";
import { DestinationTrait } from "../../../protocols/openmq/admin/messages.ts";
import { fromOpenMqName, type Named } from "../../../protocols/openmq/conversion/names.ts";
import { DestinationType } from "../../../protocols/openmq/wire/constants.ts";
import { DEAD_MESSAGE_QUEUE } from "../../../router/death.ts";
import type { SourceAdmin } from "./source-admin.ts";

const NOT_FOR_APPLICATIONS = DestinationType.temporary | DestinationTrait.internal | DestinationTrait.admin;
const DEFAULT_LIMITS: Readonly<Record<string, number>> = { maxProducers: 100, consumerFlowLimit: 1000 };

export interface Found {
  readonly title: string;
  /** Its DestinationInfo. */
  readonly info: Fields;
  /** As Open MQ spells it, and as Waybill does. */
  readonly there: Named;
  readonly here: Named;
}

export interface Durable {
  readonly title: string;
  /** Its DurableInfo. */
  readonly info: Fields;
  /** As Open MQ spells it. */
  readonly topic: string;
}

export interface Survey {
  readonly destinations: readonly Found[];
  readonly durables: readonly Durable[];
  /** How many messages wait in each place, by its title. */
  readonly waiting: ReadonlyMap<string, number>;
}

/** A destination that was made on first use and is idle is left out, as Open MQ would soon reap it. */
export async function survey(admin: SourceAdmin): Promise<Survey> {
  const all = (await admin.destinations()).flatMap(found);
  const durables = (await admin.durables()).map((info) => {
    const topic = String(Object(info.consumer).destination);
    return {
      info,
      topic,
      title: `subscription ${info.name}${info.clientID ? ` of ${info.clientID}` : ""} on ${topic}`,
    };
  });
  const subscribed = new Set(durables.map(({ topic }) => `topic ${fromOpenMqName(topic)}`));
  const destinations = all.filter(
    (one) => !one.info.autocreated || Number(one.info.nMessages) > 0 || subscribed.has(one.title) || isDead(one),
  );
  const waiting = new Map(durables.map(({ title, info }) => [title, Number(info.nMessages)]));
  for (const one of destinations) {
    if (one.here.kind === "queue") waiting.set(one.title, Number(one.info.nMessages));
    else if (one.info.nInDelayMessages) waiting.set(delayedTitleOf(one), Number(one.info.nInDelayMessages));
  }
  return { destinations, durables, waiting };
}

export function isDead({ there }: Found): boolean {
  return there.name === DEAD_MESSAGE_QUEUE;
}

export function delayedTitleOf({ title }: Found): string {
  return `${title}, not due yet`;
}

/** Open MQ's default limits refuse ordinary use, and one that was made on first use has no others. */
export function attributesFor({ info, here }: Found): Attributes {
  const { settings, unlimited } = attributesOf(info, here.kind, info.autocreated ? Bit.useDmq : -1);
  const isChosen = ([key, value]: [string, unknown]) => DEFAULT_LIMITS[key] !== value;
  return { settings: Object.fromEntries(Object.entries(settings).filter(isChosen)), unlimited };
}

function found(info: Fields): Found[] {
  const kind = Number(info.type) & DestinationType.topic ? "topic" : "queue";
  const name = String(info.name);
  const isOwn = (Number(info.fulltype) & NOT_FOR_APPLICATIONS) !== 0 || /^(__JMQ|mq\.)/.test(name);
  if (isPattern(name) || (isOwn && name !== DEAD_MESSAGE_QUEUE)) return [];
  const here = { kind, name: fromOpenMqName(name) } as const;
  return [{ title: `${kind} ${here.name}`, info, there: { kind, name }, here }];
}
