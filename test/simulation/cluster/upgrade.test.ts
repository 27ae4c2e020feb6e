// A rolling upgrade to a release with a second protocol and format, and the way back.

import { expect, test } from "vitest";
import { message } from "../messages.ts";
import { manage, refusalOf } from "../operator.ts";
import { bodiesOf } from "../scenes.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

const release = (oldest: number, newest: number) => ({
  versions: { protocols: { oldest, newest }, formats: { oldest, newest } },
});
const [OLD, NEW, NEWER] = [release(1, 1), release(1, 2), release(2, 3)];

/** Two nodes of the old release. At each restart, every node sends to both shards. */
async function upgrading() {
  const destinations = ["a", "b"].map((shard) => ({ name: `q${shard}`, shard }));
  const cluster = await SimulatedCluster.start({ nodes: ["a", "b"], settings: { destinations }, ...OLD });
  const sent: string[] = [];
  const restart = async (name: string, options: typeof OLD) => {
    await cluster.node(name).stop();
    await cluster.startNode(name, options);
    await cluster.settle();
    for (const node of cluster.running) {
      sent.push(`${sent.length}`);
      for (const queue of ["qa", "qb"]) await node.send(queue, message(sent.at(-1)));
    }
  };
  const expectAllKept = async () => {
    for (const queue of ["qa", "qb"]) expect(bodiesOf(await cluster.running[0].drain(queue))).toEqual(sent);
  };
  const status = () => manage(cluster.running[0], "cluster.status");
  return { cluster, restart, expectAllKept, status };
}

test("old and new nodes work together, and the format cannot be raised while an old one is there", async () => {
  const { cluster, restart, expectAllKept, status } = await upgrading();
  await restart("a", NEW);
  const refusals = [await refusalOf(cluster.node("a"), "cluster.upgrade")];
  await cluster.node("b").stop();
  await cluster.settle();
  refusals.push(await refusalOf(cluster.node("a"), "cluster.upgrade", { format: 2 }));
  expect(refusals).toEqual(Array(2).fill(expect.stringContaining("Node b runs Waybill test, which lacks format 2")));
  expect((await status()).format).toBe(1);
  await expectAllKept();
});

test("every node can go back to the old release until the operator raises the format", async () => {
  const { restart, expectAllKept, status } = await upgrading();
  for (const name of "ab") await restart(name, NEW);
  expect(await status()).toMatchObject({ format: 1, warnings: [expect.stringContaining("Every node knows format 2")] });
  for (const name of "ba") await restart(name, OLD);
  expect(await status()).toMatchObject({ format: 1, warnings: [] });
  await expectAllKept();
});

test("after the raise an old node is refused, and leaves the database as it was", async () => {
  const { cluster, restart, expectAllKept, status } = await upgrading();
  for (const name of "ab") await restart(name, NEW);
  await manage(cluster.node("b"), "cluster.upgrade");
  expect(await refusalOf(cluster.node("b"), "cluster.upgrade", { format: 1 })).toContain("cannot be lowered");
  await cluster.node("b").stop();
  await cluster.settle();
  const recorded = () => structuredClone([[...cluster.database.tables.shards], [...cluster.node("a").view.nodes]]);
  await cluster.run(500);
  const before = recorded();
  for (const name of "bc")
    await expect(cluster.startNode(name, OLD)).rejects.toThrow("stores format 2, and this release has format 1.");
  await cluster.run(500);
  expect(recorded()).toEqual(before);
  await cluster.startNode("b", NEWER);
  expect((await status()).format).toBe(2);
  await expectAllKept();
});

test("a release is refused if it lacks the cluster's format, or shares no protocol with a running node", async () => {
  const cluster = await SimulatedCluster.start({ nodes: ["a"], ...OLD });
  await expect(cluster.startNode("b", NEWER)).rejects.toThrow("Run a release that has both");
  const versions = { ...NEWER.versions, formats: OLD.versions.formats };
  await expect(cluster.startNode("b", { versions })).rejects.toThrow("version 1 of the cluster's protocol");
  expect([...cluster.node("a").view.nodes.keys()]).toEqual(["a"]);
});
