import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { silentLogger } from "../../../src/base/logger.ts";
import { PostgresDatabase } from "../../../src/cluster/database/postgres-database.ts";
import { Database } from "../../../src/store/postgres/database.ts";
import { prepareSchema } from "../../../src/store/postgres/schema.ts";
import { clusterDatabaseContract } from "../../support/cluster-database-contract.ts";
import { type Postgres, startPostgres } from "../../support/postgres.ts";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres[Symbol.asyncDispose]());

clusterDatabaseContract(async (use) => {
  const place = new Database(postgres.freshUrl());
  const connection = await place.connect("test");
  await prepareSchema(connection, "cluster", silentLogger);
  await connection.close();
  const age = async (ms: number) => {
    await postgres.query(`SET search_path = ${place.schema};
      UPDATE uptime SET since = since - interval '${ms} ms'; UPDATE leases SET renewed = renewed - interval '${ms} ms'`);
  };
  await use({
    database: new PostgresDatabase(place, "test"),
    age,
    restart: () => postgres.crashAndRestart(),
    until: (isDone) => vi.waitFor(async () => expect(await isDone()).toBeTruthy(), 60_000),
  });
});

test("F17: an owner that froze in the middle of a write does not keep its shard from being taken", async () => {
  const place = new Database(postgres.freshUrl());
  const frozen = await place.connect("appends s");
  await prepareSchema(frozen, "cluster", silentLogger);
  const session = await new PostgresDatabase(place, "b").connect({ topic: "nodes", onNotice() {}, onBroken() {} });
  await session.place("s", 0, {}, "a");
  await frozen.query("BEGIN; SELECT hold_shard(id, 1) FROM shards");
  expect(await session.place("s", 1, {}, "b")).toBeUndefined();
  await frozen.ended;
  expect(await session.place("s", 1, {}, "b")).toMatchObject({ epoch: 2 });
  session.close();
});
