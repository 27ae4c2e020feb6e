// Reads what a report says.

import { WaybillError } from "../../base/errors.ts";
import { Feedback, MessageFlag, MqProperty, Reason } from "../../message/mq/constants.ts";
import { descriptorOf, groupIdText } from "../../message/mq/descriptor.ts";
import { layoutOf } from "../../message/mq/layout.ts";
import type { MessageContent } from "../message-types.ts";
import { MessageView, receivedData } from "../message-view.ts";

export type ReportKind = keyof typeof Feedback | "exception";

/** The bytes of one message that a report is about: from one offset up to, but not including, another. */
export interface ReportedPart {
  /** The message's place in its group; 1 outside one. */
  readonly sequenceNumber: number;
  readonly from: number;
  readonly to: number;
  /** Whether this is the message's last segment, or all of it. */
  readonly endsMessage: boolean;
  /** Whether the message is the last of its group, or in none. */
  readonly endsGroup: boolean;
}

export interface Report {
  readonly kind: ReportKind;
  /** IBM MQ's feedback code, which for an exception is its reason. */
  readonly feedback: number;
  /** What happened, in words. */
  readonly description: string;
  /** The original's message id, unless that asked for `passCorrelationId`. */
  readonly correlationId: string | undefined;
  readonly groupId: string | undefined;
  /** Undefined if the report does not say, as one from a system that knows no segments may not. */
  readonly part: ReportedPart | undefined;
  /** What it quotes of the original's data, without any IBM MQ headers. */
  readonly data: Buffer;
}

const KINDS = new Map<number, ReportKind>(Object.entries(Feedback).map(([kind, code]) => [code, kind as ReportKind]));
const DESCRIPTIONS = new Map<number, string>([
  [Feedback.arrival, "It arrived."],
  [Feedback.delivery, "It was consumed."],
  [Feedback.expiry, "It expired."],
  [Feedback.positive, "The consumer's work succeeded."],
  [Feedback.negative, "The consumer's work failed."],
  [Reason.tooBigForQueue, "It is too large for its queue."],
  [Reason.tooBigForBroker, "It is too large for the broker."],
  [Reason.notAuthorised, "Its sender may not use its queue."],
  [Reason.putsInhibited, "Its queue is paused."],
  [Reason.deleted, "It was deleted."],
  [Reason.queueFull, "Its queue is full."],
  [Reason.unknownQueue, "Its queue does not exist."],
  [Reason.backedOut, "A consumer could not handle it."],
]);

/** Undefined if the message is not a report. Throws MESSAGE_INVALID if it is a malformed one. */
export function readReport(message: MessageContent): Report | undefined {
  const envelope = MessageView.envelopeOf(requireReceived(message));
  const { feedback } = descriptorOf(envelope);
  if (feedback === 0) return undefined;
  const { descriptor, fields, data, headerBytes } = layoutOf(envelope, receivedData(envelope));
  // A reply may carry feedback too.
  if (!descriptor.isReport && message.properties[MqProperty.messageType] !== undefined) return undefined;
  const comment = message.properties[MqProperty.comment];
  const groupId = message.groupId ?? (fields?.groupId && groupIdText(fields.groupId));
  let part: ReportedPart | undefined;
  if (fields !== undefined && (fields.originalLength >= 0 || groupId === undefined)) {
    const { sequenceNumber, offset, flags, originalLength } = fields;
    part = {
      sequenceNumber,
      from: offset,
      to: offset + Math.max(0, originalLength),
      endsMessage: (flags & MessageFlag.lastSegment) !== 0 || (flags & MessageFlag.segment) === 0,
      endsGroup: (flags & MessageFlag.lastInGroup) !== 0 || (flags & MessageFlag.inGroup) === 0,
    };
  }
  return {
    kind: KINDS.get(feedback) ?? "exception",
    feedback,
    description:
      typeof comment === "string" ? comment : (DESCRIPTIONS.get(feedback) ?? `It failed with code ${feedback}.`),
    correlationId: message.correlationId,
    groupId,
    part,
    data: data.subarray(headerBytes),
  };
}

export function requireReceived(message: unknown): MessageView {
  if (message instanceof MessageView) return message;
  throw new WaybillError("USAGE", "That is not a received message. Give one from a consumer or a browser.");
}
