// Builds the report by which a consuming program tells a sender what became of its work.

import type { Value } from "../../amqp/values.ts";
import { WaybillError } from "../../base/errors.ts";
import { bodyKindOf, wholeCharacters } from "../../message/body-data.ts";
import { Property } from "../../message/envelope.ts";
import {
  dataWanted,
  EXCERPT_BYTES,
  Feedback,
  MessageFlag,
  MqProperty,
  REPORT_MESSAGE_TYPE,
  Reason,
  ReportOption,
} from "../../message/mq/constants.ts";
import { descriptorOf, type GroupFields, LARGEST_SEQUENCE_NUMBER } from "../../message/mq/descriptor.ts";
import { writeExtension } from "../../message/mq/extension.ts";
import { EXTENSION_FORMAT } from "../../message/mq/header-chain.ts";
import { layoutOf } from "../../message/mq/layout.ts";
import { codingProperties, fieldProperties } from "../../message/mq/properties.ts";
import { optionsOfReport } from "../../message/mq/report.ts";
import { check, type Rules, rule, text, wholeNumber } from "../checks.ts";
import type { Body, MessageContent, MessageFields } from "../message-types.ts";
import { MessageView, receivedData } from "../message-view.ts";
import { requireReceived } from "./reports.ts";
import { StreamReader } from "./stream-reader.ts";
import type { StreamContent } from "./stream-types.ts";

export interface ApplicationReport {
  readonly kind: "positive" | "negative" | "exception";
  /** For an exception: an IBM MQ reason, or the program's own code from 65,536. Default: 2362. */
  readonly feedback?: number | undefined;
  /** The cause in words. */
  readonly description?: string | undefined;
  /** How much of the original's data to quote. Default: what it asked of an exception report, and otherwise none. */
  readonly data?: "none" | "excerpt" | "all" | number | undefined;
  /** With 1, the group fields go in an MQMDE before the data. Default: as the original had them. */
  readonly descriptorVersion?: 1 | 2 | undefined;
}

const QUOTED_BYTES = { none: 0, excerpt: EXCERPT_BYTES, all: Number.POSITIVE_INFINITY };
const KINDS: readonly unknown[] = ["positive", "negative", "exception"];
const OTHER_FEEDBACK: readonly unknown[] = Object.values(Feedback);
const RULES: Rules<ApplicationReport> = {
  kind: rule(`one of ${KINDS.join(", ")}`, (value) => KINDS.includes(value)),
  feedback: rule(
    `a whole number from 1 to ${LARGEST_SEQUENCE_NUMBER} that no other kind of report has`,
    (value) => wholeNumber(1, LARGEST_SEQUENCE_NUMBER).accepts(value) && !OTHER_FEEDBACK.includes(value),
  ),
  description: text,
  data: rule(
    '"none", "excerpt", "all" or a number of bytes',
    (value) => wholeNumber(0).accepts(value) || Object.hasOwn(QUOTED_BYTES, String(value)),
  ),
  descriptorVersion: rule("1 or 2", (value) => value === 1 || value === 2),
};

/** A stream is reported on as one message, by way of its first segment. */
export function headOf(original: MessageContent | StreamContent): MessageView {
  return requireReceived(original instanceof StreamReader ? original.head : original);
}

/** In its own AMQP type, which the text in a built report cannot keep. */
export function reportCorrelationFor(original: MessageView): Value {
  const envelope = MessageView.envelopeOf(original);
  const passes = descriptorOf(envelope).report & ReportOption.passCorrelationId;
  return envelope.property(passes ? Property.correlationId : Property.messageId);
}

export function asksFor(original: MessageView, kind: ApplicationReport["kind"]): boolean {
  const options = descriptorOf(MessageView.envelopeOf(original)).report;
  return kind === "exception" ? dataWanted(options, kind) !== undefined : (options & ReportOption[kind]) !== 0;
}

/** The message to send to the original's `replyTo`. Throws MESSAGE_INVALID if the original's headers are broken. */
export function buildReport(original: MessageContent | StreamContent, report: ApplicationReport): Body & MessageFields {
  checkReport(report);
  const head = headOf(original);
  const envelope = MessageView.envelopeOf(head);
  const {
    descriptor,
    hasExtension,
    fields: own,
    coding,
    data,
    headerBytes,
  } = layoutOf(envelope, receivedData(envelope));
  if (own === undefined || descriptor.isReport) {
    throw new WaybillError("USAGE", "That message is itself a report, and none is reported on. Check with readReport.");
  }
  const { kind, descriptorVersion = hasExtension ? 1 : 2 } = report;
  const options = descriptor.report;
  const fields = { ...own, originalLength: data.length - headerBytes, ...extentOf(original, own) };
  const needsExtension = descriptorVersion === 1 && fields.flags !== 0;

  const asked = report.data ?? (kind === "exception" ? dataWanted(options, kind) : undefined) ?? 0;
  const quoted = data.subarray(0, headerBytes + (typeof asked === "number" ? asked : QUOTED_BYTES[asked]));
  const isText = bodyKindOf(envelope) === "text" && fields.flags === 0 && headerBytes === 0 && quoted.length > 0;
  const body = isText
    ? { text: data.toString("utf8", 0, wholeCharacters(data, quoted.length)) }
    : { bytes: needsExtension ? Buffer.concat([writeExtension({ ...fields, ...coding }), quoted]) : quoted };
  const expiresAt = options & ReportOption.passDiscardAndExpiry ? head.expiresAt : undefined;
  return {
    ...body,
    messageId: options & ReportOption.passMessageId ? head.messageId : undefined,
    correlationId: options & ReportOption.passCorrelationId ? head.correlationId : head.messageId,
    groupId: head.groupId,
    groupSequence: head.groupSequence,
    persistent: head.persistent,
    priority: Math.min(9, head.priority),
    timeToLiveMs: expiresAt === undefined ? 0 : Math.max(1, expiresAt - Date.now()),
    delayMs: 0,
    properties: {
      [MqProperty.messageType]: REPORT_MESSAGE_TYPE,
      [MqProperty.feedback]: kind === "exception" ? (report.feedback ?? Reason.backedOut) : Feedback[kind],
      [MqProperty.report]: optionsOfReport(options),
      [MqProperty.comment]: report.description,
      ...descriptor.identity,
      ...(descriptorVersion === 2 && fieldProperties(fields)),
      ...codingProperties(needsExtension ? { ...coding, format: EXTENSION_FORMAT } : coding),
    },
  };
}

function checkReport(report: ApplicationReport): void {
  check(report, RULES, "The report");
  if (report.kind === undefined) throw new WaybillError("USAGE", `The report has no kind. Give ${RULES.kind.wanted}.`);
  if (report.feedback !== undefined && report.kind !== "exception") {
    throw new WaybillError("USAGE", "Only an exception report has a feedback of its own. Leave it out.");
  }
}

/** A report on a stream covers as much of it as has been read. */
function extentOf(original: MessageContent | StreamContent, { flags }: GroupFields): Partial<GroupFields> {
  if (!(original instanceof StreamReader) || (flags & MessageFlag.segment) === 0) return {};
  return { originalLength: original.length, flags: flags | (original.isRead ? MessageFlag.lastSegment : 0) };
}
