// The name that keeps a message on one member with others: that of its unit of order, its group or its whole.

import { WaybillError } from "../../base/errors.ts";
import { LONGEST_NAME } from "../../base/name-pattern.ts";
import type { Envelope } from "../../message/envelope.ts";
import { groupOf, namedUnitOf } from "../../message/jms-fields.ts";
import { groupIdText, readDescriptor } from "../../message/mq/descriptor.ts";

/** In the order in which the shard will look. What the shard will refuse has none. */
export function unitOf(message: Envelope, defaultUnit: string | undefined): string | undefined {
  const unit = namedUnitOf(message) ?? groupOf(message) ?? defaultUnit ?? mqGroupOf(message);
  return unit !== undefined && unit.length <= LONGEST_NAME ? unit : undefined;
}

function mqGroupOf(message: Envelope): string | undefined {
  try {
    const id = readDescriptor(message)?.groupId;
    return id && groupIdText(id);
  } catch (error) {
    if (error instanceof WaybillError) return undefined;
    throw error;
  }
}
