import { expect, test } from "vitest";
import { lettered, summary } from "../scenes.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

test("a message passes through nodes that do not own its queue", async () => {
  const cluster = await SimulatedCluster.start();
  const [a, b, c] = cluster.nodes;
  await a.send("q", ...lettered("a"));
  await b.send("q", ...lettered("bc"));
  expect(summary(await c.drain("q"))).toEqual(["a:0", "b:0", "c:0"]);
});
