// Metrics, probes and the backup, over HTTP.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { connect } from "../../src/client/index.ts";
import { clusterFamilies } from "../../src/monitoring/prometheus/families.ts";
import { FileLog } from "../../src/store/file-log.ts";
import { ALERTS_FILE, askAdmin, dashboardQueries } from "../support/metrics.ts";
import { freePorts } from "../support/peers/peer.ts";
import { testDirectory } from "../support/test-directory.ts";
import { projectRoot } from "../support/tools/paths.ts";

const TOKEN = "0123456789abcdef0123456789";
const NO_LOGIN = { headers: {} };
const patiently = { timeout: 100_000 };

const start = (settings = {}, data?: string) =>
  startBroker({ data, settings: { services: { admin: {} }, ...settings } });
const scraped = async (broker) => (await askAdmin(broker, "/metrics")).text();
const namesIn = (text: string) => new Set(text.match(/\b(waybill|process)_[a-z_]+/g));

test("the metrics follow the traffic, and a name stays inside its label", async () => {
  await using broker = await start({ destinations: [{ name: "/queue/>", warnAtMessages: 2 }] });
  await using connection = await connect(broker.url);
  const name = 'a"b\\c} 1';
  for (const text of ["one", "two", "three"]) await connection.send(name, text);
  for await (const _ of connection.messages(name, { limit: 1 }));
  await connection.send("/topic/unheard", "lost");
  await broker.clock.advance(90_000);

  const labels = '{kind="queue",name="a\\"b\\\\c} 1"}';
  const lines = (await scraped(broker)).split("\n");
  expect(lines).toEqual(
    expect.arrayContaining([
      "waybill_messages 2",
      "waybill_clients 1",
      'waybill_service_connections{service="amqp"} 1',
      'waybill_service_received_messages_total{service="amqp"} 4',
      'waybill_service_received_messages_total{service="admin"} 0',
      `waybill_over_threshold${labels} 1`,
      'waybill_discarded_messages_total{reason="no-subscriber"} 1',
      'waybill_discarded_messages_total{reason="expired"} 0',
      `waybill_destination_messages${labels} 2`,
      `waybill_destination_received_messages_total${labels} 3`,
      `waybill_destination_acknowledged_messages_total${labels} 1`,
    ]),
  );
  const age = lines.find((line) => line.startsWith(`waybill_destination_oldest_message_age_seconds${labels}`));
  expect(Number(age.split(" ").at(-1))).toBeGreaterThanOrEqual(89);
});

test("with many destinations each family stands together, and has each of them once", async () => {
  await using broker = await start({ destinations: Array.from({ length: 4500 }, (_, i) => ({ name: `q${i}` })) });
  const families = (await scraped(broker)).split("# HELP ").filter((text) => text.startsWith("waybill_destination_"));
  expect(families.length).toBeGreaterThan(5);
  for (const family of families) {
    const [name] = family.split(" ", 1);
    expect(new Set(family.match(new RegExp(`^${name}\\{.*\\}`, "gm"))).size).toBe(4501);
    expect(family.trimEnd().split("\n")).toHaveLength(4503);
  }
});

test("the dashboard and the alerts use only metrics that exist, and the manual lists exactly those", async () => {
  await using broker = await start();
  const real = namesIn(await scraped(broker));
  for (const [name] of clusterFamilies) real.add(name);
  for (const text of [dashboardQueries().join(), readFileSync(ALERTS_FILE, "utf8")]) {
    expect(namesIn(text).size).toBeGreaterThan(5);
    expect([...namesIn(text)].filter((name) => !real.has(name))).toEqual([]);
  }
  expect(namesIn(readFileSync(join(projectRoot, "docs", "monitoring.md"), "utf8"))).toEqual(real);
});

test("metrics need a login or the token, which opens nothing else, unless that is switched off", async () => {
  const data = testDirectory();
  writeFileSync(join(data, "token"), `\ufeff${TOKEN}\r\n`);
  await using broker = await start({ metrics: { tokenFile: "token" } }, data);
  const statusOf = async (path: string, token: string, method = "GET") =>
    (await askAdmin(broker, path, { method, headers: { authorization: `Bearer ${token}` } })).status;
  expect((await askAdmin(broker, "/metrics", NO_LOGIN)).status).toBe(401);
  expect([await statusOf("/metrics", TOKEN), await statusOf("/metrics", `${TOKEN}x`)]).toEqual([200, 401]);
  expect([await statusOf("/api/broker/show", TOKEN), await statusOf("/api/backup", TOKEN, "POST")]).toEqual([401, 401]);

  await using open = await start({ metrics: { allowAnonymous: true } });
  expect((await askAdmin(open, "/metrics", NO_LOGIN)).status).toBe(200);
  writeFileSync(join(data, "short"), "hunter2");
  await expect(start({ metrics: { tokenFile: join(data, "short") } })).rejects.toThrow(/20 or more[^2]+rand -hex/);
});

test("the probes answer during recovery, on the port that the service then takes over, and follow a quiesce", async () => {
  const [port] = await freePorts(1);
  const probes = () =>
    Promise.all(
      ["/healthz", "/readyz"].map(async (path) => {
        const response = await fetch(`http://127.0.0.1:${port}${path}`);
        return `${response.status} ${(await response.json()).status}`;
      }),
    );
  const { open } = FileLog.prototype;
  let recover: () => void;
  const spy = vi.spyOn(FileLog.prototype, "open").mockImplementationOnce(async function () {
    await new Promise<void>((resolve) => (recover = resolve));
    return open.call(this);
  });
  onTestFinished(() => spy.mockRestore());
  const starting = start({ services: { admin: { port } } }, testDirectory());
  await vi.waitUntil(() => recover, patiently);
  expect(await probes()).toEqual(["200 starting", "503 starting"]);

  recover();
  await using broker = await starting;
  expect(await probes()).toEqual(["200 ready", "200 ready"]);
  await askAdmin(broker, "/api/broker/quiesce", { method: "POST" });
  expect(await probes()).toEqual(["200 not-accepting", "503 not-accepting"]);
});

test("a start that fails gives the probes' port back", async () => {
  const [port] = await freePorts(1);
  const data = testDirectory();
  writeFileSync(join(data, "journal"), "");
  await expect(start({ services: { admin: { port } } }, data)).rejects.toThrow("journal");
  await using broker = await start({ services: { admin: { port } } });
  expect(broker.ports.admin).toBe(port);
});

test("one backup is taken at a time, and one whose reader goes away makes way for the next", async () => {
  await using broker = await start();
  await using connection = await connect(broker.url);
  // More than the sockets between the two will hold.
  await connection.send("q", Buffer.alloc(40 * 2 ** 20));
  const ask = () => askAdmin(broker, "/api/backup", { method: "POST" });
  const first = await ask();
  expect([first.status, (await ask()).status]).toEqual([200, 409]);
  await first.body.cancel();
  const next = await vi.waitUntil(() => ask().then((response) => response.ok && response), patiently);
  expect((await next.arrayBuffer()).byteLength).toBeGreaterThan(40 * 2 ** 20);
  expect(await (await askAdmin(broker, "/api/audit/list")).text()).toContain("Its reader went away");
});
