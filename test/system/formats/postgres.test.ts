// The committed dump of format 1, which has the schemas "lone" and "cluster", and a cluster's backup.

import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { decodeArchive } from "../../../src/backup/archive.ts";
import { backUpAtRest, restore, salvage } from "../../../src/backup/at-rest.ts";
import { copyVerified } from "../../../src/backup/verify.ts";
import { silentLogger } from "../../../src/base/logger.ts";
import { startBroker } from "../../../src/broker.ts";
import { Database } from "../../../src/store/postgres/database.ts";
import { prepareSchema } from "../../../src/store/postgres/schema.ts";
import { drain, texts } from "../../client/scene.ts";
import { asAna, expectContents, next, open } from "../../formats/1/contents.ts";
import { pathOf, readFixture, SETTINGS } from "../../formats/1/fixture.ts";
import { factSpaces } from "../../formats/kinds.ts";
import { readFiles, unpack, writeFiles } from "../../formats/pack.ts";
import { type Postgres, startPostgres } from "../../support/postgres.ts";
import { testDirectory } from "../../support/test-directory.ts";
import { run } from "../../support/tools/child.ts";
import { until } from "../../support/until.ts";

const REMEDY = "Run `npm run formats`, or after a release, make a new format";
let postgres: Postgres;
const urlOf = (schema: string) => `${postgres.url}?schema=${schema}`;

beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.[Symbol.asyncDispose]());

async function load(): Promise<void> {
  await postgres.query(`DROP SCHEMA IF EXISTS lone, cluster CASCADE; ${readFixture("postgres.sql")}`);
}

async function expectCluster(url: string, data: string): Promise<void> {
  const [opened, b] = await Promise.all([
    open(data, { cluster: { url, node: "a", failbackAfter: 0 } }),
    startBroker({ data: testDirectory(), settings: { ...SETTINGS, cluster: { url, node: "b", failbackAfter: 0 } } }),
  ]);
  onTestFinished(() => b.stop());
  const { manage } = opened.broker;
  await until(async () =>
    (await manage("cluster.status", {})).shards.every(
      ({ shard, node, state }) => node === shard && state === "serving",
    ),
  );
  const members = (await manage("member.list", { destination: "spread" })).items;
  expect(members.map(({ shard }) => shard)).toEqual(["a", "b"]);

  // The client id was tied to a node that has died.
  await using ana = await asAna(b, { clientId: "tied" });
  await ana.send("spread", { text: "4", unitOfOrder: "routed" });
  expect((await manage("member.list", { destination: "spread" })).items.map(({ messages }) => messages)).toEqual(
    members.map(({ messages }) => messages && 4),
  );
  expect(await next(ana, "spread", 4)).toEqual(["1", "2", "3", "4"]);
  expect(await texts(drain(ana, "/topic/news", { subscription: "reader", shared: true }))).toEqual(["extra"]);
  await expectContents(opened, ["across"]);
  const { resource } = await ana.xaSession();
  await resource.commit("across");
  expect([await drain(ana, "on-a"), await texts(drain(ana, "on-b"))]).toEqual([[], ["ACROSS"]]);
}

test("the dump has every table, column, function and space of facts that the code has", async () => {
  await load();
  const shapeOf = (schema: string) =>
    postgres.query(
      `SELECT concat_ws(' ', table_name, column_name, data_type) AS part FROM information_schema.columns
       WHERE table_schema = $1 AND table_name !~ '^journal_'
       UNION SELECT concat_ws(' ', proname, array_to_string(proargnames, ' ')) FROM pg_proc WHERE pronamespace = $1::regnamespace ORDER BY 1`,
      [schema],
    );
  for (const [schema, use] of [
    ["lone", "broker"],
    ["cluster", "cluster"],
  ] as const) {
    const connection = await new Database(urlOf(`fresh_${schema}`)).connect("test");
    await prepareSchema(connection, use, silentLogger).finally(() => connection.close());
    expect(await shapeOf(schema), REMEDY).toEqual(await shapeOf(`fresh_${schema}`));
  }
  for (const { tablename } of await postgres.query(
    "SELECT tablename FROM pg_tables WHERE schemaname = 'fresh_cluster'",
  )) {
    expect(await postgres.query(`SELECT FROM cluster.${tablename} LIMIT 1`), `${tablename} is empty`).toHaveLength(1);
  }
  const spaces = await postgres.query("SELECT DISTINCT space FROM cluster.facts WHERE value IS NOT NULL");
  expect(spaces.map(({ space }) => space).sort(), REMEDY).toEqual(factSpaces());
});

test("a lone broker's schema of format 1 opens with all that it held", async () => {
  await load();
  const data = testDirectory();
  writeFiles(
    data,
    new Map([...unpack(readFileSync(pathOf("directory")))].filter(([name]) => !name.startsWith("journal"))),
  );
  await expectContents(await open(data, { store: { url: urlOf("lone") } }));
});

test("a cluster's schema of format 1 opens with all that it held", async () => {
  await load();
  await expectCluster(urlOf("cluster"), testDirectory());
});

test("a cluster's backup of format 1 restores with all that it held", async () => {
  const [url, directory] = [urlOf("restored"), testDirectory()];
  await restore(
    { directory, database: { url, isCluster: true } },
    decodeArchive(Readable.from([readFixture("cluster-backup")]), "The backup"),
  );
  await expectCluster(url, directory);
});

test.each([
  ["lone", "UPDATE lone.waybill SET version = 2", /The tables in .* have version 2/],
  ["cluster", "UPDATE cluster.waybill SET version = 2", /The tables in .* have version 2/],
  ["cluster", "UPDATE cluster.cluster SET format = 2", /The cluster in .* has format version 2/],
])("a newer schema is refused untouched: %s, after %s", async (schema, upgrade, cause) => {
  await load();
  await postgres.query(upgrade);
  const dump = async () =>
    (await run("pg_dump", [`--schema=${schema}`], { env: postgres.env })).replace(/^\\(un)?restrict.*/gm, "");
  const before = await dump();
  const [url, directory, isCluster] = [urlOf(schema), testDirectory(), schema === "cluster"];
  const where = { directory, database: { url, isCluster, node: "a" } };
  const agree = async () => {};
  for (const attempt of [
    () => startBroker({ data: directory, settings: isCluster ? { cluster: { url, node: "a" } } : { store: { url } } }),
    () => backUpAtRest(where, (archive) => copyVerified(archive, "The backup", agree)),
    () => restore(where, decodeArchive(Readable.from([readFixture("backup")]), "The backup")),
    ...(isCluster ? [] : [() => salvage(where, agree)]),
  ]) {
    await expect(attempt()).rejects.toThrow(
      new RegExp(`${cause.source}, .* Nothing was changed. Use the newer Waybill`),
    );
  }
  expect((await dump()) === before).toBe(true);
  expect([...readFiles(directory).keys()]).toEqual(["broker.lock"]);
});
