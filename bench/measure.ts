// Starts one broker, warms it up, puts it under each load several times, and stops it.

import type { Destination } from "../test/support/peers/peer.ts";
import { amqpLoad } from "../test/support/tools/amqp-load.ts";
import type { Broker, WaybillOptions } from "./brokers.ts";
import { formatMetric } from "./format.ts";
import { type Load, metricsOf } from "./loads.ts";
import type { Pinning } from "./machine.ts";
import { type BrokerResult, faultOf, type Run, summarise } from "./results.ts";

export interface Plan extends Pinning, WaybillOptions {
  loads: readonly Load[];
  seconds: number;
  repeats: number;
  /** Replaces each broker's own warm-up time. */
  warmupSeconds?: number;
}

interface Step {
  load: Load;
  measured: boolean;
  seconds: number;
  destination: Destination;
}

// Each run starts with unmeasured traffic, so that it does not pay for connecting or for the run before it.
const LEAD_IN_SECONDS = 1;
// A compiler tunes code to what it has seen. After a second round it has seen every load.
const WARMUP_ROUNDS = 2;

export async function measure(broker: Broker, plan: Plan): Promise<BrokerResult> {
  const client = await amqpLoad();
  const steps = stepsOf(plan, plan.warmupSeconds ?? broker.warmupSeconds);
  const { brokerCpu: cpu, nodeFlags, settings } = plan;
  await using peer = await broker.start({ cpu, nodeFlags, settings, destinations: steps.map((s) => s.destination) });
  console.error(`${broker.name} ${peer.version}`);

  const { user, password, pid } = peer;
  const done: (Step & { run: Run })[] = [];
  for (const step of steps) {
    const { load, measured, seconds, destination } = step;
    const port = load.service === undefined ? peer.port : peer.otherPorts![load.service]!;
    const timing = { seconds, warmup: measured ? LEAD_IN_SECONDS : 0 };
    const run = await client
      .run({ ...load.options, ...peer.addressesOf(destination), ...timing, port, user, password, pid }, plan.clientCpu)
      .catch((error: Error) => ({ error: error.message.replaceAll("\n", " ").trim() }));
    done.push({ ...step, run });
    console.error(`  ${load.id}${measured ? "" : " (warm-up)"}: ${progressOf(load, run)}`);
  }

  const runsOf = (load: Load, measured: boolean) =>
    done.filter((step) => step.load === load && step.measured === measured).map(({ run }) => run);
  const loads = plan.loads.map((load) => [load.id, summarise(runsOf(load, true), runsOf(load, false))]);
  return { version: peer.version, loads: Object.fromEntries(loads) };
}

// Loads take turns within a round, so that a noisy spell spoils one run of each and not every run of one.
function stepsOf({ loads, seconds, repeats }: Plan, warmupSeconds: number): Step[] {
  const warmup = { measured: false, seconds: warmupSeconds / WARMUP_ROUNDS / loads.length };
  const rounds = [
    ...Array.from({ length: warmupSeconds > 0 ? WARMUP_ROUNDS : 0 }, () => warmup),
    ...Array.from({ length: repeats }, () => ({ measured: true, seconds })),
  ];
  return rounds.flatMap((round, number) =>
    loads.map((load) => {
      const { topic = false, durable = false, consumers = 1 } = load.options;
      // A destination of its own: the last acknowledgements of a run may be cut off when the client exits.
      const name = `${load.id}-run${number}${load.queuePerProducer ? "-%d" : ""}`;
      return { ...round, load, destination: { name, topic, durable, consumers, service: load.service } };
    }),
  );
}

function progressOf(load: Load, run: Run): string {
  const fault = faultOf(run);
  if ("error" in run || fault !== undefined) return `FAULT: ${fault}`;
  return metricsOf(load)
    .map((metric) => formatMetric(metric, run[metric]))
    .join(", ");
}
