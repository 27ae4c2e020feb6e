// What a message becomes as it arrives: changed as its destination's settings ask, and summed up in a row.

import { Writer } from "../amqp/writer.ts";
import type { Clock } from "../base/clock.ts";
import { writeEdited } from "../message/edit.ts";
import { Envelope, Property } from "../message/envelope.ts";
import { dueAtOf, groupOf, namedUnitOf, UNIT_OF_ORDER } from "../message/jms-fields.ts";
import { END_OF_TIME, type Row, RowFlag } from "../store/row.ts";
import { deathFlagsOf } from "./death.ts";
import type { Destination } from "./destination.ts";
import type { Policy } from "./policy.ts";

const HIGHEST_PRIORITY = 9;

const edited = new Envelope();
const out = new Writer();

/** The message itself, or a changed copy that is valid until the next call. */
export function withOverrides(
  message: Envelope,
  { overrides, policy }: Destination,
  defaultUnit: string | undefined,
): Envelope {
  const unit = defaultUnit ?? policy.unitOfOrder;
  const needsUnit = unit !== undefined && (namedUnitOf(message) ?? groupOf(message)) === undefined;
  if (!overrides && !needsUnit) return message;
  out.release();
  writeEdited(out, message, {
    durable: policy.overridePersistent,
    priority: policy.overridePriority,
    ttl: policy.overrideTimeToLive,
    applicationProperties: needsUnit ? new Map([[UNIT_OF_ORDER, unit]]) : undefined,
  });
  return edited.read(out.bytes, 0, out.length);
}

/** Fills in all of the row but where its body is. */
export function summarise(message: Envelope, policy: Policy, clock: Clock, row: Row): void {
  row.clear();
  row.flags = (message.verbatim ? RowFlag.verbatim : 0) | (message.hasVendorProperties ? deathFlagsOf(message) : 0);
  row.priority = Math.min(HIGHEST_PRIORITY, message.priority);
  const named = namedUnitOf(message);
  const name = named ?? groupOf(message);
  if (name !== undefined) row.key = { name };
  if (name !== named) row.flags |= RowFlag.group;
  const { overrideDelay, overrideTimeToLive } = policy;
  if (overrideTimeToLive) row.expiresAt = storable(clock.now() + overrideTimeToLive);
  else if (message.ttl > 0 || message.has(Property.absoluteExpiryTime))
    row.expiresAt = storable(message.expiresAt(clock.now()));
  if (overrideDelay) row.dueAt = storable(clock.now() + overrideDelay);
  else if (overrideDelay === undefined && message.mayBeDelayed) row.dueAt = storable(dueAtOf(message, clock.now()));
}

function storable(time: number): number {
  return Math.min(END_OF_TIME, Math.floor(time)) || 0;
}
