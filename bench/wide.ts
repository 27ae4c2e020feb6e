// Each shape of traffic through each way into Waybill, beside the faster of RabbitMQ and Artemis.

import { BROKERS, type Broker } from "./brokers.ts";
import { THROUGH_RELAY } from "./cluster.ts";
import { formatNumber, formatTable } from "./format.ts";
import { measure, type Plan } from "./measure.ts";
import { WAYBILL_ON_POSTGRES } from "./postgres.ts";
import type { BrokerResult } from "./results.ts";
import { loadsOfShape, type ShapedLoad } from "./shapes.ts";

interface Way {
  broker: Broker;
  /** Its form of a load, if it has one. */
  adapt?(load: ShapedLoad): ShapedLoad | undefined;
}

const WAYS = {
  waybill: { broker: BROKERS.waybill },
  // It has no transactions over AMQP 1.0.
  rabbitmq: { broker: BROKERS.rabbitmq, adapt: (load) => (load.options.transaction ? undefined : load) },
  artemis: { broker: BROKERS.artemis },
  stomp: {
    broker: { ...BROKERS.waybill, name: "STOMP" },
    adapt: (load) =>
      load.isPlain ? { ...load, service: "stomp", options: { ...load.options, protocol: "stomp" } } : undefined,
  },
  websocket: {
    broker: { ...BROKERS.waybill, name: "WebSocket" },
    adapt: (load) => ({ ...load, service: "web", options: { ...load.options, websocket: true } }),
  },
  postgres: { broker: { ...WAYBILL_ON_POSTGRES, name: "On PostgreSQL" } },
  cluster: { broker: THROUGH_RELAY },
} satisfies Record<string, Way>;

type WayId = keyof typeof WAYS;
export const WAY_IDS = Object.keys(WAYS) as WayId[];

export interface WidePlan extends Omit<Plan, "loads"> {
  shapes: string[];
  ways: WayId[];
}

export async function measureWidely(plan: WidePlan): Promise<{ table: string; ok: boolean }> {
  const loads = plan.shapes.flatMap(loadsOfShape);
  const ways = plan.ways.map((id): [WayId, Way] => [id, WAYS[id]]);
  for (const [, { broker }] of ways) await broker.install?.();
  const results: Partial<Record<WayId, BrokerResult>> = {};
  for (const [id, { broker, adapt = (load: ShapedLoad) => load }] of ways) {
    const own = loads.flatMap((load) => adapt(load) ?? []);
    if (own.length > 0) results[id] = await measure(broker, { ...plan, loads: own });
  }

  const rows = loads.map(({ id, title }) => {
    const rateOf = (way: WayId) => results[way]?.loads[id]?.median?.rate ?? 0;
    const cellOf = (way: WayId) => {
      const result = results[way]?.loads[id];
      return result?.fault === undefined ? (result ? formatNumber(rateOf(way)) : "") : `FAULT: ${result.fault}`;
    };
    const ratio = rateOf("waybill") / Math.max(rateOf("rabbitmq"), rateOf("artemis"));
    const verdict = Number.isFinite(ratio) && ratio > 0 ? `${formatNumber(ratio)}${ratio < 1 ? " BEHIND" : ""}` : "";
    return [title, ...plan.ways.map(cellOf), verdict];
  });
  const header = ["Shape, in msg/s", ...ways.map(([, { broker }]) => broker.name), "× the faster rival"];
  const ok = Object.values(results).every(({ loads }) => Object.values(loads).every(({ fault }) => !fault));
  return { table: formatTable(header, rows), ok };
}
