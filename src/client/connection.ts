// A client's connection to a broker, as the command line uses it.

import { randomUUID } from "node:crypto";
import { Condition } from "../amqp/conditions.ts";
import { Connection, type ConnectionHandler } from "../amqp/connection.ts";
import { ClientHandshake, type Credentials } from "../amqp/handshake.ts";
import type { Ending } from "../amqp/link.ts";
import type { Receiver } from "../amqp/receiver.ts";
import type { Sender } from "../amqp/sender.ts";
import type { Session } from "../amqp/session.ts";
import { SystemClock } from "../base/clock.ts";
import { SocketTransport } from "../base/socket-transport.ts";
import { printable } from "../base/text.ts";
import { connectionFailure, refusal } from "./failures.ts";
import { Inbox, type ReceivedMessage } from "./inbox.ts";
import { encodeMessage, type OutgoingMessage } from "./message.ts";
import { Outbox } from "./outbox.ts";

export type { ReceivedMessage };

const OPEN_TIMEOUT_MS = 30_000;
const IDLE_TIMEOUT_MS = 60_000;

export interface ConnectOptions extends Credentials {
  readonly host: string;
  readonly port: number;
}

export function connect(options: ConnectOptions): Promise<ClientConnection> {
  return new Promise((resolve, reject) => {
    const connection: ClientConnection = new ClientConnection(options, (error) =>
      error ? reject(error) : resolve(connection),
    );
  });
}

export class ClientConnection implements ConnectionHandler {
  readonly #clock = new SystemClock();
  readonly #place: string;
  readonly #transport: SocketTransport;
  readonly #connection: Connection;
  readonly #outboxes = new Map<string, Outbox>();
  #session!: Session;
  /** Whoever waits for the connection to open, or to close. */
  #answer: (error?: Error) => void;
  #ending: Ending | undefined;

  constructor(options: ConnectOptions, opened: (error?: Error) => void) {
    const { host, port } = options;
    this.#place = printable(`${host}:${port}`);
    this.#transport = new SocketTransport();
    this.#transport.socket.connect({ host, port });
    const open = { containerId: `waybill-client-${randomUUID()}`, hostname: host };
    const handshake = new ClientHandshake(options);
    this.#connection = new Connection(
      this.#transport,
      this.#clock,
      { handshake, open, idleTimeoutMs: IDLE_TIMEOUT_MS },
      this,
    );
    this.#transport.start(this.#connection);
    const description = `nothing answered within ${OPEN_TIMEOUT_MS} ms. Check that a broker runs there.`;
    const timer = this.#clock.after(OPEN_TIMEOUT_MS, () =>
      this.#connection.abort({ condition: Condition.resourceLimitExceeded, description }),
    );
    this.#answer = (error) => {
      timer.cancel();
      opened(error);
    };
  }

  /** Resolves once the broker has confirmed the message. */
  async send(address: string, message: OutgoingMessage): Promise<void> {
    this.#requireOpen();
    let outbox = this.#outboxes.get(address);
    if (outbox === undefined || outbox.ended) {
      outbox = new Outbox(this.#session.newSender(randomUUID()), address, this.#explain);
      this.#outboxes.set(address, outbox);
    }
    await outbox.send(encodeMessage(message, `ID:${randomUUID()}`, this.#clock.now()));
  }

  /** Ends after `count` messages, or when the signal aborts. */
  receive(address: string, { count, signal }: { count: number; signal?: AbortSignal }): AsyncIterable<ReceivedMessage> {
    this.#requireOpen();
    return new Inbox(this.#session.newReceiver(randomUUID()), address, count, this.#explain).messages(signal);
  }

  /** Resolves once the broker has stored every acknowledgement. Messages not accepted go back to their queue. */
  async close(): Promise<void> {
    this.#requireOpen();
    await new Promise<void>((resolve, reject) => {
      this.#answer = (error) => (error === undefined ? resolve() : reject(error));
      this.#connection.close();
    });
  }

  onHandshakeDone(): void {
    this.#connection.open();
  }

  onOpen(): void {
    this.#session = this.#connection.beginSession();
    this.#answer();
  }

  onLink(link: Sender | Receiver): void {
    link.close({ condition: Condition.notAllowed, description: "A client takes no links that it did not ask for." });
  }

  onClosed(ending: Ending): void {
    this.#ending = ending;
    this.#answer(ending.orderly ? undefined : this.#explain(ending));
  }

  #requireOpen(): void {
    if (this.#ending !== undefined) throw this.#explain(this.#ending);
  }

  readonly #explain = ({ closed, error }: Ending): Error =>
    closed ? refusal(error) : connectionFailure(this.#place, error, this.#transport.error);
}
