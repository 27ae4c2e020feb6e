// Streams and groups, as a program sees them.

import type { ConsumerOptions } from "../consumer-types.ts";
import type { MessageContent, MessageFields, OutgoingMessage } from "../message-types.ts";
import type { SendOptions } from "../producer.ts";

/** A Node or web stream, a generator, or bytes. Text goes as UTF-8. Each chunk's memory may be reused. */
export type StreamSource = AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string> | Uint8Array | string;

/**
 * Every segment has these fields, but only the first has the `messageId`. Never use a `groupId` twice.
 * `allowSplit` is true by default, so that the broker can cut segments again for a queue with a smaller limit.
 */
export interface StreamOptions extends Omit<MessageFields, "groupSequence">, SendOptions {
  /** From 16 bytes to the broker's `limits.maxMessageSize`. Default: 1 MiB. */
  readonly segmentBytes?: number | undefined;
}

export interface SentStream {
  /** What its segments, and their reports, have in common. By default a new one. */
  readonly groupId: string;
  /** Its place in its group, if it is in one. */
  readonly sequenceNumber?: number;
  readonly bytes: number;
  readonly segments: number;
}

export interface GroupPlace {
  /** Ends the group. */
  readonly last?: boolean | undefined;
}

/** Numbers the messages of one group in the order of the calls, which may overlap. */
export interface GroupSender extends AsyncDisposable {
  readonly groupId: string;
  send(message: OutgoingMessage, options?: SendOptions & GroupPlace): Promise<string>;
  sendStream(source: StreamSource, options?: Omit<StreamOptions, "groupId"> & GroupPlace): Promise<SentStream>;
  /** Waits for its sends, and rejects with reason 2241 if the group was begun and is not whole. */
  close(): Promise<void>;
}

export interface StreamsOptions extends Pick<ConsumerOptions, "selector" | "limit" | "prefetch" | "prefetchBytes"> {
  /** Ends the loop once nothing has come for this long; with 0, once the broker has nothing. Default: never. */
  readonly timeoutMs?: number | undefined;
  /** How long to wait for the next part of one that has begun. Default: 30,000. */
  readonly stallTimeoutMs?: number | undefined;
  /** Ends the loop, once the one in hand has been handled. */
  readonly signal?: AbortSignal | undefined;
}

/** The bytes of one message, however many segments it has. They can be read once. */
export interface StreamContent extends AsyncIterable<Buffer> {
  /** Its first segment, which has its fields and properties; or the message itself, if it has no segments. */
  readonly head: MessageContent;
  /** Its place in its group; 1 outside one. */
  readonly sequenceNumber: number;
  /** Whether nothing is left to fetch, which is so from the start if `head` is the whole message. */
  readonly isRead: boolean;
}

/** The first of these to be called decides the fate of all its parts. Any later call rejects. */
export interface Settlement {
  /** Resolves once the broker has stored that it is consumed. It must have been read to its end. */
  acknowledge(): Promise<void>;
  /** Gives it back as if it had not been delivered. */
  release(): Promise<void>;
  /** Gives it back as a failed attempt. Like `reject`, it first fetches whatever has not been read. */
  fail(): Promise<void>;
  /** Moves it to the dead message queue. */
  reject(reason?: string): Promise<void>;
}

export interface IncomingStream extends StreamContent, Settlement {}

/** The messages of one group, in order. A message that is in no group is a group of one. */
export interface IncomingGroup extends AsyncIterable<StreamContent>, Settlement {
  readonly groupId: string | undefined;
}
