// The operations on connections, consumers and transactions.

import { z } from "zod";
import { bytes, count, destroy, flag, list, name, read, text, time } from "./form.ts";

const consumer = {
  id: text("Its connection's id, a dot and a number; in a cluster also @ and its shard."),
  queue: text("What it consumes from: a queue's name, or /subscription/ID."),
  address: text("The queue or topic, as clients write it."),
  connection: count("Its connection's id."),
  user: text("Who logged in."),
  peer: text("The client's address.").optional(),
  selector: text("The messages that it takes.").optional(),
  browser: flag("Whether it only looks."),
  state: z
    .enum(["ready", "no-credit", "full", "backup", "overdue", "isolated", "resting", "paused"])
    .describe("Ready is waiting for a message. Full is at its consumerFlowLimit."),
  unsettled: count("Messages that it holds."),
  holdingSince: time("When it got the oldest of those.").optional(),
};

const connection = {
  id: count("New at each start of the broker."),
  node: text("In a cluster, the node that it is connected to.").optional(),
  service: text("The service that it came in by.").optional(),
  user: text("Who logged in."),
  peer: text("The client's address.").optional(),
  clientId: text("As the client gave it."),
  since: time("When it logged in."),
  consumers: count("How many it has."),
  unsettled: count("Messages that they hold."),
};
const whichConnection = { id: z.int().describe("the connection") };

const transaction = {
  id: text("The XA id of a prepared one, and otherwise open-NUMBER; in a cluster also @ and its shard."),
  state: z.enum(["open", "failed", "prepared"]),
  user: text("Who began it."),
  connection: count("Its connection's id, unless it is prepared.").optional(),
  since: time("Its first work, or when it was prepared."),
  messages: count("Sent and acknowledged in it."),
  bytes: bytes("Sent in it."),
};
const whichTransaction = { id: name("the transaction") };

export const clientOperations = {
  "connection.list": list(
    "list the clients that have logged in",
    {
      service: text("only those of this service").optional(),
      search: text("only those whose user, address or client id holds this text").optional(),
    },
    [],
    connection,
    ["id", "node", "service", "user", "peer", "clientId", "since", "consumers", "unsettled"],
  ),
  "connection.show": read("show a connection", whichConnection, ["id"], connection),
  "connection.close": destroy("disconnect a client; what it holds is delivered again", whichConnection, ["id"], {}),

  "consumer.list": list(
    "list the consumers",
    {
      queue: text("only those of this queue, topic or /subscription/ID").optional(),
      connection: z.int().optional().describe("only those of this connection"),
    },
    ["queue"],
    consumer,
    ["id", "address", "user", "peer", "state", "unsettled", "holdingSince", "selector"],
  ),
  "consumer.close": destroy(
    "end one consumer; what it holds is delivered again",
    { id: name("the consumer") },
    ["id"],
    {},
  ),

  "transaction.list": list("list the open and prepared transactions", {}, [], transaction, [
    "id",
    "state",
    "user",
    "connection",
    "since",
    "messages",
  ]),
  "transaction.show": read("show a transaction", whichTransaction, ["id"], {
    ...transaction,
    work: z.array(z.object({ queue: z.string(), sent: z.number(), acknowledged: z.number() })),
  }),
  "transaction.commit": destroy("commit a prepared transaction", whichTransaction, ["id"], {}),
  "transaction.rollback": destroy("roll back an open or prepared transaction", whichTransaction, ["id"], {}),
};
