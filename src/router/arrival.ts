// What a message becomes as it arrives: changed as its destination's settings ask, and summed up in a row.

import { TOPIC } from "../amqp/extensions.ts";
import type { Value } from "../amqp/values.ts";
import { Writer } from "../amqp/writer.ts";
import type { Clock } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { LONGEST_NAME } from "../base/name-pattern.ts";
import { dataBytesOf } from "../message/body-data.ts";
import { writeEdited } from "../message/edit.ts";
import { Envelope, Property } from "../message/envelope.ts";
import { dueAtOf, groupOf, namedUnitOf, topicOf, UNIT_OF_ORDER } from "../message/jms-fields.ts";
import { ANY_REPORT, MessageFlag, MqProperty, Reason, ReportLevels, ReportOption } from "../message/mq/constants.ts";
import { integerValue, invalidMessage, type MqDescriptor } from "../message/mq/descriptor.ts";
import { END_OF_TIME, type Row, RowFlag } from "../store/row.ts";
import { deathFlagsOf } from "./death.ts";
import type { Destination } from "./destination.ts";
import { type Facts, JsonNote, type Wish } from "./facts.ts";
import { chainOf, Measure, type Measured } from "./groups/measure.ts";
import { flaggedPlace, PLACING_FLAGS, plainPlace } from "./groups/placing.ts";
import type { Policy } from "./policy.ts";
import type { Address, Routing } from "./shard.ts";

const HIGHEST_PRIORITY = 9;

const latestNotes = new WeakMap<Address, JsonNote<Facts>>();
const edited = new Envelope();
const out = new Writer();

/** The message itself, or a changed copy that is valid until the next call. */
export function withOverrides(
  message: Envelope,
  { overrides, policy, wildcards, address }: Destination,
  defaultUnit: string | undefined,
  descriptor: MqDescriptor | undefined,
): Envelope {
  const unit = defaultUnit ?? policy.unitOfOrder;
  let applicationProperties = descriptor && correctionsOf(message, descriptor);
  if (unit !== undefined && (namedUnitOf(message) ?? groupOf(message)) === undefined) {
    applicationProperties = new Map(applicationProperties).set(UNIT_OF_ORDER, unit);
  }
  const annotations = wildcards > 0 && topicOf(message) !== address ? new Map([[TOPIC, address]]) : undefined;
  if (!overrides && (applicationProperties ?? annotations) === undefined) return message;
  const { overridePersistent: durable, overridePriority: priority, overrideTimeToLive: ttl } = policy;
  out.release();
  writeEdited(out, message, { durable, priority, ttl, applicationProperties, annotations });
  return edited.read(out.bytes, 0, out.length);
}

/** The flags that others imply, and a segment's true length, where the sender has stated otherwise. */
function correctionsOf(message: Envelope, descriptor: MqDescriptor): Map<string, Value> | undefined {
  const statesLength = descriptor.has(MessageFlag.segment) && !descriptor.isReport && descriptor.originalLength >= 0;
  const length = statesLength
    ? dataBytesOf(message) - chainOf(message, descriptor).headerBytes
    : descriptor.originalLength;
  if (descriptor.flagsAreStated && length === descriptor.originalLength) return undefined;
  const corrections = new Map<string, Value>().set(MqProperty.flags, integerValue(descriptor.flags));
  return statesLength ? corrections.set(MqProperty.originalLength, integerValue(length)) : corrections;
}

/** Fills in all of the row but its note and where its body is. Throws if a name is too long. */
export function summarise(message: Envelope, policy: Policy, clock: Clock, row: Row): void {
  row.clear();
  row.flags = (message.verbatim ? RowFlag.verbatim : 0) | (message.hasVendorProperties ? deathFlagsOf(message) : 0);
  row.priority = Math.min(HIGHEST_PRIORITY, message.priority);
  const named = namedUnitOf(message);
  const group = groupOf(message);
  const name = named ?? group;
  if (name !== undefined) {
    if (Math.max(name.length, group?.length ?? 0) > LONGEST_NAME) throw nameTooLong();
    row.key = { name };
  }
  if (name !== named) row.flags |= RowFlag.group;
  const { overrideDelay, overrideTimeToLive } = policy;
  if (overrideTimeToLive) row.expiresAt = storable(clock.now() + overrideTimeToLive);
  else if (message.ttl > 0 || message.has(Property.absoluteExpiryTime))
    row.expiresAt = ownTime(message.expiresAt(sendersNow(clock)), clock);
  if (overrideDelay) row.dueAt = storable(clock.now() + overrideDelay);
  else if (overrideDelay === undefined && message.mayBeDelayed)
    row.dueAt = ownTime(dueAtOf(message, sendersNow(clock)), clock);
}

/** Adds its facts to the row that `summarise` has filled. Throws if the message asks for what makes no sense. */
export function noteFacts(
  message: Envelope,
  descriptor: MqDescriptor | undefined,
  measured: Measured | undefined,
  routing: Routing | undefined,
  clock: Clock,
  row: Row,
): void {
  const isFlagged = descriptor?.has(PLACING_FLAGS);
  const place = isFlagged
    ? flaggedPlace(message, descriptor!, measured ?? new Measure(message, descriptor!), Math.floor(clock.now()))
    : plainPlace(message, descriptor);
  if (place !== undefined && row.key === undefined) {
    row.key = { name: place.groupId };
    row.flags |= RowFlag.group;
  }
  const wish = descriptor && wishOf(descriptor, routing?.replyTo, row);
  // A broken header is refused now, since a report must copy it.
  if (wish !== undefined && measured === undefined) chainOf(message, descriptor!);
  if (place !== undefined || measured !== undefined)
    row.note = new JsonNote({ wish, place, dataBytes: measured?.dataBytes });
  else if (wish !== undefined) row.note = noteOfWish(wish);
}

function wishOf(descriptor: MqDescriptor, replyTo: Routing["replyTo"], row: Row): Wish | undefined {
  const { report, format } = descriptor;
  if (report & ReportOption.discard) row.flags = (row.flags | RowFlag.dropIfDead) & ~RowFlag.keepIfDead;
  if ((report & ANY_REPORT) === 0) return undefined;
  if (replyTo instanceof WaybillError) throw replyTo;
  if (replyTo === undefined) {
    throw invalidMessage(
      "The message asks for reports, but does not say where to. Set its reply-to.",
      Reason.missingReplyTo,
    );
  }
  // Being in transit, or being dead-lettered, is no arrival.
  const options = format === "MQXMIT" || format === "MQDEAD" ? report & ~ReportLevels.arrival[2] : report;
  return { options, replyTo, isBare: descriptor.hasOnlyOptions };
}

/** A sender nearly always asks the same of each message, and then they share a note. */
function noteOfWish(wish: Wish): JsonNote<Facts> {
  const latest = latestNotes.get(wish.replyTo);
  const earlier = latest?.value.wish;
  if (earlier?.options === wish.options && earlier.isBare === wish.isBare) return latest!;
  const note = new JsonNote({ wish });
  latestNotes.set(wish.replyTo, note);
  return note;
}

function nameTooLong(): WaybillError {
  const message = `The name of a unit of order or group may have ${LONGEST_NAME} characters. Shorten it.`;
  return new WaybillError("LIMIT_EXCEEDED", message);
}

function sendersNow(clock: Clock): number {
  return clock.now() - (clock.aheadMs ?? 0);
}

function ownTime(sendersTime: number, clock: Clock): number {
  return sendersTime === 0 ? 0 : storable(sendersTime + (clock.aheadMs ?? 0));
}

function storable(time: number): number {
  return Math.min(END_OF_TIME, Math.floor(time)) || 0;
}
