// Times RabbitMQ's shovel as it drains a backlog from a quorum queue on one node into a quorum queue on another.
// It acknowledges on each confirm, which is its safest mode and gives at-least-once.

import { LOOPBACK } from "../test/support/peers/peer.ts";
import { installRabbitMq, type RabbitMq, startRabbitMq } from "../test/support/peers/rabbitmq.ts";
import type { Pinning } from "./machine.ts";
import { moveMessages } from "./move-messages.ts";
import { median } from "./results.ts";

interface ShovelPlan extends Pinning {
  count: number;
  size: number;
  repeats: number;
}

const LONGEST_RUN_MS = 120_000;

/** In messages a second. An unmeasured run comes first. */
export async function measureShovel(plan: ShovelPlan): Promise<{ rate: number; version: string }> {
  const queues = Array.from({ length: 1 + plan.repeats }, (_, i) => `run${i}`);
  const destinations = queues.map((name) => ({ name, topic: false, durable: true, consumers: 1 }));
  await installRabbitMq();
  const starting = startRabbitMq({ cpu: plan.clientCpu, destinations });
  // Its failure is met below.
  starting.catch(() => {});
  await using source = await startRabbitMq({ cpu: plan.brokerCpu, destinations }, ["rabbitmq_shovel"]);
  await using target = await starting;
  const rates: number[] = [];
  for (const queue of queues) rates.push(await shovel(source, target, queue, plan));
  return { rate: median(rates.slice(1)), version: source.version };
}

async function shovel(source: RabbitMq, target: RabbitMq, queue: string, plan: ShovelPlan): Promise<number> {
  const { count, size } = plan;
  const load = { address: `/queues/${queue}`, count, size };
  const loginOf = (node: RabbitMq) => ({ ...node, ports: { amqp: node.port } });
  await moveMessages(loginOf(source), { ...load, consumers: 0 }, plan.clientCpu);

  // The default protocol and prefetch. Ten times the prefetch took no less CPU time for each message.
  const definition = {
    "src-uri": "amqp://",
    "src-queue": queue,
    "src-predeclared": true,
    "src-delete-after": count,
    "dest-uri": `amqp://${target.user}:${target.password}@${LOOPBACK}:${target.port}`,
    "dest-queue": queue,
    "dest-predeclared": true,
    "ack-mode": "on-confirm",
  };
  const [startedAt, endedAt] = await Promise.all([
    timeOfNext(target, /authenticated and granted access/),
    timeOfNext(source, /transfer is completed/),
    source.control("set_parameter", "shovel", queue, JSON.stringify(definition)),
  ]);
  await moveMessages(loginOf(target), { ...load, producers: 0 }, plan.brokerCpu);
  return (1000 * count) / (endedAt - startedAt);
}

/** Reading the log costs the nodes nothing, as asking them for their queues' lengths would. */
async function timeOfNext({ server }: RabbitMq, line: RegExp): Promise<number> {
  const from = server.output.length;
  await server.until(`log ${line}`, () => line.test(server.output.slice(from)), LONGEST_RUN_MS);
  return performance.now();
}
