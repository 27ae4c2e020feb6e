// Moves each payment from a queue into PostgreSQL exactly once, wherever a crash falls.
//
// The broker is prepared first and committed first. So a branch that PostgreSQL has prepared is prepared or committed
// at the broker too, and one that it has not is safe to roll back. Recovery therefore needs no log of its own.

import { randomUUID } from "node:crypto";
import { Client, escapeLiteral } from "pg";
import { connect, type Message } from "waybill/client";

// Each worker needs a name of its own, which it keeps across restarts. It recovers only its own branches.
const { BROKER_URL, WORKER = "worker-1", CRASH_AFTER } = process.env;
const prefix = `payments/${encodeURIComponent(WORKER)}/`;

const database = new Client();
await database.connect();
// The lock and the client id are free only once nothing from an earlier run of this worker can still take effect.
await database.query("SELECT pg_advisory_lock(hashtext($1))", [prefix]);
await using connection = await connect(BROKER_URL, { clientId: prefix, redeliveryDelayMs: 5000 });
const session = await connection.xaSession();
const broker = session.resource;

async function recover(): Promise<void> {
  const { rows } = await database.query<{ gid: string }>(
    "SELECT gid FROM pg_prepared_xacts WHERE starts_with(gid, $1) AND database = current_database()",
    [prefix],
  );
  const decided = rows.map(({ gid }) => gid);
  for (const xid of await broker.recover()) {
    if (!xid.startsWith(prefix)) continue;
    await (decided.includes(xid) ? broker.commit(xid) : broker.rollback(xid));
    if (!decided.includes(xid)) console.log("Recovery rolled a payment back");
  }
  for (const xid of decided) {
    await database.query(`COMMIT PREPARED ${escapeLiteral(xid)}`);
    console.log("Recovery committed a payment");
  }
}

/** Returns whether the payment was valid. */
async function book(message: Message): Promise<boolean> {
  try {
    const { account, cents } = message.json<{ account: string; cents: number }>();
    await database.query("INSERT INTO payments (account, cents) VALUES ($1, $2)", [account, cents]);
    return true;
  } catch (error) {
    console.error(`Cannot book ${message.messageId}: ${error}`);
    return false;
  }
}

// A failure between these steps ends the process, and the next start settles what was left.
async function commit(xid: string): Promise<void> {
  await broker.prepare(xid);
  crashAfter("broker-prepare");
  await database.query(`PREPARE TRANSACTION ${escapeLiteral(xid)}`);
  crashAfter("database-prepare");
  await broker.commit(xid);
  crashAfter("broker-commit");
  await database.query(`COMMIT PREPARED ${escapeLiteral(xid)}`);
}

/** Only for the demonstration. */
function crashAfter(step: string): void {
  if (step === CRASH_AFTER) process.kill(process.pid, "SIGKILL");
}

await recover();
// No unique key hides a repeat here.
await database.query("CREATE TABLE IF NOT EXISTS payments (account text NOT NULL, cents bigint NOT NULL)");
const payments = await session.consumer("payments");
for (;;) {
  const xid = prefix + randomUUID();
  await broker.start(xid);
  // A service would wait here for ever. This one stops when the queue is empty.
  const message = await payments.receive({ timeoutMs: 0 });
  await broker.end(xid);
  if (message === undefined) break;
  await database.query("BEGIN");
  if (await book(message)) await commit(xid);
  else await Promise.all([database.query("ROLLBACK"), broker.rollback(xid)]);
}
const { rows } = await database.query("SELECT count(*), coalesce(sum(cents), 0) AS cents FROM payments");
console.log(`Payments booked: ${rows[0].count}, for ${rows[0].cents} cents`);
await database.end();
