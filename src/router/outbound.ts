// What is special about an outbox, which is a queue whose messages are only on their way to another broker.
// They neither arrive nor are delivered here, so they raise no such reports, and any delay is the far side's to keep.

import { HOPS } from "../amqp/extensions.ts";
import { numberOf } from "../amqp/values.ts";
import { notAllowed, WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Envelope } from "../message/envelope.ts";
import { Reason } from "../message/mq/constants.ts";
import { END_OF_TIME, type Row } from "../store/row.ts";
import { type Facts, factsOf, type Journey, JsonNote } from "./facts.ts";
import type { Address, DestinationKind, WhenFarFull } from "./shard.ts";

/** Kept free in an outbox, for the segments that take the place of a message at its head. */
export const FOREMOST_PRIORITY = 9;

const HOPS_KEY = Buffer.from(HOPS);

export interface Outbound {
  /** What its senders may take it for, besides a queue. */
  readonly kind?: DestinationKind | undefined;
  readonly whenExpired?: "discard" | "log" | "redirect" | "always-forward" | undefined;
  /** For what `redirect` moves, in place of the dead message queue. */
  readonly errorQueue?: string | undefined;
  /** How long a message that has no expiry of its own may wait. */
  readonly timeToLive?: number | undefined;
}

export interface Outboxes {
  /** Whether there is any. */
  readonly isInUse: boolean;
  /** Set if this queue is an outbox. */
  outboundOf(name: string): Outbound | undefined;
  /** The name of the outbox that takes the messages for this address, if it is not the queue by that very name. */
  detourOf(address: Address): string | undefined;
}

/** Adapts the row of a message that is about to enter an outbox. */
export function markOutbound(row: Row, { timeToLive }: Outbound, journey: Journey, now: number): void {
  row.priority = Math.min(row.priority, FOREMOST_PRIORITY - 1);
  row.dueAt = 0;
  if (row.expiresAt === 0 && timeToLive) row.expiresAt = Math.min(END_OF_TIME, Math.floor(now + timeToLive));
  if (journey.to ?? journey.replyTo ?? journey.hops) row.note = noteWith(factsOf(row), journey);
}

let latest: { readonly facts: Facts; readonly journey: Journey; readonly note: JsonNote<Facts> } | undefined;

/** A run of messages with the same addresses shares one note. */
function noteWith(facts: Facts, journey: Journey): JsonNote<Facts> {
  const { to, replyTo, hops } = latest?.journey ?? {};
  if (latest?.facts !== facts || to !== journey.to || replyTo !== journey.replyTo || hops !== journey.hops) {
    latest = { facts, journey, note: new JsonNote({ ...facts, journey }) };
  }
  return latest.note;
}

/** How often a message that has come over a forwarding link has been forwarded, with this time. */
export function hopsOf(message: Envelope): number {
  return 1 + Math.max(0, Math.floor(numberOf(message.deliveryAnnotation(HOPS_KEY)) ?? 0) || 0);
}

/** Whether a forwarded message that is refused so is sent again, in which case no later one may overtake it. */
export function isWorthWaiting(refusal: WaybillError, whenFarFull: WhenFarFull): boolean {
  if (isLackOfRoom(refusal)) return whenFarFull === "wait";
  return refusal.reason !== Reason.tooBigForQueue && !FINAL.includes(refusal.code);
}

export function isLackOfRoom({ reason }: WaybillError): boolean {
  return reason === Reason.queueFull || reason === Reason.putsInhibited;
}

const FINAL: readonly WaybillError["code"][] = [
  "ADDRESS_INVALID",
  "MESSAGE_INVALID",
  "MESSAGE_TOO_LARGE",
  "NOT_ALLOWED",
  "NOT_FOUND",
  "NOT_SUPPORTED",
];

export function consumedElsewhere(name: string): WaybillError {
  return notAllowed(`${quote(name)} stands for a destination on another broker. Consume from it there.`);
}

export function refusalOfForwarded(address: string): WaybillError {
  const message = `${quote(address)} takes no forwarded messages. Switch on its acceptForwarded.`;
  return new WaybillError("PAUSED", message, { reason: Reason.putsInhibited });
}
