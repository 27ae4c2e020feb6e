// Receiving, as a program sees it.

import type { WaybillError } from "../base/errors.ts";
import type { Message } from "./message-types.ts";

export interface ConsumerOptions {
  /** A JMS selector, such as `region = 'EU' AND total > 100`. */
  readonly selector?: string | undefined;
  /** Names a subscription to a topic. Unless it is `shared`, the connection needs a `clientId`. */
  readonly subscription?: string | undefined;
  /** Whether the subscription collects messages while it has no consumer, until `unsubscribe`. Default: true. */
  readonly durable?: boolean | undefined;
  /** Whether several consumers may share the subscription's messages. Default: false. */
  readonly shared?: boolean | undefined;
  /** Leaves out what this connection itself sends to the topic. */
  readonly noLocal?: boolean | undefined;
  /** Ends after this many messages, and never fetches more. They can still be acknowledged afterwards. */
  readonly limit?: number | undefined;
  /** In place of the connection's. */
  readonly prefetch?: number | undefined;
  readonly prefetchBytes?: number | undefined;
  readonly redeliveryDelayMs?: number | undefined;
  /** Closes the consumer, once the message in hand has been handled. A loop over it then ends without an error. */
  readonly signal?: AbortSignal | undefined;
}

export interface ReceiveOptions {
  /** How long to wait. With 0, the broker is asked for what it has now. Default: for ever. */
  readonly timeoutMs?: number | undefined;
  /** Makes the call reject with ABORTED. */
  readonly signal?: AbortSignal | undefined;
}

/** The message has been handled when this returns, or its promise resolves. */
export type Listener = (message: Message) => unknown;

/**
 * With automatic acknowledgement, a message counts as handled when the program asks for the next, or calls its
 * `acknowledge`. Otherwise leaving a loop, or closing after a `receive`, gives it back as failed and tells `onError`:
 * neither can be told from a throw.
 */
export interface Consumer extends AsyncIterable<Message>, AsyncDisposable {
  /** Resolves once it has ended, with the cause if that was a failure. Never rejects. */
  readonly closed: Promise<WaybillError | undefined>;
  /** The next message, or undefined if the time runs out or the consumer is closed meanwhile. */
  receive(options?: ReceiveOptions): Promise<Message | undefined>;
  /**
   * Gives back whatever is not acknowledged, and resolves once the broker has stored what is. While a listener or
   * loop has a message in hand it resolves at once, so that it may be called from there; `closed` follows later.
   */
  close(): Promise<void>;
}
