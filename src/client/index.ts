// `waybill/client`: everything that a program may import. docs/client.md is the guide.

export { type ErrorCode, WaybillError } from "../base/errors.ts";
export type { BrowseOptions } from "./browser.ts";
export { type Connection, connect } from "./connection.ts";
export type { Consumer, ConsumerOptions, Listener, ReceiveOptions } from "./consumer-types.ts";
export type { Destination, NamedDestination, TemporaryDestination } from "./destination.ts";
export type {
  Body,
  BodyType,
  Message,
  MessageContent,
  MessageFields,
  OutgoingMessage,
  PartStatus,
} from "./message-types.ts";
export type { Messenger } from "./messenger.ts";
export { type ConnectOptions, type ConnectSettings, checkConnectOptions, type DeliveryOptions } from "./options.ts";
export type { Producer, SendOptions } from "./producer.ts";
export type { RequestOptions } from "./requests.ts";
export type { AcknowledgeMode, Session, TransactedSession, XASession } from "./session.ts";
export { type ApplicationReport, buildReport } from "./streams/application-report.ts";
export type { Range } from "./streams/coverage.ts";
export type { GroupOptions } from "./streams/group-sender.ts";
export type { ReportLevel, ReportOptions } from "./streams/report-options.ts";
export { type Report, type ReportedPart, type ReportKind, readReport } from "./streams/reports.ts";
export type * from "./streams/stream-types.ts";
export type { MissingBytes, TrackingStatus } from "./streams/tally.ts";
export type { Tracked, Tracker, TrackOptions } from "./streams/tracker.ts";
export type { Primitive, TypedValue } from "./typed-values.ts";
export type { XAResource } from "./xa-resource.ts";
