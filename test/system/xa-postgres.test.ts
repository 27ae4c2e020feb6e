// The XA example against a real PostgreSQL, with the worker, the broker and the database all crashing between steps.

import { Client } from "pg";
import { afterAll, beforeAll, expect, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { addUser } from "../../src/security/user-edits.ts";
import { AMQP_ONLY, startBrokerProcess } from "../support/broker-process.ts";
import { type Postgres, startPostgres } from "../support/postgres.ts";
import { testDirectory } from "../support/test-directory.ts";
import { Child, run } from "../support/tools/child.ts";
import { projectRoot } from "../support/tools/paths.ts";

const WORKER = "examples/xa-postgres/worker.ts";
let postgres: Postgres;

beforeAll(async () => {
  postgres = await startPostgres({ max_prepared_transactions: 4 });
});
afterAll(() => postgres?.[Symbol.asyncDispose]());

async function query(text: string) {
  const { PGHOST: host, PGPORT: port, PGUSER: user } = postgres.env;
  const client = new Client({ host, port: Number(port), user, database: "postgres" });
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

test.each([
  ["broker-prepare", 1, 0, "rolled a payment back"],
  ["database-prepare", 1, 1, "committed a payment"],
  ["broker-commit", 0, 1, "committed a payment"],
])("after everything crashes at %s, each payment is booked once", async (step, inBroker, inDatabase, recovery) => {
  await query("DROP TABLE IF EXISTS payments");
  const dataDir = testDirectory();
  await addUser(dataDir, "ledger", { password: "lasting" });
  // The worker's delay would outlast its run.
  const start = () =>
    startBrokerProcess({
      dataDir,
      settings: { ...AMQP_ONLY, destinations: "[{name: payments, maxRedeliveryDelay: 0}]" },
    });
  const urlOf = ({ ports }) => `amqp://ledger:lasting@127.0.0.1:${ports.amqp}`;
  const worker = (broker, env = {}) =>
    [
      process.execPath,
      ["--import", "tsx", WORKER],
      { cwd: projectRoot, env: { ...postgres.env, BROKER_URL: urlOf(broker), ...env } },
    ] as const;
  const prepared = async (broker) => {
    await using connection = await connect(urlOf(broker));
    const branches = await (await connection.xaSession()).resource.recover();
    return [branches.length, (await query("SELECT FROM pg_prepared_xacts")).length];
  };

  await using first = await start();
  await using sender = await connect(urlOf(first));
  for (const cents of [1, 20, "bad", 300]) await sender.send("payments", { json: { account: "a", cents } });
  await sender.close();
  const crashing = new Child(...worker(first, { CRASH_AFTER: step }));
  expect((await crashing.finish(60_000)).signal, crashing.output).toBe("SIGKILL");
  const [restarted] = await Promise.all([first.kill().then(start), postgres.crashAndRestart()]);

  await using second = restarted;
  expect([await prepared(second), await query("SELECT FROM payments")]).toEqual([[inBroker, inDatabase], []]);
  expect(await run(...worker(second))).toBe(`Recovery ${recovery}\nPayments booked: 3, for 321 cents\n`);
  expect(await prepared(second)).toEqual([0, 0]);
  await using administrator = await connect(urlOf(second), { user: second.user, password: second.password });
  const left = [];
  for (const queue of ["payments", "mq.sys.dmq"]) {
    for await (const message of administrator.browse(queue)) left.push([queue, message.json().cents]);
  }
  expect(left).toEqual([["mq.sys.dmq", "bad"]]);
});
