// Steps that the tests of a cluster's links and transactions share.

import type { ScriptedLink } from "../scripted-peer.ts";
import { type ClusterOptions, SimulatedCluster, type SimulatedNode } from "./simulated-cluster.ts";

/** Three nodes, with the queue `qa` on the shard of a, and so on. */
export async function threeQueues(options: ClusterOptions = {}) {
  const cluster = await SimulatedCluster.start(options);
  for (const node of cluster.nodes) await node.drain(`q${node.name}`);
  const [a, b, c] = cluster.nodes;
  return { cluster, a, b, c };
}

/** Resolves once it has happened. */
export function migration(through: SimulatedNode, shard: string, to: string): Promise<void> {
  return new Promise((resolve, reject) =>
    through.core.cluster.control.migrate(shard, to, (error) => (error ? reject(error) : resolve())),
  );
}

export async function migrate(through: SimulatedNode, shard: string, to: string): Promise<void> {
  await through.clock.finish(migration(through, shard, to));
  await through.run(300);
}

export function routerOf(cluster: SimulatedCluster, shard: string) {
  return cluster.ownerOf(shard)!.view.local.get(shard)!.router;
}

export const depthOf = (cluster: SimulatedCluster, shard: string, name = `q${shard}`): number =>
  routerOf(cluster, shard).control({ name, kind: "queue" }).counts().messages;

/** Sends as credit allows, one message every `gapMs`, while the test runs the clock. */
export function trickle({ clock }: SimulatedCluster, sender: ScriptedLink, messages: Buffer[], gapMs = 0.2) {
  const deliveries = [];
  const next = () => {
    if (sender.credit > 0 && !sender.session.peer.ended) deliveries.push(sender.send(messages[deliveries.length]));
    if (deliveries.length < messages.length) clock.after(sender.credit > 0 ? gapMs : 20, next);
  };
  next();
  return {
    deliveries,
    isAnswered: () => deliveries.length === messages.length && deliveries.at(-1).answers.length > 0,
  };
}
