// The names that keep a message on one member with others: that of its unit of order, its group or its whole, and
// its duplicate id.

import { WaybillError } from "../../base/errors.ts";
import { LONGEST_NAME } from "../../base/name-pattern.ts";
import type { Envelope } from "../../message/envelope.ts";
import { duplicateIdOf, groupOf, namedUnitOf } from "../../message/jms-fields.ts";
import { groupIdText, type MqDescriptor, readDescriptor } from "../../message/mq/descriptor.ts";

/** In the order in which the shard will look. What the shard will refuse has none. */
export function unitOf(message: Envelope, defaultUnit: string | undefined): string | undefined {
  const unit = namedUnitOf(message) ?? groupOf(message) ?? defaultUnit ?? mqGroupOf(message);
  return unit !== undefined && unit.length <= LONGEST_NAME ? unit : undefined;
}

/** As the shard will read it. */
export function idOf(message: Envelope, orMessageId: boolean): string | undefined {
  const id = duplicateIdOf(message, orMessageId);
  const offset = id === undefined ? undefined : descriptorOf(message)?.offset;
  return offset ? duplicateIdOf(message, orMessageId, offset) : id;
}

function mqGroupOf(message: Envelope): string | undefined {
  const id = descriptorOf(message)?.groupId;
  return id && groupIdText(id);
}

function descriptorOf(message: Envelope): MqDescriptor | undefined {
  try {
    return readDescriptor(message);
  } catch (error) {
    if (error instanceof WaybillError) return undefined;
    throw error;
  }
}
