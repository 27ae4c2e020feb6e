// Times exactly-once forwarding as it drains a backlog from one Waybill into another, near and far apart.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { manageAt } from "../src/cli/admin-client.ts";
import { findAdmin } from "../src/cli/find-admin.ts";
import { type BrokerProcess, startBrokerProcess } from "../test/support/broker-process.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatNumber, formatTable } from "./format.ts";
import { cpuMicroseconds, type Pinning } from "./machine.ts";
import { moveMessages } from "./move-messages.ts";
import { median } from "./results.ts";

export interface ForwardingPlan extends Pinning, WaybillOptions {
  readonly count: number;
  readonly size: number;
  readonly repeats: number;
}

export interface ForwardingResult {
  readonly roundTripMs: number;
  readonly rate: number;
  /** Processor time for each message, in microseconds. */
  readonly nearCpu: number;
  readonly farCpu: number;
}

const FAR_APART = { roundTripMs: 50, target: 50_000 };
const TIMES_SHOVEL = 5;
const POLL_MS = 20;
const LONGEST_RUN_MS = 120_000;

/** Without any added delay, and then with it. An unmeasured run comes first. */
export async function measureForwarding(plan: ForwardingPlan): Promise<ForwardingResult[]> {
  const { nodeFlags, settings } = plan;
  await using near = await startBrokerProcess({ cpu: plan.brokerCpu, nodeFlags, settings });
  await using far = await startBrokerProcess({ cpu: plan.clientCpu, nodeFlags, settings });
  await using distance = await delayingRelay(far.ports.amqp, FAR_APART.roundTripMs / 2);
  await drain(near, far, far.ports.amqp, plan);
  const results: ForwardingResult[] = [];
  for (const roundTripMs of [0, FAR_APART.roundTripMs]) {
    const runs = [];
    for (let i = 0; i < plan.repeats; i++)
      runs.push(await drain(near, far, roundTripMs ? distance.port : far.ports.amqp, plan));
    const middle = (key: "rate" | "nearCpu" | "farCpu") => median(runs.map((run) => run[key]));
    results.push({ roundTripMs, rate: middle("rate"), nearCpu: middle("nearCpu"), farCpu: middle("farCpu") });
  }
  // A clean stop lets --cpu-prof write its file.
  await Promise.all([near.stop(), far.stop()]);
  return results;
}

/** `shovel` is what RabbitMQ moved between two nodes, with no delay added. */
export function formatForwarding(
  results: readonly ForwardingResult[],
  shovel?: { rate: number; version: string },
): string {
  const { roundTripMs: far, target } = FAR_APART;
  const rows = results.map(({ roundTripMs, rate, nearCpu, farCpu }) => [
    `${roundTripMs} ms`,
    `${formatNumber(rate)} msg/s`,
    `${formatNumber(nearCpu)} µs`,
    `${formatNumber(farCpu)} µs`,
    roundTripMs === far ? `${formatNumber(target)} msg/s ${rate >= target ? "met" : "MISSED"}` : "",
  ]);
  const table = formatTable(["Round trip added", "Exactly once", "Sender's CPU", "Receiver's CPU", "Target"], rows);
  if (shovel === undefined) return table;
  const times = results[0]!.rate / shovel.rate;
  const verdict = `${formatNumber(times)} times that (${TIMES_SHOVEL}) ${times >= TIMES_SHOVEL ? "met" : "MISSED"}`;
  return `${table}\n\nThe shovel of RabbitMQ ${shovel.version}, at least once: ${formatNumber(shovel.rate)} msg/s. Waybill: ${verdict}`;
}

/** Throws unless every message is then at the far side once, whole and in order. */
async function drain(near: BrokerProcess, far: BrokerProcess, port: number, plan: ForwardingPlan) {
  const { count, size } = plan;
  const manage = manageAt(await findAdmin({ data: near.dataDir }));
  const name = "forwarded";
  await manage("remote.add", { name, url: `amqp://${far.user}@127.0.0.1:${port}/${name}`, password: far.password });
  await manage("remote.pause", { name });
  await moveMessages(near, { address: name, count, size, consumers: 0 }, plan.clientCpu);

  const before = { near: cpuMicroseconds(near.pid), far: cpuMicroseconds(far.pid), at: performance.now() };
  await manage("remote.resume", { name });
  for (let left = count; left > 0; ) {
    await sleep(POLL_MS);
    const { messages, lastError } = await manage("remote.show", { name });
    if (lastError !== undefined) throw new Error(lastError);
    if (performance.now() - before.at > LONGEST_RUN_MS) throw new Error(`${messages} messages were not forwarded.`);
    left = messages;
  }
  const rate = (1000 * count) / (performance.now() - before.at);
  const nearCpu = (cpuMicroseconds(near.pid) - before.near) / count;
  const farCpu = (cpuMicroseconds(far.pid) - before.far) / count;
  console.error(`${formatNumber(rate)} msg/s`);
  await manage("remote.remove", { name, confirm: true });
  await moveMessages(far, { address: name, count, size, producers: 0 }, plan.brokerCpu);
  return { rate, nearCpu, farCpu };
}

/** Holds all that passes, either way, for at least so long. It shares the two brokers' cores. */
async function delayingRelay(port: number, delayMs: number) {
  const lead = (from: Socket, to: Socket): void => {
    from.on("data", (bytes: Buffer) => setTimeout(() => to.write(bytes), delayMs + 1));
    from.on("error", () => {}).on("close", () => to.destroy());
  };
  const server = createServer({ noDelay: true }, (client) => {
    const broker = connect({ host: "127.0.0.1", port, noDelay: true });
    lead(client, broker);
    lead(broker, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as AddressInfo).port, [Symbol.asyncDispose]: async () => void server.close() };
}
