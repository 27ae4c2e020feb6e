// Where an arriving message stands in its group and in its logical message, if its fields make sense.

import { type Envelope, Property } from "../../message/envelope.ts";
import { groupOf, namedUnitOf } from "../../message/jms-fields.ts";
import { MessageFlag, MqProperty, Reason } from "../../message/mq/constants.ts";
import {
  groupIdBytes,
  groupIdText,
  groupSequenceOf,
  invalidMessage,
  isInGroup,
  type MqDescriptor,
} from "../../message/mq/descriptor.ts";
import type { Place, Segment } from "../facts.ts";
import type { Measured } from "./measure.ts";

export const PLACING_FLAGS = MessageFlag.segment | MessageFlag.inGroup;

/** The first of a plain group needs no place of its own, since its unit's name says it all. */
export function plainPlace(message: Envelope, descriptor: MqDescriptor | undefined): Place | undefined {
  if (!message.has(Property.groupId)) return undefined;
  const number = descriptor?.sequenceNumber ?? groupSequenceOf(message);
  const inGroup = descriptor === undefined || isInGroup(message, descriptor);
  if (inGroup && number <= 1 && namedUnitOf(message) === undefined) return undefined;
  const groupId = groupOf(message);
  return groupId === undefined ? undefined : { groupId, number: number || 1, inGroup };
}

/** For a message with any of PLACING_FLAGS. Throws MESSAGE_INVALID if its fields contradict each other. */
export function flaggedPlace(
  message: Envelope,
  descriptor: MqDescriptor,
  measured: Measured,
  now: number,
): Place | undefined {
  const inGroup = isInGroup(message, descriptor);
  const endsGroup = descriptor.has(MessageFlag.lastInGroup);
  const number = descriptor.sequenceNumber || 1;
  const segment = descriptor.has(MessageFlag.segment) ? segmentOf(message, descriptor, measured) : undefined;
  const plainId = groupOf(message);
  const ownId = descriptor.groupId;
  // A group-id that differs from the descriptor's own is a unit of order around the message.
  const isInUnit = ownId !== undefined && plainId !== undefined && !groupIdBytes(plainId).equals(ownId);
  const groupId = ownId !== undefined && (isInUnit || plainId === undefined) ? groupIdText(ownId) : plainId;
  if (groupId === undefined) {
    const isOnlySegment = segment === undefined || (segment.offset === 0 && segment.isLast);
    if (isOnlySegment && (!inGroup || (endsGroup && number === 1))) return undefined;
    const remedy = `Give all its parts the same group-id or ${MqProperty.groupId}.`;
    throw invalidMessage(
      `The message is part of a larger one or of a group, but does not say which. ${remedy}`,
      Reason.groupId,
    );
  }
  const feedback = descriptor.isReport ? descriptor.feedback : undefined;
  const isLoose = (descriptor.isReport || (!inGroup && !isInUnit)) && namedUnitOf(message) === undefined;
  return { groupId, number, inGroup, endsGroup, segment, feedback, arrivedAt: now, isLoose };
}

function segmentOf(message: Envelope, descriptor: MqDescriptor, measured: Measured): Segment {
  const { chain, dataBytes, checksum, kind, origin = senderOf(message) } = measured;
  const { offset, isReport, originalLength } = descriptor;
  const { headerBytes, characterSet, encoding } = chain;
  const isLast = descriptor.has(MessageFlag.lastSegment);
  const carriedBytes = dataBytes - headerBytes;
  const length = isReport ? originalLength : carriedBytes;
  if (isReport && length < Math.max(carriedBytes, isLast ? 0 : 1)) {
    const remedy = `Set ${MqProperty.originalLength} to the length of that segment.`;
    throw invalidMessage(`The report on a segment covers too little. ${remedy}`, Reason.originalLength);
  }
  if (length === 0 && !isLast) {
    throw invalidMessage(
      "Only the last segment may be empty. Give this one data, or leave it out.",
      Reason.emptySegment,
    );
  }
  return {
    offset,
    length,
    isLast,
    headerBytes,
    carriedBytes,
    checksum: isReport ? 0 : checksum,
    // Excerpts may end anywhere, and have holes between them.
    kind: isReport ? "data" : kind,
    characterSet,
    encoding,
    origin: isReport ? undefined : origin,
  };
}

/** A whole bears the user-id of its first segment, which must then be true of all of it. */
function senderOf(message: Envelope): string | undefined {
  const user = message.property(Property.userId);
  return user instanceof Uint8Array && user.length > 0 ? `by ${Buffer.from(user).toString()}` : undefined;
}
