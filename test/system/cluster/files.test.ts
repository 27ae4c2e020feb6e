// Real nodes whose shards are on files.

import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../../../src/client/index.ts";
import { addUser, removeUser } from "../../../src/security/user-edits.ts";
import { AMQP_ONLY } from "../../support/broker-process.ts";
import { type ClusterNode, startCluster } from "../../support/cluster.ts";
import { testDirectory } from "../../support/test-directory.ts";

async function send({ url }: ClusterNode, queue: string): Promise<void> {
  await using connection = await connect(url);
  await connection.send(queue, `in ${queue}`);
}

async function receive({ url }: ClusterNode, queue: string): Promise<string> {
  await using connection = await connect(url);
  const message = (await (await connection.consumer(queue)).receive())!;
  message.acknowledge();
  return message.text();
}

test("D83, D84: a shard follows its files, stops at a script that fails, and a local one needs no database", async () => {
  const shared = testDirectory();
  const [script, broken] = [join(shared, "after-close"), join(shared, "broken")];
  writeFileSync(script, `#!/bin/sh\ntest ! -e '${broken}'\n`);
  chmodSync(script, 0o700);
  const settings = { ...AMQP_ONLY, "cluster.sharedDirectory": shared, "cluster.afterClose": script };
  await using cluster = await startCluster({ nodes: [], settings });
  const a = cluster.define("a", { settings: { "cluster.log": "shared", "cluster.failbackAfter": 0 } });
  const b = cluster.define("b", { settings: { "cluster.log": "local", "cluster.failbackAfter": 0 } });
  await Promise.all([a.start(), b.start()]);
  await send(a, "shared");
  await send(b, "local");
  await a.kill();
  expect(await receive(b, "shared")).toBe("in shared");

  mkdirSync(broken);
  await a.start();
  const problem = async () => (await cluster.shards())[0].problem;
  await cluster.until("the failback fails", problem);
  expect([await problem(), await cluster.ownerOf("a")]).toEqual([expect.stringContaining("afterClose"), undefined]);

  await cluster.postgres.crash();
  await send(b, "local");
  expect(await receive(b, "local")).toBe("in local");
  expect(await b.stop()).toEqual({ code: 0, signal: null });
});

test("a user who is removed is shut out of a node that serves on without the database", async () => {
  await using cluster = await startCluster({ nodes: [], settings: AMQP_ONLY, canBeCut: true });
  const a = cluster.define("a");
  const b = cluster.define("b", { settings: { "cluster.log": "local" } });
  await a.start();
  await addUser(a.dataDir, "eve", { password: "secret" });
  await b.start();
  const admitsEve = () =>
    connect(`amqp://eve:secret@127.0.0.1:${b.process.ports.amqp}`).then(
      (connection) => connection.close().then(() => true),
      () => false,
    );
  await cluster.until("b admits eve", admitsEve);
  await cluster.settle();
  await send(b, "local");
  b.cutFrom("database");
  await removeUser(a.dataDir, "eve");
  await cluster.until("b refuses eve", async () => !(await admitsEve()));
  expect(await receive(b, "local")).toBe("in local");
});
