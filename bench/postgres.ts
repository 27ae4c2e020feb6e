// Durable messages on PostgreSQL: Waybill's log beside Artemis's JDBC store, and beside RabbitMQ's quorum queue.
// A database has its default settings and shares its broker's core, so that every contender has one core in all.

import { startArtemis } from "../test/support/peers/artemis.ts";
import { type Postgres, startPostgres } from "../test/support/postgres.ts";
import { BROKERS, type Broker } from "./brokers.ts";
import { formatMetric, formatNumber, formatTable } from "./format.ts";
import { type Load, runsOn } from "./loads.ts";
import { measure, type Plan } from "./measure.ts";
import type { BrokerResult } from "./results.ts";

export const POSTGRES_RIVALS = ["rabbitmq", "artemis"] as const;

export interface PostgresPlan extends Plan {
  rivals: readonly (typeof POSTGRES_RIVALS)[number][];
}

/** How many times as fast Waybill aims to be on L2. */
const TARGETS = { rabbitmq: 3, artemis: 10 };

export const WAYBILL_ON_POSTGRES = onPostgres("Waybill on PostgreSQL", 4, (options, { url }) =>
  BROKERS.waybill.start({ ...options, settings: { "store.url": url, ...options.settings } }),
);

const CONTENDERS: Record<"waybill" | keyof typeof TARGETS, Broker> = {
  waybill: WAYBILL_ON_POSTGRES,
  rabbitmq: { ...BROKERS.rabbitmq, name: "RabbitMQ, quorum queue" },
  artemis: onPostgres("Artemis on PostgreSQL", 60, (options, { env }) =>
    startArtemis({
      ...options,
      jdbcUrl: `jdbc:postgresql://${env.PGHOST}:${env.PGPORT}/${env.PGDATABASE}?user=${env.PGUSER}`,
    }),
  ),
};

export async function measurePostgres(plan: PostgresPlan): Promise<{ table: string; ok: boolean }> {
  for (const id of plan.rivals) await BROKERS[id].install();
  const results = new Map<keyof typeof CONTENDERS, BrokerResult>();
  for (const id of ["waybill", ...plan.rivals] as const) {
    const loads = plan.loads.filter((load) => runsOn(load, id));
    if (loads.length > 0) results.set(id, await measure(CONTENDERS[id], { ...plan, loads }));
  }

  const cellsOf = (load: Load, id: keyof typeof CONTENDERS): string[] => {
    const { median, fault } = results.get(id)!.loads[load.id]!;
    if (median === undefined) return [`FAULT: ${fault}`];
    const cells = [formatNumber(median.rate), formatMetric("p50_us", median.p50_us)];
    cells.push(formatNumber(median.broker_cpu_us_per_msg));
    const ours = results.get("waybill")!.loads[load.id]!.median;
    if (id === "waybill" || ours === undefined) return cells;
    const ratio = ours.rate / median.rate;
    const verdict = load.id === "L2" ? ` (${TARGETS[id]}) ${ratio >= TARGETS[id] ? "met" : "MISSED"}` : "";
    return [...cells, `${formatNumber(ratio)}${verdict}`];
  };
  const rows = plan.loads.flatMap((load) =>
    [...results]
      .filter(([id]) => runsOn(load, id))
      .map(([id, { version }]) => [`${load.id} ${load.title}`, CONTENDERS[id].name, version, ...cellsOf(load, id)]),
  );
  const header = ["Load", "Broker", "Version", "msg/s", "Median latency", "Broker's CPU, µs/msg", "Times (target)"];
  const ok = [...results.values()].every(({ loads }) => Object.values(loads).every(({ fault }) => fault === undefined));
  return { table: formatTable(header, rows), ok };
}

function onPostgres(
  name: string,
  warmupSeconds: number,
  start: (options: Parameters<Broker["start"]>[0], postgres: Postgres) => ReturnType<Broker["start"]>,
): Broker {
  return {
    name,
    warmupSeconds,
    async start(options) {
      const postgres = await startPostgres({}, { cpu: options.cpu });
      try {
        const { server_version: release } = (await postgres.query("SHOW server_version"))[0]!;
        const peer = await start(options, postgres);
        return {
          ...peer,
          version: `${peer.version}, PostgreSQL ${String(release).split(" ")[0]}`,
          async [Symbol.asyncDispose]() {
            await using _ = postgres;
            await peer[Symbol.asyncDispose]();
          },
        };
      } catch (error) {
        await postgres[Symbol.asyncDispose]();
        throw error;
      }
    },
  };
}
