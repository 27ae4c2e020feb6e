// The same loads through each way into Waybill, and through RabbitMQ's STOMP plugin.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCertificate } from "../src/security/self-signed.ts";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import { BROKERS } from "./brokers.ts";
import { formatNumber, formatTable } from "./format.ts";
import { type Load, runsOn } from "./loads.ts";
import { measure, type Plan } from "./measure.ts";
import type { BrokerResult, Figures } from "./results.ts";
import { judge } from "./targets.ts";

const DURABLE = { durable: true, size: 1024 };
const LARGE = { durable: true, size: 65536, window: 100, credit: 100 };
const TLS = { tls: true };
const STOMP = { protocol: "stomp" } as const;
const WEBSOCKET = { websocket: true };
const HTTP = { protocol: "http", producers: 50, consumers: 50 } as const;
const BUSY = "Busy: broker, client";
const THREE_TIMES = { timesRabbitMq: { rate: 3 } };

export const PROTOCOL_LOADS: readonly Load[] = [
  { id: "P1", title: "AMQP, transient, 100 B", options: {} },
  { id: "P2", title: "AMQP over TLS, transient, 100 B", service: "amqps", options: TLS },
  { id: "P3", title: "AMQP over TLS, durable, 64 KiB", service: "amqps", options: { ...TLS, ...LARGE } },
  { id: "P4", title: "STOMP, transient, 100 B", service: "stomp", options: STOMP, ...THREE_TIMES },
  { id: "P5", title: "STOMP, durable, 1 KiB", service: "stomp", options: { ...STOMP, ...DURABLE }, ...THREE_TIMES },
  { id: "P6", title: "STOMP, durable, 64 KiB", service: "stomp", options: { ...STOMP, ...LARGE } },
  { id: "P7", title: "AMQP over WebSocket, transient, 100 B", service: "web", options: WEBSOCKET },
  { id: "P8", title: "STOMP over WebSocket, transient, 100 B", service: "web", options: { ...STOMP, ...WEBSOCKET } },
  { id: "P9", title: "AMQP over WebSocket, durable, 64 KiB", service: "web", options: { ...WEBSOCKET, ...LARGE } },
  { id: "P10", title: "HTTP, 50 senders, durable, 1 KiB", service: "web", options: { ...HTTP, ...DURABLE } },
];

export async function measureProtocols(plan: Plan, withRabbitMq: boolean): Promise<{ table: string; ok: boolean }> {
  const shared = withRabbitMq ? plan.loads.filter((load) => runsOn(load, "rabbitmq")) : [];
  if (shared.length > 0) await BROKERS.rabbitmq.install();
  using directory = scratchDirectory("certificate");
  const { certificate, key } = await createCertificate(["localhost"]);
  const pem = join(directory.path, "broker.pem");
  writeFileSync(pem, certificate + key, { mode: 0o600 });

  const waybill = await measure(BROKERS.waybill, { ...plan, settings: { "tls.certificate": pem, ...plan.settings } });
  const rabbitmq = shared.length > 0 ? await measure(BROKERS.rabbitmq, { ...plan, loads: shared }) : undefined;
  const header = ["Load", "Waybill, msg/s", "CPU, µs/msg", BUSY, "RabbitMQ, msg/s", BUSY, "Times (target)"];
  const rows = plan.loads.map((load) => [`${load.id} ${load.title}`, ...cellsOf(load, waybill, rabbitmq)]);
  const results = [...Object.values(waybill.loads), ...Object.values(rabbitmq?.loads ?? {})];
  return { table: formatTable(header, rows), ok: results.every(({ fault }) => fault === undefined) };
}

function cellsOf(load: Load, waybill: BrokerResult, rabbitmq: BrokerResult | undefined): string[] {
  const { median: ours, fault } = waybill.loads[load.id]!;
  if (ours === undefined) return [`FAULT: ${fault}`];
  const cells = [formatNumber(ours.rate), formatNumber(ours.broker_cpu_us_per_msg), busyOf(ours)];
  const theirs = rabbitmq?.loads[load.id];
  if (theirs === undefined) return cells;
  if (theirs.median === undefined) return [...cells, `FAULT: ${theirs.fault}`];
  const { ratio, target, met } = judge(load, "rate", ours, "rabbitmq", theirs.median);
  return [
    ...cells,
    formatNumber(theirs.median.rate),
    busyOf(theirs.median),
    `${formatNumber(ratio)} (${target}) ${met ? "met" : "MISSED"}`,
  ];
}

function busyOf({ broker_cpu, client_cpu }: Figures): string {
  return [broker_cpu, client_cpu].map((share) => `${Math.round(100 * share)}%`).join(", ");
}
