// The clients of one scenario, and the five checks that end every scenario:
//   1. each confirmed message was consumed, is stored, or was removed for a recorded reason;
//   2. nothing comes that was never sent, was rolled back or was consumed, and a repeat is marked;
//   3. each sender's order is kept;
//   4. traffic resumes;
//   5. reported counts are what can be drained, and memory, disk and handles fall back to their idle level.

import { once } from "node:events";
import { readdirSync, readlinkSync } from "node:fs";
import { connect as dial, type Socket } from "node:net";
import { join } from "node:path";
import type { Connection, ConnectionOptions } from "rhea";
import { expect } from "vitest";
import type { BrokerProcess } from "../../../support/broker-process.ts";
import { probe } from "../../../support/probe.ts";
import { connectRhea } from "../../../support/rhea-connection.ts";
import { MIB } from "../../../support/sizes.ts";
import type { Headers } from "../../../support/stomp-frames.ts";
import { eventually } from "../../../support/until.ts";
import { Consumer, type ConsumerOptions, Producer, type SendOptions } from "./amqp-clients.ts";
import { Audit } from "./audit.ts";
import { StompClient } from "./stomp-client.ts";

/** A broker that has loaded all its features holds about 30 MiB. */
const IDLE_MEMORY_BYTES = 56 * MIB;
/** A quiet store does not tidy up for less than 1 MiB. */
const IDLE_DISK_BYTES = 2 * MIB;

type Dialling = Partial<ConnectionOptions> & { via?: BrokerProcess };

export abstract class Scene {
  audit = new Audit();
  readonly #sockets = new Set<Socket>();

  /** The one that clients reach by default. */
  abstract get broker(): BrokerProcess;

  /** On a connection to the admin service that does not linger. */
  ask(path: string, body?: object, { ports, user, password } = this.broker): Promise<Response> {
    return fetch(`http://127.0.0.1:${ports.admin}${path}`, {
      headers: { authorization: `Basic ${btoa(`${user}:${password}`)}`, connection: "close" },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
  }

  /** An operation of the management API. */
  async manage(operation: string, input: object = {}, via = this.broker) {
    const response = await this.ask(`/api/${operation.replace(".", "/")}`, input, via);
    const answer = await response.json();
    if (!response.ok) throw new Error(`${operation}: ${answer.error.message}`);
    return answer;
  }

  async depthOf(name: string): Promise<number> {
    return (await this.manage("queue.show", { name })).messages;
  }

  async connect({ via = this.broker, ...options }: Dialling = {}): Promise<Connection> {
    const connection = await connectRhea(via, { container_id: "scene", tcp_no_delay: true, ...options });
    this.#own(connection.socket);
    return connection;
  }

  /** With no address, each message names its own. */
  async producer(address = "", connection?: Connection): Promise<Producer> {
    const producer = new Producer(connection ?? (await this.connect()), this.audit, address);
    await new Promise((resolve, reject) => {
      const fail = () => reject(new Error("The connection ended before the producer was attached."));
      producer.link.once("sender_open", resolve);
      producer.connection.once("disconnected", fail).once("connection_close", fail);
      if (!producer.connection.is_open()) fail();
    });
    return producer;
  }

  async send(address: string, count = 1, options: SendOptions = {}): Promise<string[]> {
    const producer = await this.producer(address);
    const ids = await producer.send(count, options);
    producer.connection.close();
    return ids;
  }

  async consumer(address: string, options: ConsumerOptions = {}, connection?: Connection): Promise<Consumer> {
    const consumer = new Consumer(connection ?? (await this.connect()), this.audit, address, options);
    await once(consumer.link, "receiver_open");
    return consumer;
  }

  /** Consumes all that is on offer, for good. */
  async drain(address: string, options: ConsumerOptions = {}): Promise<string[]> {
    const consumer = await this.consumer(address, options);
    const ids = await consumer.drain();
    await consumer.close();
    consumer.connection.close();
    return ids;
  }

  /** A durable subscription whose client is away. */
  async subscribe(topic: string, subscription: string): Promise<void> {
    const { connection } = await this.consumer(topic, { subscription, credit: 0 });
    connection.close();
    await once(connection, "connection_close");
  }

  stranger(): StompClient {
    const client = new StompClient(this.broker.ports.stomp, this.audit);
    this.#own(client.socket);
    return client;
  }

  async stomp(headers: Headers = {}): Promise<StompClient> {
    const { user: login, password: passcode } = this.broker;
    const client = this.stranger();
    expect(await client.ask("CONNECT", { "accept-version": "1.2", login, passcode, ...headers })).toBe("done");
    return client;
  }

  socket(service: string): Socket {
    const socket = dial({ host: "127.0.0.1", port: this.broker.ports[service], noDelay: true });
    this.#own(socket);
    return socket.on("error", () => {});
  }

  /** The broker's descriptors, and what each stands for. */
  handles(): { fd: string; target: string }[] {
    const directory = `/proc/${this.broker.pid}/fd`;
    return readdirSync(directory).flatMap((fd) => {
      try {
        return { fd, target: readlinkSync(join(directory, fd)) };
      } catch {
        // It has just been closed.
        return [];
      }
    });
  }

  /** Makes the five checks, and leaves the broker empty for the next scenario. */
  async conclude(): Promise<void> {
    try {
      this.hangUp();
      await eventually(async () => expect((await this.manage("broker.show")).connections).toBe(0));
      await this.send("resumed");
      await this.#drainAll();
      expect(this.audit.findings()).toEqual([]);
      this.hangUp();
      await eventually(() => this.expectIdle());
    } finally {
      this.audit = new Audit();
    }
  }

  hangUp(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#sockets.clear();
  }

  protected async expectIdle(): Promise<void> {
    await this.manage("broker.compact");
    const totals = await this.manage("broker.show");
    expect(totals).toMatchObject({ messages: 0, bytes: 0, connections: 0, transactions: 0, pressure: "green" });
    expect(totals.diskUsedBytes).toBeLessThan(IDLE_DISK_BYTES);
    expect(this.handles().filter(({ target }) => target.endsWith("(deleted)"))).toEqual([]);
    if (totals.memoryUsedBytes < IDLE_MEMORY_BYTES) return;
    const { heapUsed, external } = await probe(this.broker);
    expect(heapUsed + external).toBeLessThan(IDLE_MEMORY_BYTES);
  }

  #own(socket: Socket): void {
    this.#sockets.add(socket.on("close", () => this.#sockets.delete(socket)));
  }

  async #drainAll(): Promise<void> {
    for (const { name, messages } of (await this.manage("queue.list", { limit: 1000 })).items) {
      if (messages > 0) expect((await this.drain(name)).length, `messages in ${name}`).toBe(messages);
    }
    for (const { topic, name, selector, messages } of (await this.manage("subscription.list")).items) {
      const ids = await this.drain(`/topic/${topic}`, { subscription: name, selector });
      expect(ids.length, `messages in ${name}`).toBe(messages);
    }
  }
}
