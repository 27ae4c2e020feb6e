// Messages as a program writes and reads them.

import type { Destination } from "./destination.ts";
import type { DeliveryOptions } from "./options.ts";
import type { ReportFields } from "./streams/report-options.ts";
import type { Primitive } from "./typed-values.ts";

/** At most one of these. Each comment names what a JMS consumer gets. */
export interface Body {
  /** A `TextMessage`. */
  readonly text?: string;
  /** A `BytesMessage`. They are copied at once, so their memory may be reused. */
  readonly bytes?: Uint8Array;
  /** A `TextMessage` that holds `JSON.stringify` of this, with the content type `application/json`. */
  readonly json?: unknown;
  /** A `MapMessage`. */
  readonly map?: Readonly<Record<string, Primitive | undefined>>;
  /** A `StreamMessage`. */
  readonly stream?: readonly Primitive[];
}

export interface MessageFields extends DeliveryOptions, ReportFields {
  /** What selectors see. One that is undefined is left out. */
  readonly properties?: Readonly<Record<string, Primitive | undefined>> | undefined;
  /** By default a new one, which `send` resolves with. */
  readonly messageId?: string | undefined;
  readonly correlationId?: string | Uint8Array | undefined;
  readonly replyTo?: Destination | undefined;
  /** `JMSType`. */
  readonly subject?: string | undefined;
  readonly contentType?: string | undefined;
  /** `JMSXGroupID`. */
  readonly groupId?: string | undefined;
  /** `JMSXGroupSeq`. */
  readonly groupSequence?: number | undefined;
}

/** Text, bytes, or a body with fields, such as `{ json: order, priority: 7 }`. */
export type OutgoingMessage = string | Uint8Array | (Body & MessageFields);

/** `value` is any other AMQP value, and `none` a message without a body. */
export type BodyType = "text" | "bytes" | "json" | "map" | "stream" | "value" | "none";

/** Whether a message is part of a group, or a segment of a message, and whether it is the last. */
export type PartStatus = "none" | "part" | "last";

/** What a message holds. Each part is decoded when it is read, and throws MESSAGE_INVALID if it is malformed. */
export interface MessageContent {
  readonly bodyType: BodyType;
  /** A string, a Buffer, parsed JSON, an object, an array, another value, or undefined, as `bodyType` says. */
  readonly body: unknown;
  /** Text, JSON as it was written, or bytes that are UTF-8. Like the four below, else throws BODY_TYPE_MISMATCH. */
  text(): string;
  /** Bytes, without a copy; or text or JSON in UTF-8. */
  bytes(): Buffer;
  /** Parses `text()`, whatever the content type. Nothing checks that the result is a `T`. */
  json<T = unknown>(): T;
  map(): Record<string, unknown>;
  stream(): unknown[];
  /** A long is a number if that is exact, and otherwise a bigint. */
  readonly properties: Readonly<Record<string, unknown>>;
  /** The properties with each number as a `TypedValue`, so that they can be sent on unchanged. */
  readonly typedProperties: Readonly<Record<string, Primitive>>;
  /** An id of another type is shown as text, and a binary one in hexadecimal. */
  readonly messageId: string | undefined;
  readonly correlationId: string | undefined;
  /** The address that it was sent to, if the sender put that in. */
  readonly to: string | undefined;
  readonly replyTo: Destination | undefined;
  readonly subject: string | undefined;
  readonly contentType: string | undefined;
  readonly groupId: string | undefined;
  readonly groupSequence: number | undefined;
  readonly groupStatus: PartStatus;
  /** One that was joined from its segments is `last`. */
  readonly segmentStatus: PartStatus;
  /** Whether its sender lets a broker cut it into segments. */
  readonly allowSplit: boolean;
  readonly unitOfOrder: string | undefined;
  readonly userId: string | undefined;
  readonly persistent: boolean;
  readonly priority: number;
  /** When it was sent, in milliseconds since the epoch. */
  readonly timestamp: number | undefined;
  readonly expiresAt: number | undefined;
  /** How many deliveries came before this one. */
  readonly deliveryCount: number;
  readonly redelivered: boolean;
}

/**
 * A message from a consumer. The first of the four methods to be called decides its fate. Each returns false if
 * it came too late: after another, or after a reconnection or a close, when the message has gone back to the broker.
 */
export interface Message extends MessageContent {
  /** It has been handled. In a `client` session, so has every other message that the session has handed over. */
  acknowledge(): boolean;
  /** Gives it back as a failed attempt, to which the broker's delays and limit apply. */
  fail(): boolean;
  /** Gives it back as if it had not been delivered. */
  release(): boolean;
  /** Moves it to the dead message queue. */
  reject(reason?: string): boolean;
}
