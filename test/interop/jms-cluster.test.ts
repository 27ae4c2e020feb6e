// Qpid JMS, given one node's address, through a cluster whose nodes are restarted, killed and added.

import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AMQP_ONLY } from "../support/broker-process.ts";
import { startCluster } from "../support/cluster.ts";
import { DeliveryAudit } from "../support/delivery-audit.ts";
import { Child } from "../support/tools/child.ts";
import { javaArguments } from "./clients/programs.ts";

const UNITS = 1000;
const LENGTH = 4;
const MESSAGES = UNITS * LENGTH;

test(`through failover: each of ${UNITS} units of order arrives whole and in order`, async () => {
  const java = await javaArguments("Units");
  await using cluster = await startCluster({
    settings: {
      ...AMQP_ONLY,
      "services.amqp.allowAnonymous": true,
      "cluster.failbackAfter": 0,
      destinations: "[{name: orders, distributed: true}]",
    },
  });
  const [a, b, c] = cluster.nodes;
  const gate = join(cluster.scratch.path, "gate");
  writeFileSync(gate, "");
  const env = { AMQP_PORT: String(a.process.ports.amqp) };
  const program = new Child("java", [...java, "orders", String(UNITS), String(LENGTH), gate], { env });
  await using _ = { [Symbol.asyncDispose]: async () => void (await program.kill()) };

  const audit = new DeliveryAudit("orders");
  let read = 0;
  const arrived = (count: number) =>
    program.until(
      `receive ${count} messages`,
      () => {
        for (const line of program.stdout.slice(read).split("\n").slice(0, -1)) {
          const [unit, index, isMarked] = line.split(" ");
          if (unit.startsWith("unit-")) audit.see({ unit, index: Number(index), isMarked: isMarked === "true" });
          read += line.length + 1;
        }
        return audit.seen.size >= count;
      },
      120_000,
    );

  const events = [
    () => a.stop(),
    () => a.start(),
    // A node is added just after one kill, and just before another.
    () => Promise.all([b.kill(), cluster.define("d").start()]),
    () => b.start(),
    () => c.stop(),
    () => Promise.all([c.start(), cluster.define("e").start()]),
    () => a.kill(),
  ];
  // Each event begins while a share of the messages is under way.
  const share = Math.floor(MESSAGES / (events.length + 1));
  for (const [i, event] of events.entries()) {
    truncateSync(gate, (i + 1) * share);
    await arrived(i * share + share / 4);
    await event();
  }
  truncateSync(gate, MESSAGES);
  await arrived(MESSAGES).catch((error) => {
    throw new Error(`${audit.seen.size} arrived. ${cluster.output()}`, { cause: error });
  });
  expect(audit.violations).toEqual([]);
  expect(new Set([...audit.seen].map((id) => id.split("#")[0])).size).toBe(UNITS);
});
