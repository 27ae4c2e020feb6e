import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { testDirectory } from "../../../test/support/test-directory.ts";
import { SystemClock } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { silentLogger } from "../../base/logger.ts";
import { openDirectory } from "../../directory/index.ts";
import { addUser, changeUser, removeUser } from "../../security/user-edits.ts";
import { readUsers } from "../../security/users-file.ts";
import { SharedFiles } from "./files.ts";

const ACCESS = "accesscontrol.properties";
const rules = (user: string) => `version=JMQFileAccessControlModel/100\nconnection.NORMAL.allow.user=${user}\n`;

/** Nodes on one registry that tells nobody of changes, so that each test says when a node looks. */
function newCluster() {
  const facts = new Map();
  let versions = 0;
  let isCutOff = false;
  const write = (key, before, value, reply) => {
    if (isCutOff) return reply(new WaybillError("CLUSTER_UNAVAILABLE", "The database is out of reach."));
    const isDone = facts.get(key)?.version === before?.version;
    if (isDone) facts.set(key, { key, value, version: ++versions });
    reply({ isDone, fact: facts.get(key) });
  };
  const relay = { write, peek: (key) => facts.get(key), watch: () => () => {} };
  const registry = { catchUp: (reply) => reply(undefined) };
  /** As after a start, and then stopped. */
  async function run(directory: string, work = async (_: SharedFiles) => {}) {
    const files = new SharedFiles({ directory, registry, relay, clock: new SystemClock(), logger: silentLogger });
    onTestFinished(() => files.stop());
    await files.start();
    await work(files).finally(() => files.stop());
  }
  const runEach = async (...directories: string[]) => {
    for (const directory of directories) await run(directory);
  };
  return { run, runEach, cutOff: (isNow: boolean) => (isCutOff = isNow) };
}

const add = (directory: string, name: string) => addUser(directory, name, { certificate: name });
const usersIn = (directory: string) =>
  Array.from(readUsers(directory).values(), ({ name, groups }) => [name, ...groups].join("+")).sort();
const textOf = (directory: string, name: string) => readFileSync(join(directory, name), "utf8");

test("changes to different users and objects on two nodes that were apart are all kept", async () => {
  const { runEach } = newCluster();
  const [a, b] = [testDirectory(), testDirectory()];
  const objectsIn = (directory: string) => openDirectory(join(directory, "objects.yaml"), { env: {} });
  for (const name of ["kept", "gone"]) await add(a, name);
  await objectsIn(a).add("old", { type: "queue", name: "old" });
  await runEach(a, b);
  await Promise.all([add(a, "ana"), removeUser(b, "gone"), objectsIn(a).add("new", { type: "queue", name: "new" })]);
  await changeUser(b, "kept", { join: ["admin"] });
  await objectsIn(b).remove("old");
  await runEach(a, b, a);
  for (const node of [a, b]) {
    expect(usersIn(node)).toEqual(["ana", "kept+admin"]);
    expect((await objectsIn(node).list()).map(({ name }) => name)).toEqual(["new"]);
  }
});

test("a removal takes effect on a node that cannot pass an edit of its own on, and that edit follows later", async () => {
  const { run, runEach, cutOff } = newCluster();
  const [a, b] = [testDirectory(), testDirectory()];
  await add(a, "eve");
  await runEach(a, b);
  await Promise.all([removeUser(a, "eve"), add(b, "ana")]);
  await run(a);
  cutOff(true);
  await expect(run(b)).rejects.toThrow("out of reach");
  expect(usersIn(b)).toEqual(["ana"]);
  cutOff(false);
  await runEach(b, a);
  expect([a, b].map(usersIn)).toEqual([["ana"], ["ana"]]);
});

test("neither an old copy nor a new node's own file brings back a user who was removed", async () => {
  const { runEach } = newCluster();
  const [a, away, newcomer] = [testDirectory(), testDirectory(), testDirectory()];
  await Promise.all([add(a, "eve"), add(newcomer, "eve")]);
  await runEach(a, away);
  await removeUser(a, "eve");
  await runEach(a, away, newcomer, a);
  expect([a, away, newcomer].map(usersIn)).toEqual([[], [], []]);
  expect([away, newcomer].map((node) => existsSync(join(node, "users.json.set-aside")))).toEqual([false, true]);
});

test("rules that are broken or deleted on one node are not passed on, and of two edits the first stands", async () => {
  const { runEach } = newCluster();
  const [a, b] = [testDirectory(), testDirectory()];
  writeFileSync(join(a, ACCESS), `\ufeff${rules("first").replaceAll("\n", "\r\n")}`);
  await runEach(a, b);
  const agreed = textOf(b, ACCESS);
  expect(agreed).toContain("first");
  writeFileSync(join(a, ACCESS), "queue.*.produce.permit.user=*");
  await runEach(a, b);
  expect([textOf(a, ACCESS), textOf(b, ACCESS)]).toEqual(["queue.*.produce.permit.user=*", agreed]);
  rmSync(join(a, ACCESS));
  await runEach(a, b);
  expect([textOf(a, ACCESS), textOf(b, ACCESS)]).toEqual([agreed, agreed]);

  writeFileSync(join(a, ACCESS), rules("a"));
  writeFileSync(join(b, ACCESS), rules("b"));
  await runEach(a, b, a);
  expect([textOf(a, ACCESS), textOf(b, ACCESS), textOf(b, `${ACCESS}.set-aside`)]).toEqual(["a", "a", "b"].map(rules));
});

test("an operator whose change to a user has lost to another node's is told so", async () => {
  const { run, runEach } = newCluster();
  const [a, b] = [testDirectory(), testDirectory()];
  await add(a, "ana");
  await runEach(a, b);
  const clash = async () => {
    await changeUser(a, "ana", { join: ["first"] });
    await run(a);
    await changeUser(b, "ana", { join: ["second"] });
  };
  await expect(run(b, (files) => files.edit(clash))).rejects.toMatchObject({ code: "IN_USE" });
  expect(usersIn(b)).toEqual(["ana+first"]);
});
