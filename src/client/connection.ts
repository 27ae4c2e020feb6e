// A program's connection to a broker, which lasts through reconnections.

import { Capability } from "../amqp/extensions.ts";
import type { WaybillError } from "../base/errors.ts";
import { type BrowseOptions, browse } from "./browser.ts";
import { check, rule } from "./checks.ts";
import { Coordinator } from "./coordinator.ts";
import type { Destination, TemporaryDestination } from "./destination.ts";
import { unsupported } from "./failures.ts";
import { Line } from "./line.ts";
import type { MessageContent, OutgoingMessage } from "./message-types.ts";
import { Messenger } from "./messenger.ts";
import { type ConnectOptions, resolveOptions } from "./options.ts";
import { type RequestOptions, Requests } from "./requests.ts";
import { type AcknowledgeMode, Session, type SessionParts, TransactedSession, XASession } from "./session.ts";
import { type Mode, SessionState } from "./session-state.ts";
import { SharedOutboxes } from "./shared-outboxes.ts";
import { groups, streams } from "./streams/receiving.ts";
import type { IncomingGroup, IncomingStream, StreamsOptions } from "./streams/stream-types.ts";
import { removeOrphans, type Tracked, type Tracker, type TrackOptions, track } from "./streams/tracker.ts";
import { Temporary } from "./temporary.ts";
import { unsubscribe } from "./unsubscribe.ts";
import { ignore, within } from "./waiting.ts";

const MODES: readonly unknown[] = ["auto", "client", "individual", "duplicates-ok"];
const SESSION_RULES = { acknowledge: rule(`one of ${MODES.join(", ")}`, (value) => MODES.includes(value)) };

/**
 * Connects to the first of the brokers that answers. `options` outranks any that the first argument holds.
 *
 * ```ts
 * await using connection = await connect("amqp://user:password@localhost");
 * ```
 */
export async function connect(
  target: string | readonly string[] | ConnectOptions = {},
  options: ConnectOptions = {},
): Promise<Connection> {
  const given = typeof target === "string" || Array.isArray(target) ? { urls: target } : (target as ConnectOptions);
  const line = new Line(resolveOptions(given, options));
  await line.open();
  return new Connection(line, new SessionState(line, "auto"), new SharedOutboxes(line));
}

/** Its own consumers acknowledge automatically, and their listeners run independently of each other. */
export class Connection extends Messenger {
  readonly #line: Line;
  readonly #own: SessionState;
  readonly #outboxes: SharedOutboxes;
  readonly #requests: Requests;
  readonly #sessions = new Set<SessionState>();
  #closing: Promise<void> | undefined;

  constructor(line: Line, own: SessionState, outboxes: SharedOutboxes) {
    super(own, outboxes);
    this.#line = line;
    this.#own = own;
    this.#outboxes = outboxes;
    this.#requests = new Requests(line, outboxes);
    this.#sessions.add(own);
  }

  /** False while it is reconnecting, and once it has ended. */
  get isConnected(): boolean {
    return this.#line.wire !== undefined;
  }

  /** Resolves once it has ended for good, with the cause unless that was `close`. Never rejects. */
  get closed(): Promise<WaybillError | undefined> {
    return this.#line.ended.promise;
  }

  /** Sends a message and resolves with its reply. Rejects with CONNECTION_LOST if a reconnection comes between. */
  async request(to: Destination, message: OutgoingMessage, options: RequestOptions = {}): Promise<MessageContent> {
    this.#own.requireOpen();
    return this.#requests.request(to, message, options);
  }

  /** The messages that wait in a queue, in order. It stays as it is. */
  browse(queue: Destination, options: BrowseOptions = {}): AsyncIterable<MessageContent> {
    return browse(this.#line, queue, options);
  }

  /**
   * Each whole message of a queue as a stream of bytes, for one loop. Asking for the next acknowledges all its segments.
   *
   * ```ts
   * for await (const stream of connection.streams("files")) await pipeline(stream, createWriteStream("copy"));
   * ```
   */
  streams(queue: Destination, options: StreamsOptions = {}): AsyncIterable<IncomingStream> {
    return streams(this.#line, queue, options);
  }

  /** Each whole group of a queue, for one loop. Asking for the next acknowledges all its messages. */
  groups(queue: Destination, options: StreamsOptions = {}): AsyncIterable<IncomingGroup> {
    return groups(this.#line, queue, options);
  }

  /** Follows the reports on what was sent, or is about to be. It leaves every other message at `replyTo` alone. */
  track(replyTo: Destination, sent: Tracked, options: TrackOptions = {}): Promise<Tracker> {
    return track(this.#line, replyTo, sent, options);
  }

  /** Rejects whatever a queue has left of a stream or group, and resolves with how many parts that was. */
  removeOrphans(queue: Destination, groupId: string): Promise<number> {
    return removeOrphans(this.#line, queue, groupId);
  }

  async session(options: { readonly acknowledge?: AcknowledgeMode | undefined } = {}): Promise<Session> {
    check(options, SESSION_RULES, "The session");
    return new Session(this.#parts(options.acknowledge ?? "auto"));
  }

  async transactedSession(): Promise<TransactedSession> {
    return new TransactedSession(...(await this.#transactedParts()));
  }

  async xaSession(): Promise<XASession> {
    if (!this.#line.latest.offers(Capability.xa)) throw unsupported("two-phase commit");
    return new XASession(...(await this.#transactedParts()));
  }

  temporaryQueue(): Promise<TemporaryDestination> {
    return this.#temporary("queue");
  }

  temporaryTopic(): Promise<TemporaryDestination> {
    return this.#temporary("topic");
  }

  /** Removes a durable subscription and its messages. */
  unsubscribe(subscription: string): Promise<void> {
    return unsubscribe(this.#line, subscription);
  }

  /**
   * Waits for the messages in hand and then for unconfirmed sends, each for up to `closeTimeoutMs`, so a listener
   * should call it without awaiting it. Rejects only if acknowledgements may not have reached the broker.
   */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  protected override sessionForConsumer(): SessionState {
    return new SessionState(this.#line, "auto", this.#own.consumers);
  }

  async #close(): Promise<void> {
    const line = this.#line;
    const failures = await Promise.all(Array.from(this.#sessions, (session) => session.closeConsumers()));
    const sent = within(line.settings.closeTimeoutMs, this.#outboxes.emptied()).catch(ignore);
    await Promise.all([sent, ...Array.from(this.#sessions, (session) => session.closeSenders())]);
    await line.close();
    const failure = failures.find((error) => error !== undefined);
    if (failure !== undefined) throw failure;
  }

  #parts(mode: Mode): SessionParts {
    this.#own.requireOpen();
    return { state: new SessionState(this.#line, mode), outboxes: this.#outboxes, sessions: this.#sessions };
  }

  async #transactedParts(): Promise<[SessionParts, Coordinator]> {
    const parts = this.#parts("transacted");
    const coordinator = new Coordinator(this.#line);
    await coordinator.open();
    parts.state.coordinator = coordinator;
    return [parts, coordinator];
  }

  async #temporary(kind: "queue" | "topic"): Promise<TemporaryDestination> {
    const temporary = new Temporary(this.#line, kind, (error) => this.#line.report(error));
    await temporary.open();
    return temporary;
  }
}
