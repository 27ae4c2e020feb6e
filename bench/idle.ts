// What an idle connection costs Waybill in memory: one that has logged in and has a consumer waiting.

import { setTimeout as delay } from "node:timers/promises";
import { encodeFrame, loginBytes } from "../test/simulation/scripted-peer.ts";
import { type BrokerProcess, startBrokerProcess } from "../test/support/broker-process.ts";
import type { ByteStream } from "../test/support/byte-stream.ts";
import { frame } from "../test/support/stomp-frames.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import type { WaybillOptions } from "./brokers.ts";
import { greet, makeCertificate } from "./connecting.ts";
import { formatNumber, formatTable, formatVerdict } from "./format.ts";
import { MIB, memoryOf, type Pinning } from "./machine.ts";

export const STANDARD_IDLE_COUNT = 10_000;
const TARGET_KB = 25;
const AT_ONCE = 50;
const SETTLING_MS = 2000;
const HEARTBEAT_MS = 25_000;
const EMPTY_AMQP_FRAME = Buffer.of(0, 0, 0, 8, 2, 0, 0, 0);
const QUEUE = "idle-queue";

/** The broker's answer to the last of the bytes holds `QUEUE`. */
type Greeting = (broker: BrokerProcess, number: number) => Buffer;

const amqp: Greeting = ({ user, password }, number) => {
  const windows = { nextOutgoingId: 0, incomingWindow: 2048, outgoingWindow: 2048 };
  const ends = { source: { kind: "source", address: QUEUE }, target: { kind: "target" } };
  return Buffer.concat([
    loginBytes(user, password),
    encodeFrame({ kind: "open", containerId: `idle-${number}`, idleTimeoutMs: 60_000 }),
    encodeFrame({ kind: "begin", ...windows }),
    encodeFrame({ kind: "attach", name: "consumer", handle: 0, isReceiver: true, ...ends }),
    encodeFrame({ kind: "flow", ...windows, nextIncomingId: 0, handle: 0, deliveryCount: 0, linkCredit: 100 }),
  ]);
};

const stomp: Greeting = ({ user, password }) =>
  Buffer.concat([
    frame("CONNECT", { "accept-version": "1.2", login: user, passcode: password }),
    frame("SUBSCRIBE", { id: 0, destination: `/queue/${QUEUE}`, ack: "client-individual", receipt: QUEUE }),
  ]);

const WAYS = {
  amqp: { title: "AMQP", service: "amqp", greeting: amqp },
  amqps: { title: "AMQP over TLS", service: "amqps", greeting: amqp, isSecure: true },
  stomp: { title: "STOMP", service: "stomp", greeting: stomp },
  ws: { title: "AMQP over WebSocket", service: "web", greeting: amqp, webSocket: "amqp" },
} satisfies Record<string, Way>;

interface Way {
  title: string;
  service: string;
  greeting: Greeting;
  isSecure?: boolean;
  webSocket?: string;
}

export const IDLE_WAYS = Object.keys(WAYS);

export interface IdlePlan extends Pinning, WaybillOptions {
  count: number;
  ways: readonly string[];
}

export async function measureIdle(plan: IdlePlan): Promise<string> {
  const rows: string[][] = [];
  const verdicts: string[] = [];
  for (const id of plan.ways) {
    const way: Way = WAYS[id as keyof typeof WAYS];
    const { before, after } = await measureWay(way, plan);
    const kilobytes = (after - before) / plan.count / 1000;
    const resident = [before, after].map((bytes) => `${formatNumber(bytes / MIB)} MiB`);
    rows.push([way.title, ...resident, `${formatNumber(kilobytes)} KB`]);
    if (plan.count === STANDARD_IDLE_COUNT) verdicts.push(formatVerdict(way.title, kilobytes, TARGET_KB, "KB"));
  }
  return [
    `${plan.count.toLocaleString("en-US")} connections, each logged in and with one waiting consumer.\n` +
      "Memory is the broker's resident set, with no forced collection. The kernel's socket buffers are not in it.",
    formatTable(["Protocol", "Before", "After", "Each"], rows),
    verdicts.join("\n"),
  ].join("\n\n");
}

async function measureWay(way: Way, { count, brokerCpu: cpu, nodeFlags, settings }: IdlePlan) {
  using data = scratchDirectory("idle");
  const tls = await makeCertificate(data.path);
  await using broker = await startBrokerProcess({ dataDir: data.path, cpu, nodeFlags, settings });
  const route = { ...way, port: broker.ports[way.service]!, tls: way.isSecure ? tls : undefined };
  const streams: ByteStream[] = [];
  const resident = async (): Promise<number> => {
    await delay(SETTLING_MS);
    return memoryOf(broker.pid).residentBytes;
  };
  // Opening them all can take longer than the broker lets an AMQP client be silent.
  const heartbeats = setInterval(() => {
    if (way.greeting === amqp) for (const stream of streams) stream.write(EMPTY_AMQP_FRAME);
  }, HEARTBEAT_MS);
  try {
    const before = await resident();
    let next = 0;
    const connectSome = async (): Promise<void> => {
      while (next < count) {
        const stream = await greet(route, way.greeting(broker, next++), QUEUE);
        if (!stream.isOpen) throw new Error("FAULT: a connection was refused. Is `ulimit -n` above their number?");
        streams.push(stream);
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, connectSome));
    const after = await resident();
    if (!streams.every(({ isOpen }) => isOpen))
      throw new Error(`FAULT: connections ended.\n${broker.output().slice(-1000)}`);
    return { before, after };
  } finally {
    clearInterval(heartbeats);
    for (const stream of streams) stream.destroy();
    // A clean stop lets --cpu-prof write its file.
    await broker.stop();
  }
}
