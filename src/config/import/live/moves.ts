// How the messages of each kind of place get from Open MQ to Waybill. Each move resolves to how many Waybill then has.

import { WaybillError } from "../../../base/errors.ts";
import { CONFIRMED } from "../../../management/imqcmd/verb.ts";
import type { Fields } from "../../../protocols/openmq/admin/graph-reader.ts";
import { Paused } from "../../../protocols/openmq/admin/messages.ts";
import { fromOpenMqName } from "../../../protocols/openmq/conversion/names.ts";
import type { Mover, Tally } from "./mover.ts";
import { about, type SourceAdmin } from "./source-admin.ts";
import type { Durable, Found } from "./survey.ts";
import { OWN_PREFIX, type Target } from "./target.ts";

export interface Ends {
  readonly admin: SourceAdmin;
  readonly mover: Mover;
  readonly target: Target;
}

export async function moveQueue({ admin, mover, target }: Ends, { there, here }: Found, tally: Tally): Promise<number> {
  const address = `/queue/${here.name}`;
  const place = { key: address, address, isSubscription: false };
  const info = await admin.destination(there);
  const waiting = async () => {
    const {
      nMessages = 0,
      nInDelayMessages = 0,
      nTxnMessages = 0,
      nUnackMessages = 0,
    } = await admin.destination(there);
    return Number(nMessages) - Number(nInDelayMessages) - Number(nTxnMessages) - Number(nUnackMessages);
  };
  if (info.nMessages) {
    checkAtRest(info, Number(info.nConsumers) > 0);
    await mover.drain(place, { consumer: about(there), meanBytes: meanBytesOf(info), waiting }, tally);
    if (hasDelayed(await admin.destination(there))) await mover.takeDelayed(place, there, meanBytesOf(info), tally);
  }
  return (await target.manage("queue.show", { name: address })).messages;
}

/** Open MQ gives these to subscriptions only once they are due, so they are published again. */
export async function moveDelayed({ admin, mover }: Ends, { there, here }: Found, tally: Tally): Promise<number> {
  const address = `/topic/${here.name}`;
  const info = await admin.destination(there);
  const place = { key: address, address, isSubscription: false };
  if (hasDelayed(info)) await mover.takeDelayed(place, there, meanBytesOf(info), tally);
  return tally.moved + tally.earlier;
}

/** Its messages pass through a queue, from which an operator's move can reach the one subscription. */
export async function moveSubscription(ends: Ends, { info, topic }: Durable, tally: Tally): Promise<number> {
  const { admin, mover, target } = ends;
  // Opened with other terms than it was made with, Open MQ would replace it and drop its messages.
  const noLocal = await admin.isNoLocal(info);
  if (noLocal === undefined) {
    throw new WaybillError("NOT_SUPPORTED", "Open MQ does not say whether it is no-local. Let its client drain it.");
  }
  const textOf = (value: unknown) => (typeof value === "string" ? value : undefined);
  const [name, clientId] = [String(info.name), textOf(info.clientID) || undefined];
  const selector = textOf(Object(info.consumer).selector);
  const shared = info.isJMSShared === true;
  const JMQShare = info.isShared === true && !shared;
  const here = fromOpenMqName(topic);
  const id = await target.subscribe({ topic: here, name, clientId, selector, shared, noLocal: noLocal && !!clientId });

  const there = { kind: "topic", name: topic } as const;
  const terms = { JMQDurableName: name, JMQSelector: selector, JMQNoLocal: noLocal, JMQJMSShare: shared, JMQShare };
  const now = async () => (await admin.durables(topic)).find(({ uidString }) => uidString === info.uidString) ?? {};
  const waiting = async () => Number((await now()).nMessages ?? 0);
  const [state, topicInfo] = [await now(), await admin.destination(there)];
  if (state.nMessages) checkAtRest(topicInfo, state.isActive === true);
  const stage = await target.prepareOwn(OWN_PREFIX + id);
  const identity = clientId ? { JMQClientID: clientId, JMQShare } : undefined;
  const tap = { identity, consumer: { ...about(there), ...terms }, meanBytes: meanBytesOf(topicInfo), waiting };
  await mover.drain({ key: id, address: stage, isSubscription: true }, tap, tally);

  const { messages, bytes } = await target.manage("queue.show", { name: stage });
  await target.checkRoom(`/topic/${here}`, messages, bytes, id);
  const move = { queue: stage, to: `/subscription/${id}`, all: true, ...CONFIRMED };
  const { left, done } = await target.manage("message.move", move);
  if (left > 0) throw new WaybillError("REFUSED", done);
  await target.manage("queue.delete", { name: stage, ...CONFIRMED });
  return (await target.manage("subscription.show", { id })).messages;
}

function meanBytesOf({ nMessageBytes, nMessages }: Fields): number {
  return Number(nMessageBytes) / Number(nMessages) || 0;
}

/** Not while it has uncommitted messages, one of which could pass for a delayed one. */
function hasDelayed({ nInDelayMessages, nTxnMessages }: Fields): boolean {
  return Number(nInDelayMessages) > 0 && !nTxnMessages;
}

function checkAtRest({ destState }: Fields, hasConsumers: boolean): void {
  if (hasConsumers) throw new WaybillError("IN_USE", "Its consumers in Open MQ would break its order. Stop them.");
  if (Number(destState) & Paused.consumption) {
    throw new WaybillError("PAUSED", "Its consumers are paused in Open MQ. Pause only its producers: -pst PRODUCERS.");
  }
}
