// Has Prometheus's own tool judge the metrics, the alert rules and the dashboard's queries.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { startBroker } from "../../src/broker.ts";
import { ALERTS_FILE, askAdmin, dashboardQueries } from "../support/metrics.ts";
import { testDirectory } from "../support/test-directory.ts";
import { ensureInstalled, PROMTOOL } from "../support/tools/system-packages.ts";

beforeAll(() => ensureInstalled(PROMTOOL));

const promtool = (args: string[], input?: string) => execFileSync("promtool", args, { input, encoding: "utf8" });

function saved(content: object): string {
  const path = join(testDirectory(), "file.yml");
  writeFileSync(path, JSON.stringify(content));
  return path;
}

test("promtool check metrics passes, whatever the destinations are called", async () => {
  const destinations = ['a"b\\', "x} 1 # y", "größe 注文 😀"].map((name) => ({ name }));
  await using broker = await startBroker({ settings: { name: 'b"\\', services: { admin: {} }, destinations } });
  const text = await (await askAdmin(broker, "/metrics")).text();
  expect(text).toContain("注文");
  expect(promtool(["check", "metrics"], text)).toBe("");
});

test("the dashboard's queries are valid", () => {
  const rules = dashboardQueries().map((query, i) => ({
    record: `q${i}`,
    expr: query.replaceAll("$__rate_interval", "1m"),
  }));
  expect(promtool(["check", "rules", saved({ groups: [{ name: "dashboard", rules }] })])).toContain("SUCCESS");
});

/** For each alert: its series, with the values of two hours in which all is well, and of two in which it is not. */
const CASES: Record<string, [series: string, well: string, ill?: string][]> = {
  WaybillDown: [['up{job="waybill"}', "1x120", "0x120"]],
  WaybillDatabaseAway: [["waybill_store_available", "1x120", "0x120"]],
  WaybillShardDown: [['waybill_cluster_shard_up{shard="a"}', "1x120", "0x120"]],
  WaybillStopsSenders: [["waybill_pressure", "0x120", "3x120"]],
  WaybillSlowsSenders: [["waybill_pressure", "0x120", "2x120"]],
  WaybillDiskFilling: [["waybill_store_free_bytes", "100000-1x120", "200-1x120"]],
  WaybillDestinationStuck: [
    ['waybill_destination_oldest_message_age_seconds{name="q"}', "30x120", "0+60x120"],
    ['waybill_destination_paused{name="q"}', "0x120"],
    ['waybill_destination_oldest_message_age_seconds{name="mq.sys.dmq"}', "0+60x120"],
    ['waybill_destination_paused{name="mq.sys.dmq"}', "0x120"],
  ],
  WaybillOverThreshold: [["waybill_over_threshold", "_x120", "1x120"]],
  WaybillMessagesParked: [["waybill_destination_parked_messages", "0x120", "1x120"]],
  WaybillNewDeadMessages: [['waybill_destination_received_messages_total{name="mq.sys.dmq"}', "5x120", "5x115 6x5"]],
  WaybillTransactionsInDoubt: [["waybill_oldest_prepared_transaction_age_seconds", "1x120", "0+60x120"]],
  WaybillConnectionsNearLimit: [
    ["waybill_service_connections", "50x120", "95x120"],
    ["waybill_service_max_connections", "100x120"],
  ],
  WaybillSaturated: [["waybill_busy_seconds_total", "0+30x120", "0+59x120"]],
};

test("each alert fires, alone, for its own trouble, and none when all is well", () => {
  const { rules } = parse(readFileSync(ALERTS_FILE, "utf8")).groups[0];
  expect(rules.map(({ alert }) => alert)).toEqual(Object.keys(CASES));
  const tests = Object.entries(CASES).flatMap(([alert, series]) =>
    [false, true].map((isIll) => ({
      interval: "1m",
      input_series: series.map(([name, well, ill = well]) => ({ series: name, values: isIll ? ill : well })),
      promql_expr_test: [
        {
          expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
          eval_time: "2h",
          exp_samples: isIll ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [],
        },
      ],
    })),
  );
  expect(promtool(["test", "rules", saved({ rule_files: [ALERTS_FILE], tests })])).toContain("SUCCESS");
});
