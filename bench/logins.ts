// How long durable messages take to be delivered while a crowd of other clients logs in over and over.

import { execFileSync } from "node:child_process";
import { addUser } from "../src/security/user-edits.ts";
import { encodeFrame, loginBytes } from "../test/simulation/scripted-peer.ts";
import { startBrokerProcess } from "../test/support/broker-process.ts";
import type { Route } from "../test/support/byte-stream.ts";
import { amqpLoad, faultsOf } from "../test/support/tools/amqp-load.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import type { WaybillOptions } from "./brokers.ts";
import { greet, makeCertificate } from "./connecting.ts";
import { formatMetric, formatNumber, formatTable } from "./format.ts";
import type { Pinning } from "./machine.ts";
import { loginOptions } from "./move-messages.ts";

const CROWD = 500;
const HOSTS = 250;
const LOAD = { durable: true, size: 1024, rate: 2000, warmup: 1 };
const [USER, PASSWORD] = ["fleet", "the fleet's password"];

interface Storm {
  title: string;
  crowd: number;
  isSecure?: boolean;
  isGuessing?: boolean;
}

const STORMS: Storm[] = [
  { title: "None", crowd: 0 },
  { title: "Right password", crowd: CROWD },
  { title: "Right password, over TLS", crowd: CROWD, isSecure: true },
  { title: "Wrong passwords", crowd: CROWD, isGuessing: true },
];

export interface LoginsPlan extends Pinning, WaybillOptions {
  seconds: number;
}

export async function measureLogins(plan: LoginsPlan): Promise<string> {
  // The crowd shares a core with the client that times deliveries, and must not take the broker's.
  execFileSync("taskset", ["--all-tasks", "--cpu-list", "--pid", String(plan.clientCpu), String(process.pid)]);
  const rows: string[][] = [];
  for (const storm of STORMS) rows.push(await measureStorm(storm, plan));
  return [
    `${LOAD.rate} durable messages a second, while ${CROWD} clients on ${HOSTS} loopback addresses keep logging in.\n` +
      "The broker, with the thread that hashes passwords, has one core.",
    formatTable(["Storm", "Attempts/s", "Delivered", "Median", "p99", "Longest"], rows),
  ].join("\n\n");
}

async function measureStorm(storm: Storm, plan: LoginsPlan): Promise<string[]> {
  const { seconds, brokerCpu: cpu, nodeFlags, settings } = plan;
  const client = await amqpLoad();
  using data = scratchDirectory("logins");
  const tls = await makeCertificate(data.path);
  await addUser(data.path, USER, { password: PASSWORD });
  await using broker = await startBrokerProcess({ dataDir: data.path, cpu, nodeFlags, settings });
  const route: Route = storm.isSecure ? { port: broker.ports.amqps!, tls } : { port: broker.ports.amqp };

  let isOver = false;
  let started = 0;
  const counts = { admitted: 0, refused: 0 };
  const keepLoggingIn = async (_: unknown, member: number): Promise<void> => {
    while (!isOver) {
      const name = `attempt-${started++}`;
      const login = loginBytes(USER, storm.isGuessing ? name : PASSWORD);
      const greeting = Buffer.concat([login, encodeFrame({ kind: "open", containerId: name })]);
      const stream = await greet({ ...route, from: `127.0.1.${1 + (member % HOSTS)}` }, greeting, "Waybill");
      if (!isOver) counts[stream.isOpen ? "admitted" : "refused"]++;
      stream.destroy();
    }
  };
  const startedAt = performance.now();
  const crowd = Promise.allSettled(Array.from({ length: storm.crowd }, keepLoggingIn));
  const report = await client.run({ ...loginOptions(broker), ...LOAD, seconds }, plan.clientCpu).finally(() => {
    isOver = true;
  });
  const attemptsPerSecond = (1000 * (counts.admitted + counts.refused)) / (performance.now() - startedAt);
  await broker.stop();
  await crowd;

  const misjudged = storm.isGuessing ? counts.admitted : counts.refused;
  const faults = [...faultsOf(report), ...(misjudged > 0 ? [`${misjudged} logins misjudged`] : [])];
  if (faults.length > 0) throw new Error(`FAULT in "${storm.title}": ${faults.join(", ")}`);
  const latencies = [report.p50_us, report.p99_us, report.longest_us].map((time) => formatMetric("p50_us", time));
  return [storm.title, formatNumber(attemptsPerSecond), formatMetric("rate", report.rate), ...latencies];
}
