// An embedded broker and a client of it, for one test.

import { expect, onTestFinished } from "vitest";
import { type SettingsInput, startBroker } from "../../src/broker.ts";
import {
  type ConnectOptions,
  connect,
  type Destination,
  type Message,
  type Messenger,
} from "../../src/client/index.ts";
import { Relay } from "../support/relay.ts";

export async function scene(options: ConnectOptions = {}, settings: SettingsInput = {}) {
  const broker = await startBroker({ settings });
  onTestFinished(() => broker.stop());
  /** What `onError` has been told. */
  const errors = [];
  const open = async (more: ConnectOptions = {}, url: string | string[] = broker.url) => {
    const opened = await connect(url, { onError: (error) => errors.push(error), reconnectDelayMs: 1, ...more });
    onTestFinished(() => opened.close().catch(() => {}));
    return opened;
  };
  const depth = (queue: string) => broker.destination(queue).counts().messages;
  return { broker, errors, open, depth, connection: await open(options) };
}

/** `connection` goes through `relay`, and `direct` does not. */
export async function relayedScene(options: ConnectOptions = {}, settings: SettingsInput = {}) {
  const { connection: direct, ...rest } = await scene({}, settings);
  const relay = await Relay.to(rest.broker.ports.amqp);
  const url = rest.broker.url.replace(/\d+$/, String(relay.port));
  const connection = await rest.open({ closeTimeoutMs: 2000, ...options }, url);
  /** Loses what one end says about the work, cuts the connection, and gives the work's outcome. */
  const losing = async <T>(from: "client" | "broker", work: () => Promise<T>): Promise<T> => {
    void relay.lose(from).then(() => relay.cut());
    return work();
  };
  const reconnect = async (only?: "client") => {
    const { arrivals } = relay;
    relay.cut(only);
    await expect.poll(() => relay.arrivals > arrivals && connection.isConnected, PATIENTLY).toBe(true);
  };
  return { ...rest, direct, relay, url, connection, losing, reconnect };
}

export const PATIENTLY = { timeout: 30_000, interval: 5 };

export async function sendAll(sender: Messenger, to: Destination, texts: string[]): Promise<void> {
  await Promise.all(texts.map((text) => sender.send(to, text)));
}

/** Takes all that a queue has now. */
export async function drain(receiver: Messenger, from: Destination, options = {}): Promise<Message[]> {
  await using consumer = await receiver.consumer(from, options);
  const messages = [];
  for (;;) {
    const next = await consumer.receive({ timeoutMs: 0 });
    if (next === undefined) return messages;
    messages.push(next);
  }
}

export async function texts(messages: Iterable<{ text(): string }> | Promise<Message[]>): Promise<string[]> {
  return Array.from(await messages, (message) => message.text());
}

export function numerals(count: number): string[] {
  return Array.from({ length: count }, (_, index) => String(index));
}

export function failsWith(code: string, message?: string | RegExp) {
  return expect.objectContaining({ code, ...(message && { message: expect.stringMatching(message) }) });
}
