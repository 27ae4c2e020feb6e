// Steps and summaries that the tests of the front and of distributed destinations share.

import { message } from "../messages.ts";
import { manage } from "../operator.ts";
import { SimulatedCluster, type SimulatedNode } from "./simulated-cluster.ts";

/** Long enough for the nodes to have told each other of their consumers. */
export const NEWS_MS = 400;

const PROFILES = [
  { name: "spread", hosts: ["spread"], serverAffinity: false },
  { name: "sticky", hosts: ["sticky"], serverAffinity: false, loadBalancing: false },
  { name: "per-node", hosts: ["per-node"], serverAffinity: false, producerBalancing: "per-node" },
  { name: "sharing", hosts: ["sharing"], clientIdPolicy: "unrestricted", subscriptionSharing: "sharable" },
];

/** The fields of an `open` that ask for a profile. */
export const [SPREAD, STICKY, PER_NODE, SHARING] = PROFILES.map(({ name }) => ({ hostname: name }));

export async function clusterWith(destinations: object[] = [], nodes = ["a", "b", "c"], settings = {}) {
  const cluster = await SimulatedCluster.start({ nodes, settings: { destinations, profiles: PROFILES, ...settings } });
  await cluster.run(NEWS_MS);
  return cluster;
}

/** How many messages each shard has, in the order of the shards' names. */
export function depths(cluster: SimulatedCluster, name = "q", kind = "queue"): number[] {
  return [...cluster.database.tables.shards.keys()].sort().map((shard) => {
    const queues = cluster.ownerOf(shard)?.view.local.get(shard)?.router.catalogue.find({ kind, name })?.queues ?? [];
    return queues.reduce((sum, { messages }) => sum + messages, 0);
  });
}

export async function sender(node: SimulatedNode, address: string | object, open = {}, fields = {}) {
  const link = node.session(open).sender(address, fields);
  await node.until(() => link.credit > 0 || link.detached);
  return link;
}

export async function receiver(node: SimulatedNode, terminus, credit = 1000, open = {}, fields = {}) {
  const link = node.session(open).receiver(terminus, credit, fields);
  await node.until(() => link.attached);
  await node.run(NEWS_MS);
  return link;
}

/** Sends them all at once, and gives the kind of each outcome. */
export async function sendAll(node: SimulatedNode, link, messages: Buffer[]): Promise<string[]> {
  const deliveries = [];
  for (const bytes of messages) {
    await node.until(() => link.credit > 0);
    deliveries.push(link.send(bytes));
  }
  await node.until(() => deliveries.every(({ answers }) => answers.length > 0));
  return deliveries.map(({ answers }) => answers[0].kind);
}

export async function sendFrom(node: SimulatedNode, address: string, messages: Buffer[], open = {}) {
  const link = await sender(node, address, open);
  const outcomes = await sendAll(node, link, messages);
  await node.leave(link.session.peer);
  return outcomes;
}

export const inUnit = (unit: string, body: string) => message(body, { properties: { JMS_BEA_UnitOfOrder: unit } });

export async function statesOf(node: SimulatedNode, destination = "q"): Promise<string[]> {
  const { items } = await manage(node, "member.list", { destination });
  return items.map(({ shard, state }) => `${shard}:${state}`);
}

export const factsIn = async (node: SimulatedNode, space: string) =>
  node.cluster.ask((reply) => node.core.cluster.registry.space(space).list({ limit: 10_000 }, reply));
