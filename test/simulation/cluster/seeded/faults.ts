// What can befall a cluster. Faults overlap, and each ends by itself.

import type { SimulatedNode } from "../simulated-cluster.ts";
import type { ClusterSimulation } from "./simulation.ts";

type Fault = (node: SimulatedNode, simulation: ClusterSimulation) => Promise<unknown>;

/** Around each time that matters: a blink, a link's silence, a lease, and well past it. */
const outage = ({ random, sleep }: ClusterSimulation) =>
  sleep(random.pick([random.below(400), random.between(1500, 4000), random.between(4500, 6800), 9000]));

/** As a supervisor does, since a start gives up on a database that stays away. */
async function startAgain(name: string, simulation: ClusterSimulation): Promise<void> {
  while (!(await simulation.cluster.launch(name).catch(() => undefined))) await simulation.sleep(500);
}

const otherThan = (node: SimulatedNode, { cluster, random }: ClusterSimulation) =>
  random.pick(cluster.nodes.filter((other) => other !== node)).name;

/** Whatever the answer: a request may be refused, or its node may be lost. */
const order = (node: SimulatedNode, { sleep }: ClusterSimulation, verb: string, ...values: string[]) =>
  Promise.race([new Promise((reply) => node.core.cluster.control[verb](...values, reply)), sleep(8000)]);

export const FAULTS: Record<string, Fault> = {
  async "is killed"(node, simulation) {
    node.kill();
    await outage(simulation);
    await startAgain(node.name, simulation);
  },
  async "is killed while it takes a shard over"(node, simulation) {
    const { random, sleep } = simulation;
    const killed = new Promise<void>((resolve) => {
      node.tamper = (log) => {
        void sleep(random.below(50) / 10).then(resolve);
        return log;
      };
    });
    void order(node, simulation, "migrate", otherThan(node, simulation), node.name);
    await Promise.race([killed, sleep(3000)]);
    await FAULTS["is killed"](node, simulation);
  },
  async "is restarted"(node, simulation) {
    await node.terminate();
    await startAgain(node.name, simulation);
  },
  async freezes(node, simulation) {
    node.freeze();
    await outage(simulation);
    node.thaw();
  },
  async "is cut from the database"({ name }, simulation) {
    const { cuts } = simulation.cluster.database;
    for (let left = simulation.random.pick([1, 1, 3]); left > 0; left--) {
      cuts.set(name, simulation.random.pick(["both", "requests", "answers"]));
      await outage(simulation);
      cuts.delete(name);
      await simulation.sleep(simulation.random.below(500));
    }
  },
  "has its database sessions ended": async ({ name }, { cluster }) => cluster.database.endSessions(name),
  async "is cut from its peers"(node, simulation) {
    const { cluster, random } = simulation;
    const peers = random.chance(0.7) ? cluster.nodes.map(({ name }) => name) : [otherThan(node, simulation)];
    const ways = random.pick(["both", "one-way"] as const);
    for (const peer of peers) cluster.network.cut(node.name, peer, ways);
    await outage(simulation);
    cluster.network.heal();
  },
  "has a link reset": async (node, simulation) =>
    simulation.cluster.network.reset(node.name, otherThan(node, simulation)),
  async "sees the database restart"(_, simulation) {
    simulation.cluster.database.stop();
    await outage(simulation);
    simulation.cluster.database.start();
  },
  "migrates a shard": (node, simulation) =>
    order(
      node,
      simulation,
      "migrate",
      otherThan(node, simulation),
      simulation.random.pick(simulation.cluster.nodes).name,
    ),
  async "is drained"(node, simulation) {
    await order(node, simulation, "drain", node.name);
    await outage(simulation);
    await new Promise((reply) => node.core.cluster.control.resume(node.name, reply));
  },
  async "has its clock set wrong"({ processClock }, simulation) {
    processClock.skewMs = simulation.random.pick([-3_600_000, 3_600_000]);
    await outage(simulation);
    processClock.skewMs = 0;
  },
};
