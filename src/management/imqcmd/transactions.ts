// `imqcmd ... txn`

import { createHash } from "node:crypto";
import { WaybillError } from "../../base/errors.ts";
import { Table } from "../../protocols/openmq/admin/graph-writer.ts";
import { type AdminRequest, TransactionState } from "../../protocols/openmq/admin/messages.ts";
import { int, long } from "../../protocols/openmq/wire/properties.ts";
import { allItems } from "../table/all-items.ts";
import type { Manage, OutputOf } from "../table/index.ts";
import { acting, CONFIRMED, required, unlessGone, type Verbs } from "./verb.ts";

type Transaction = OutputOf<"transaction.show">;

export const transactionVerbs: Verbs = {
  async getTransactions(request, manage) {
    if (!request.properties.has("JMQTransactionID")) return (await transactionsOf(manage)).map((one) => tableOf(one));
    const shown = await manage("transaction.show", { id: await idIn(request, manage) });
    const id = shown.connection;
    return [tableOf(shown, id === undefined ? undefined : await unlessGone(manage("connection.show", { id })))];
  },
  commitTransaction: acting(async (request, manage) =>
    manage("transaction.commit", { id: await idIn(request, manage), ...CONFIRMED }),
  ),
  rollbackTransaction: acting(async (request, manage) =>
    manage("transaction.rollback", { id: await idIn(request, manage), ...CONFIRMED }),
  ),
};

export async function transactionsOf(manage: Manage): Promise<Transaction[]> {
  const all: Transaction[] = [];
  for (const { id } of await allItems((page) => manage("transaction.list", page))) {
    const shown = await unlessGone(manage("transaction.show", { id }));
    if (shown) all.push(shown);
  }
  return all;
}

/** `imqcmd` takes only a long. That of a prepared transaction is the same after a restart. */
function numberOf(id: string): bigint {
  return createHash("sha256").update(id).digest().readBigUInt64BE() >> 1n;
}

async function idIn({ properties }: AdminRequest, manage: Manage): Promise<string> {
  const wanted = required(properties.long("JMQTransactionID"), "transaction");
  const found = (await allItems((page) => manage("transaction.list", page))).find(({ id }) => numberOf(id) === wanted);
  if (found) return found.id;
  throw new WaybillError("NOT_FOUND", `There is no transaction ${wanted}. See the ids with \`list txn\`.`);
}

function tableOf(
  { id, state, user, connection, since, work }: Transaction,
  client?: OutputOf<"connection.show">,
): Table {
  const sum = (part: "sent" | "acknowledged") => int(work.reduce((total, one) => total + one[part], 0));
  return new Table({
    type: int(0),
    txnid: String(numberOf(id)),
    xid: state === "prepared" ? id : undefined,
    state: int(TransactionState[state]),
    user,
    timestamp: long(Math.round(since)),
    connectionid: connection === undefined ? undefined : long(connection),
    connection: client?.peer && `${client.user}@${client.peer}`,
    clientid: client?.clientId,
    nmsgs: sum("sent"),
    nacks: sum("acknowledged"),
  });
}
