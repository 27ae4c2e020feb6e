// `npm run cluster`: three nodes and a throw-away PostgreSQL on this machine, until Ctrl-C.

import { relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { waybillCommand } from "../test/support/broker-process.ts";
import { startCluster } from "../test/support/cluster.ts";
import { run } from "../test/support/tools/child.ts";

const waybill = `node ${relative(".", waybillCommand)}`;
let isStopping = false;
// Heard to the end, since npm passes a Ctrl-C on, and the second must not cut the tidying short.
const stopRequested = new Promise<void>((resolve) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      isStopping = true;
      resolve();
    });
  }
});

console.log("Starting PostgreSQL and three nodes...");
await using cluster = await startCluster();
const [a, b, c] = cluster.nodes.map(({ dataDir }) => `--data ${relative(".", dataDir)}`);
const status = await run(process.execPath, [waybillCommand, "cluster", "status", "--data", cluster.nodes[0]!.dataDir]);
console.log(`
${status}
Try it from another terminal, in this directory:
  ${waybill} send orders hello ${a}
  ${waybill} cluster migrate a b ${c}
  ${waybill} receive orders ${b}
  ${waybill} console ${a}
  ${waybill} user add NAME ${a}

The nodes are processes ${cluster.nodes.map(({ name, process: { pid } }) => `${pid} (${name})`).join(", ")}.
One that you kill comes back after 15 seconds. The database is ${cluster.url}
Ctrl-C stops everything, and deletes its data.`);

const keeping = cluster.nodes.map(async (node) => {
  const unlessStopped = (wait: Promise<unknown>) => Promise.race([wait, stopRequested]).then(() => !isStopping);
  while (await unlessStopped(node.process.exited)) {
    console.log(`Node ${node.name} has ended.`);
    if (!(await unlessStopped(sleep(15_000, undefined, { ref: false })))) return;
    await node.start().then(
      () => console.log(`Node ${node.name} is back, as process ${node.process.pid}.`),
      (error: Error) => console.error(error.message),
    );
  }
});
await Promise.all(keeping);
