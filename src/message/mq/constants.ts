// IBM MQ's numbers and property names for reports, groups and segments.

/** For each kind of report: the option that asks for it with no data, with 100 bytes, and with all. */
export const ReportLevels = {
  arrival: [256, 768, 1792],
  delivery: [2048, 6144, 14_336],
  expiry: [2_097_152, 6_291_456, 14_680_064],
  exception: [16_777_216, 50_331_648, 117_440_512],
} as const;

export type ReportKind = keyof typeof ReportLevels;

export const ReportOption = {
  positive: 1,
  negative: 2,
  passCorrelationId: 64,
  passMessageId: 128,
  passDiscardAndExpiry: 16_384,
  discard: 134_217_728,
} as const;

export const ANY_REPORT = Object.values(ReportLevels).reduce(
  (any: number, [none]) => any | none,
  ReportOption.positive | ReportOption.negative,
);
export const KNOWN_OPTIONS = [...Object.values(ReportLevels).flat(), ...Object.values(ReportOption)].reduce(
  (known: number, option) => known | option,
  0,
);
export const EXCERPT_BYTES = 100;
export const REPORT_MESSAGE_TYPE = 4;

export const Feedback = { expiry: 258, arrival: 259, delivery: 260, positive: 275, negative: 276 } as const;

export const MessageFlag = { maySplit: 1, segment: 2, lastSegment: 4, inGroup: 8, lastInGroup: 16 } as const;

/** The last segment is a segment, and the last of a group is in a group. */
export function impliedFlags(stated: number): number {
  return (stated & (MessageFlag.lastSegment | MessageFlag.lastInGroup)) >> 1;
}

export const Reason = {
  missingReplyTo: 2027,
  tooBigForQueue: 2030,
  tooBigForBroker: 2031,
  notAuthorised: 2035,
  putsInhibited: 2051,
  deleted: 2052,
  queueFull: 2053,
  reportOptions: 2061,
  truncatedAndTaken: 2079,
  truncatedAndLeft: 2080,
  unknownQueue: 2085,
  unknownReportOption: 2104,
  header: 2142,
  mixedPersistence: 2185,
  incompleteGroup: 2241,
  incompleteMessage: 2242,
  mixedCharacterSets: 2243,
  mixedEncodings: 2244,
  descriptorExtension: 2248,
  flags: 2249,
  sequenceNumber: 2250,
  offset: 2251,
  originalLength: 2252,
  emptySegment: 2253,
  groupId: 2258,
  backedOut: 2362,
  notOnTopics: 2417,
} as const;

export const MqProperty = {
  report: "JMS_IBM_MQMD_Report",
  groupId: "JMS_IBM_MQMD_GroupId",
  sequenceNumber: "JMS_IBM_MQMD_MsgSeqNumber",
  offset: "JMS_IBM_MQMD_Offset",
  flags: "JMS_IBM_MQMD_MsgFlags",
  originalLength: "JMS_IBM_MQMD_OriginalLength",
  lastInGroup: "JMS_IBM_Last_Msg_In_Group",
  feedback: "JMS_IBM_Feedback",
  messageType: "JMS_IBM_MsgType",
  format: "JMS_IBM_Format",
  encoding: "JMS_IBM_Encoding",
  characterSet: "JMS_IBM_Character_Set",
  // Waybill's own, for what IBM MQ returns beside a message.
  warning: "JMS_WAYBILL_WARNING",
  dataLength: "JMS_WAYBILL_DATA_LENGTH",
  comment: "JMS_WAYBILL_REPORT_COMMENT",
} as const;

/** Who a message is from, as its sender says. Only its `user-id` is checked. */
export const IDENTITY_PROPERTIES = [
  "JMS_IBM_MQMD_UserIdentifier",
  "JMS_IBM_MQMD_AccountingToken",
  "JMS_IBM_MQMD_ApplIdentityData",
] as const;

/** How many bytes of data the options ask for in this kind of report; undefined if they ask for no such report. */
export function dataWanted(options: number, kind: ReportKind): number | undefined {
  const [none, excerpt, all] = ReportLevels[kind];
  const level = options & all;
  return level === 0 ? undefined : level === none ? 0 : level === excerpt ? EXCERPT_BYTES : Number.POSITIVE_INFINITY;
}

/** The options for a segment that holds none of the first 100 bytes. */
export function withoutExcerpts(options: number): number {
  return changeLevel(options, 1, 0);
}

/** The options with 100 bytes wherever they ask for no data. */
export function withExcerpts(options: number): number {
  return changeLevel(options, 0, 1);
}

function changeLevel(options: number, from: 0 | 1, to: 0 | 1): number {
  let changed = options;
  for (const levels of Object.values(ReportLevels)) {
    if ((options & levels[2]) === levels[from]) changed = (changed & ~levels[2]) | levels[to];
  }
  return changed;
}
