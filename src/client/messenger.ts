// The ways to send and receive, which a connection and its sessions have in common.

import type { Value } from "../amqp/values.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { check } from "./checks.ts";
import { OpenConsumer } from "./consumer.ts";
import type { Consumer, ConsumerOptions, Listener } from "./consumer-types.ts";
import { askerHasGone, type Destination, requireDestination } from "./destination.ts";
import { MessageOutbox } from "./message-outbox.ts";
import type { Message, MessageContent, OutgoingMessage } from "./message-types.ts";
import { MessageView } from "./message-view.ts";
import { DELIVERY_RULES, type DeliveryOptions } from "./options.ts";
import { type Producer, producerOn, type SendOptions, sendIn } from "./producer.ts";
import type { SessionState } from "./session-state.ts";
import type { SharedOutboxes } from "./shared-outboxes.ts";
import { checkConsumerOptions } from "./source.ts";
import {
  type ApplicationReport,
  asksFor,
  buildReport,
  headOf,
  reportCorrelationFor,
} from "./streams/application-report.ts";
import { type GroupOptions, OpenGroup } from "./streams/group-sender.ts";
import { type Outlet, sendStream } from "./streams/send-stream.ts";
import type { GroupSender, SentStream, StreamContent, StreamOptions, StreamSource } from "./streams/stream-types.ts";

export abstract class Messenger implements AsyncDisposable {
  readonly #session: SessionState;
  readonly #outboxes: SharedOutboxes;

  protected constructor(session: SessionState, outboxes: SharedOutboxes) {
    this.#session = session;
    this.#outboxes = outboxes;
  }

  /**
   * Resolves with the message's id once the broker has confirmed it, which for a persistent message means that it is
   * on disk. Sends to one destination keep their order even if they overlap.
   *
   * ```ts
   * await connection.send("orders", { json: { id: 7 }, properties: { region: "EU" } });
   * ```
   */
  send(destination: Destination, message: OutgoingMessage, options?: SendOptions): Promise<string> {
    return sendIn(this.#session, this.#outboxes, destination, message, options);
  }

  /** Resolves when there is room for more unconfirmed sends. Await it before each send that is not awaited itself. */
  ready(): Promise<void> {
    return this.#session.line.unconfirmed.ready();
  }

  /** Answers a request. Resolves with false if the one who asked has gone, along with its temporary queue. */
  async reply(request: MessageContent, message: OutgoingMessage, options?: SendOptions): Promise<boolean> {
    return this.#answer(request, message, options, MessageView.correlationFor);
  }

  /**
   * Tells a message's sender how its handling went, if the sender asked for that kind of report. Resolves with false
   * if it did not, or has gone. In a transacted session the report takes effect with the acknowledgement.
   */
  async report(
    original: MessageContent | StreamContent,
    report: ApplicationReport,
    options?: SendOptions,
  ): Promise<boolean> {
    const message = buildReport(original, report);
    const head = headOf(original);
    return asksFor(head, report.kind) && this.#answer(head, message, options, reportCorrelationFor);
  }

  /**
   * Sends any amount of data to a queue as one segmented message, and resolves once all of it is confirmed.
   *
   * ```ts
   * await connection.sendStream("files", createReadStream("backup.tar"));
   * ```
   */
  sendStream(queue: Destination, source: StreamSource, options: StreamOptions = {}): Promise<SentStream> {
    return sendStream(this.#outletTo(queue), source, options);
  }

  /** Begins a numbered group of messages, which a consumer can take in order, or only once it is whole. */
  group(queue: Destination, options: GroupOptions = {}): GroupSender {
    return new OpenGroup(this.#outletTo(queue), options, this.#session.line.settings.defaults?.persistent ?? true);
  }

  /** Resolves once the broker has accepted a producer on the destination. The options are its messages' defaults. */
  async producer(destination: Destination, defaults: DeliveryOptions = {}): Promise<Producer> {
    const session = this.#session;
    session.requireOpen();
    requireDestination(destination);
    check(defaults, DELIVERY_RULES, "The producer");
    const outbox = new MessageOutbox(session.line, destination, defaults);
    await outbox.open();
    session.outboxes.add(outbox);
    return producerOn(outbox, session);
  }

  /** Resolves once the broker has accepted the consumer, so a subscriber gets whatever is sent afterwards. */
  consumer(destination: Destination, options: ConsumerOptions = {}): Promise<Consumer> {
    return this.#open(destination, options);
  }

  /**
   * A consumer for one loop, which opens it and closes it.
   *
   * ```ts
   * for await (const message of connection.messages("orders")) console.log(message.json());
   * ```
   */
  messages(destination: Destination, options: ConsumerOptions = {}): AsyncIterable<Message> {
    return {
      [Symbol.asyncIterator]: () => {
        let loop: AsyncIterator<Message> | undefined;
        const start = async (): Promise<IteratorResult<Message>> => {
          try {
            loop = (await this.#open(destination, options)).loop(true);
          } catch (error) {
            if (options.signal?.aborted) return { done: true, value: undefined };
            throw error;
          }
          return loop.next();
        };
        return {
          next: () => loop?.next() ?? start(),
          return: async () => (await loop?.return?.()) ?? { done: true, value: undefined },
        };
      },
    };
  }

  /**
   * Calls the listener with one message at a time. If it throws, it is called again `listenerRetries` times, and then
   * the message goes back as failed and `onError` is told. In a transacted session a throw rolls back instead.
   */
  async listen(
    destination: Destination,
    listener: Listener,
    options: ConsumerOptions = {},
  ): Promise<Pick<Consumer, "close" | "closed" | typeof Symbol.asyncDispose>> {
    if (typeof listener !== "function") throw new WaybillError("USAGE", "The listener is not a function. Give one.");
    return this.#open(destination, options, listener);
  }

  abstract close(): Promise<void>;

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** The session that a new consumer belongs to. */
  protected sessionForConsumer(): SessionState {
    return this.#session;
  }

  #outletTo(queue: Destination): Outlet {
    return { send: (message, options) => this.send(queue, message, options), ready: () => this.ready() };
  }

  async #answer(
    request: MessageContent,
    message: OutgoingMessage,
    options: SendOptions | undefined,
    correlationFor: (request: MessageView) => Value,
  ): Promise<boolean> {
    if (!(request instanceof MessageView) || request.replyTo === undefined) {
      throw new WaybillError("ADDRESS_INVALID", "The message has no replyTo. Check for one before replying.");
    }
    const { replyTo } = request;
    try {
      await sendIn(this.#session, this.#outboxes, replyTo, message, options, correlationFor(request));
      return true;
    } catch (error) {
      if (askerHasGone(replyTo, error as WaybillError)) return false;
      throw error;
    }
  }

  async #open(destination: Destination, options: ConsumerOptions, listener?: Listener): Promise<OpenConsumer> {
    const { line } = this.#session;
    this.#session.requireOpen();
    requireDestination(destination);
    checkConsumerOptions(options, line.settings.clientId);
    const name = options.shared ? undefined : options.subscription;
    // Two links with one name would be taken for one.
    if (name !== undefined && line.subscriptions.has(name)) {
      throw new WaybillError("IN_USE", `The subscription ${quote(name)} has a consumer. Close that, or share it.`);
    }
    const consumer = new OpenConsumer(this.sessionForConsumer(), destination, { ...options }, listener);
    if (name !== undefined) {
      line.subscriptions.add(name);
      void consumer.closed.then(() => line.subscriptions.delete(name));
    }
    return consumer.open();
  }
}
