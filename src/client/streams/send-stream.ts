// Sends a stream as numbered segments, with only a few of them in memory.
// Invariant: the last segment leaves only when all the others are confirmed, so a failed send never looks whole.

import { randomBytes } from "node:crypto";
import { MIB } from "../../base/bytes.ts";
import { messageOf, WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { DUPLICATE_ID } from "../../message/jms-fields.ts";
import { EXCERPT_BYTES, MessageFlag, MqProperty, Reason, withoutExcerpts } from "../../message/mq/constants.ts";
import { GROUP_ID_BYTES, groupIdText } from "../../message/mq/descriptor.ts";
import { walkHeaders } from "../../message/mq/header-chain.ts";
import { codingProperties } from "../../message/mq/properties.ts";
import { check, type Rules, wholeNumber } from "../checks.ts";
import { aborted } from "../failures.ts";
import type { OutgoingMessage } from "../message-types.ts";
import { FIELD_RULES } from "../message-writer.ts";
import { abortSignal } from "../options.ts";
import type { SendOptions } from "../producer.ts";
import { within } from "../waiting.ts";
import { cut } from "./cut.ts";
import { maskOf, textIn } from "./report-options.ts";
import type { SentStream, StreamOptions, StreamSource } from "./stream-types.ts";

/** The way to one destination. */
export interface Outlet {
  send(message: OutgoingMessage, options: SendOptions): Promise<string>;
  ready(): Promise<void>;
}

/** Where a stream stands in its group. */
export interface Membership {
  readonly sequenceNumber: number;
  readonly flags: number;
}

const SEGMENT_BYTES = MIB;
const { groupSequence: _, ...SHARED_RULES } = FIELD_RULES;
const RULES: Rules<StreamOptions> = { ...SHARED_RULES, segmentBytes: wholeNumber(16, 1024 * MIB), signal: abortSignal };

export function newGroupId(): string {
  return groupIdText(randomBytes(GROUP_ID_BYTES));
}

export async function sendStream(
  outlet: Outlet,
  source: StreamSource,
  options: StreamOptions,
  member?: Membership,
): Promise<SentStream> {
  check(options, RULES, "The stream");
  const { segmentBytes = SEGMENT_BYTES, signal, groupId = newGroupId() } = options;
  const segmentFor = numbering({ ...options, groupId }, member);
  const unconfirmed = new Set<Promise<unknown>>();
  // Stops the reading too, which may be waiting for its source.
  const failed = new AbortController();
  const stop = signal === undefined ? failed.signal : AbortSignal.any([signal, failed.signal]);
  let [bytes, segments, confirmed] = [0, 0, 0];
  try {
    for await (const { data, isLast } of cut(source, segmentBytes, stop)) {
      await within<unknown>(0, isLast ? Promise.all(unconfirmed) : outlet.ready(), stop);
      const sent: Promise<unknown> = outlet
        .send(segmentFor(data, isLast), { signal })
        .then(
          () => confirmed++,
          (error) => failed.abort(signal?.aborted ? stopped(signal) : error),
        )
        .finally(() => unconfirmed.delete(sent));
      unconfirmed.add(sent);
      bytes += data.length;
      segments++;
    }
  } catch (error) {
    failed.abort(signal?.aborted ? stopped(signal) : error);
  }
  await Promise.all(unconfirmed);
  if (failed.signal.aborted)
    throw confirmed === 0 ? failed.signal.reason : abandoned(failed.signal.reason, groupId, confirmed);
  return { groupId, ...(member && { sequenceNumber: member.sequenceNumber }), bytes, segments };
}

/** Makes each segment in turn. */
function numbering(options: StreamOptions, member: Membership | undefined) {
  const { segmentBytes, signal, messageId, reports, properties: own = {}, allowSplit = true, ...fields } = options;
  const duplicateId = own[DUPLICATE_ID];
  const mask = reports && maskOf(reports);
  let properties = own;
  let offset = 0;
  return (bytes: Buffer, isLast: boolean): OutgoingMessage => {
    const isFirst = offset === 0;
    const stated = {
      ...properties,
      ...(mask && { [MqProperty.report]: offset < EXCERPT_BYTES ? mask : withoutExcerpts(mask) }),
      // Else the broker would take each segment for a repeat of the first.
      ...(duplicateId !== undefined && !isFirst && { [DUPLICATE_ID]: `${textIn(duplicateId)}@${offset}` }),
      [MqProperty.flags]: MessageFlag.segment | (isLast ? MessageFlag.lastSegment : 0) | (member?.flags ?? 0),
      [MqProperty.offset]: offset,
    };
    // IBM MQ headers are no part of any offset, and the later segments are described as what follows them.
    const chain = isFirst ? walkHeaders(bytes, codingIn(own)) : undefined;
    if (chain?.headerBytes) properties = { ...own, ...codingProperties(chain) };
    offset += bytes.length - (chain?.headerBytes ?? 0);
    const ids = { messageId: isFirst ? messageId : undefined, groupSequence: member?.sequenceNumber };
    return { ...fields, ...ids, bytes, allowSplit, properties: stated };
  };
}

function stopped(signal: AbortSignal): WaybillError {
  return signal.reason instanceof WaybillError ? signal.reason : aborted(signal);
}

function codingIn(properties: NonNullable<StreamOptions["properties"]>) {
  const [format, encoding, characterSet] = [MqProperty.format, MqProperty.encoding, MqProperty.characterSet].map(
    (name) => textIn(properties[name]),
  );
  return { format, encoding: encoding === undefined ? undefined : Number(encoding), characterSet };
}

function abandoned(cause: unknown, groupId: string, segments: number): WaybillError {
  const left = `The stream ${quote(groupId)} was left after ${segments} ${segments === 1 ? "segment" : "segments"}`;
  const message = `${messageOf(cause).replace(/\.?$/, ".")} ${left}, whose orphans stay in the queue until they expire or are removed.`;
  const known = cause instanceof WaybillError ? cause : undefined;
  return new WaybillError(known?.code ?? "INPUT_FAILED", message, {
    cause,
    reason: known?.reason ?? Reason.incompleteMessage,
  });
}
