// The one table of operations. The HTTP API, its OpenAPI document and the command line are all made from it.

import type { z } from "zod";
import { bridgeOperations } from "./bridges.ts";
import { brokerOperations } from "./broker.ts";
import { clientOperations } from "./clients.ts";
import { clusterOperations } from "./cluster.ts";
import { destinationOperations } from "./destinations.ts";
import { fileOperations } from "./files.ts";
import type { Operation } from "./form.ts";
import { memberOperations } from "./members.ts";
import { messageOperations } from "./messages.ts";
import { objectOperations } from "./objects.ts";
import { remoteOperations } from "./remotes.ts";

export const operations = {
  ...brokerOperations,
  ...clusterOperations,
  ...destinationOperations,
  ...memberOperations,
  ...messageOperations,
  ...remoteOperations,
  ...bridgeOperations,
  ...clientOperations,
  ...fileOperations,
  ...objectOperations,
};

export type Operations = typeof operations;
export type OperationName = keyof Operations;
export type InputOf<Name extends OperationName> = z.input<Operations[Name]["input"]>;
export type OutputOf<Name extends OperationName> = z.output<Operations[Name]["output"]>;

/** Runs an operation, wherever the broker is. It rejects with a WaybillError. */
export type Manage = <Name extends OperationName>(name: Name, input: InputOf<Name>) => Promise<OutputOf<Name>>;

export const operationEntries = Object.entries(operations) as [OperationName, Operation][];

export const NOUNS = {
  broker: "see, pause, reload or stop the running broker",
  cluster: "see the nodes and shards of a cluster, move a shard, or drain a node",
  service: "see or pause the services that clients connect to",
  setting: "change settings while the broker runs",
  audit: "see who changed what",
  queue: "see and manage queues",
  topic: "see and manage topics",
  member: "see, add, drain or remove the members of a destination in a cluster",
  subscription: "see and manage subscriptions",
  remote: "see and manage destinations on other brokers",
  bridge: "see and manage bridges to and from any AMQP 1.0 broker",
  message: "browse, move, replay or delete messages",
  scheduled: "see or cancel messages that are not due yet",
  parked: "retry or skip messages that hold up their units of order",
  connection: "see or close connections",
  consumer: "see or close consumers",
  transaction: "see or decide transactions",
};
