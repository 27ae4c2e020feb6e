// The operations on a cluster's nodes and shards.

import { z } from "zod";
import { bytes, change, count, destroy, name, read, text, time } from "./form.ts";

const unknown = " Absent if it did not answer.";

const node = z.object({
  node: text("Its name."),
  state: z.enum(["live", "draining", "cut-off", "down"]).describe("Only a live one takes clients and shards."),
  shards: z.array(z.string()).describe("Those that it runs now."),
  release: text("Its version of Waybill."),
  url: text("Where AMQP clients reach it.").optional(),
  adminUrl: text("Where its admin service is.").optional(),
  link: text("Where the other nodes reach it."),
  startedAt: time(`When it started.${unknown}`).optional(),
  connections: count(`Clients that have logged in.${unknown}`).optional(),
  memoryUsedBytes: bytes(`By its process.${unknown}`).optional(),
});

const shard = z.object({
  shard: text("Its name."),
  state: z.enum(["serving", "moving", "opening", "down"]),
  node: text("The node that runs it.").optional(),
  preferred: text("The node that it returns to."),
  log: z.enum(["database", "local", "shared"]).describe("Where its journal is. One that is local cannot move."),
  epoch: count("Rises each time that a node opens it."),
  messages: count(`In all its queues and subscriptions.${unknown}`).optional(),
  inPerSecond: count(`Messages that arrive.${unknown}`).optional(),
  outPerSecond: count(`Messages that are acknowledged.${unknown}`).optional(),
  diskUsedBytes: bytes(`The size of its journal and spill.${unknown}`).optional(),
});

const whichNode = { node: name("the node") };

export const clusterOperations = {
  "cluster.status": read("show the nodes, the shards and what needs attention", {}, [], {
    summary: text("Its state, in a sentence."),
    self: text("The node that answered."),
    format: count("The version of the stored formats."),
    nodes: z.array(node),
    shards: z.array(shard),
    warnings: z.array(z.string()).describe("Each with its remedy."),
  }),
  "cluster.migrate": change(
    "move a shard to another node, where it then stays; sends wait meanwhile",
    { shard: name("the shard"), ...whichNode },
    ["shard", "node"],
    {},
  ),
  "cluster.drain": change(
    "move a node's shards and clients away, until it is resumed or started again",
    whichNode,
    ["node"],
    {},
  ),
  "cluster.resume": change("let a drained node take clients and shards again", whichNode, ["node"], {}),
  "cluster.remove": destroy("forget a node that is gone for good", whichNode, ["node"], {}),
  "cluster.upgrade": destroy(
    "switch to a newer stored format, which older releases cannot read",
    { format: z.int().min(1).optional().describe("the format; by default the newest that every node knows") },
    ["format"],
    {},
  ),
};
