// Judges Waybill's figures against a rival's.

import type { BrokerId } from "./brokers.ts";
import { type Load, type Metric, TIMES_ARTEMIS } from "./loads.ts";
import type { Figures } from "./results.ts";

export type RivalId = Exclude<BrokerId, "waybill">;

export interface Verdict {
  /** How many times better Waybill is: below 1, it is behind. */
  ratio: number;
  target: number;
  met: boolean;
}

const BUSY_SHARE_OF_CORE = 0.9;

/** What kept a run from going faster, as far as CPU time tells. Undefined when nothing clearly did. */
export function limitOf(load: Load, figures: Figures): "disk" | "client" | "broker" | undefined {
  // First, because a paced client spins between sends and so always looks busy.
  if (load.diskBound) return "disk";
  if (Math.max(figures.client_cpu, figures.broker_cpu) < BUSY_SHARE_OF_CORE) return undefined;
  return figures.client_cpu > figures.broker_cpu ? "client" : "broker";
}

export function judge(load: Load, metric: Metric, waybill: Figures, rivalId: RivalId, rival: Figures): Verdict {
  const ratio = metric === "rate" ? waybill.rate / rival.rate : rival[metric] / waybill[metric];
  const limit = limitOf(load, waybill);
  // Where the disk or the client is the limit a draw will do, unless Artemis is the load's only yardstick.
  const drawWillDo = load.timesRabbitMq !== undefined && (limit === "disk" || limit === "client");
  const timesArtemis = drawWillDo ? 1 : TIMES_ARTEMIS;
  const target = rivalId === "artemis" ? timesArtemis : load.timesRabbitMq![metric]!;
  return { ratio, target, met: ratio >= target };
}
