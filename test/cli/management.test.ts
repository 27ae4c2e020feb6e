// The commands that are made from the table of operations, against a real broker.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { connect } from "../../src/client/index.ts";
import { readConnectionFile } from "../../src/config/connection-file.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, runningBroker, waybill } from "./waybill-command.ts";

const ESCAPES = "\u001b]0;x\u0007\u001b[2J\u009b\u202e<b>";

async function scene(data = testDirectory()) {
  const broker = await runningBroker(data);
  const env = { WAYBILL_DATA: data };
  const run = (...words: string[]) => outputOf(words, { env });
  const json = async (...words: string[]) => JSON.parse(await run(...words, "--json"));
  const urlOf = (scheme, service) => `${scheme}://${broker.user}:${broker.password}@127.0.0.1:${broker.ports[service]}`;
  return { broker, env, run, json, urlOf };
}

test("the command that `why` gives mends the queue, and a purge needs --yes", async () => {
  const { env, run, json } = await scene();
  await run("queue", "create", "--", "-it's full", "maxMessages=1");
  expect(await run("queue", "settings")).toMatch(/^KEY .*\nmaxMessages /);
  await run("send", "/queue/-it's full", "x");
  const { findings } = await json("why", "/queue/-it's full");
  const { command } = findings.find(({ cause }) => cause === "limit").mends[0];
  expect(command).toBe(`queue update -- '-it'\\''s full' maxMessages=2`);
  await run("queue", "update", "--", "-it's full", "maxMessages=2");
  expectOneLineFailure(await waybill(["queue", "purge", "/queue/-it's full"], { env }), 2, /1 message.*add --yes/);
  expect(await json("queue", "purge", "/queue/-it's full", "--yes")).toMatchObject({ count: 1 });
});

test("F49: escapes in client ids, ids, properties and bodies are shown as text", async () => {
  const { run, json, urlOf } = await scene();
  await using connection = await connect(urlOf("amqp", "amqp"), { clientId: ESCAPES });
  await connection.send("q", { text: `${ESCAPES}\r`, messageId: ESCAPES, properties: { [ESCAPES]: ESCAPES } });
  await (await (await connection.session({ acknowledge: "individual" })).consumer("q")).receive();
  const [{ ref }] = (await json("message", "list", "q")).items;
  for (const words of [
    ["message", "list", "q"],
    ["message", "show", "q", ref],
    ["connection", "list"],
    ["why", "q"],
    ["why", "q", "--json"],
  ]) {
    const output = await run(...words);
    expect(output).toContain("\\u001b[2J");
    expect(output).not.toMatch(/[^\n -~…]/);
  }
});

test("a broker is managed by the URL of its admin service, with or without TLS, or by its AMQP URL", async () => {
  const data = testDirectory();
  const { certificate } = JSON.parse(
    await outputOf(["cert", "create", "--host", "127.0.0.1", "--data", data, "--json"]),
  );
  const { run, urlOf } = await scene(data);
  await outputOf(["user", "add", "app", "--password-stdin", "--url", urlOf("http", "admin")], { input: "secret" });
  await outputOf(["object", "add", "queue", "o", "name=orders", "--url", urlOf("amqp", "amqp")]);
  await run("user", "join", "app", "billing");
  const env = { WAYBILL_URL: urlOf("amqps", "amqps"), WAYBILL_CA: certificate };
  expect(await outputOf(["audit", "list"], { env })).toMatch(/user\.update.*\n.*mq\.local +object\.add.*\n.*user\.add/);
  expectOneLineFailure(
    await waybill(["queue", "list", "--url", urlOf("https", "admins")]),
    1,
    /certificate.*WAYBILL_CA/,
  );
  expectOneLineFailure(await waybill(["queue", "list", "--url", urlOf("http", "amqp")]), 1, /admin service/);
});

test("O17: a reload applies the file and reports the rest, and a restart is refused while the file is broken", async () => {
  const { broker, env, run, json } = await scene();
  const write = (text: string) => writeFileSync(join(broker.dataDir, "waybill.yaml"), text);
  await run("queue", "create", "edited", "maxMessages=5");
  write("store: {cacheSize: 9MiB}\ndestinations: [{name: new}, {name: edited, maxMessages: 1}]");
  expect(await json("broker", "reload")).toMatchObject({
    applied: ["destinations"],
    needRestart: ["store.cacheSize"],
    conflicts: [expect.stringContaining('"edited" another maxMessages')],
  });
  write("store: {cachSize: 9MiB}");
  expectOneLineFailure(await waybill(["broker", "restart", "--yes"], { env }), 2, /Did you mean store.cacheSize/);
  expect(await run("top", "--count", "1")).toMatch(/running.*3 queues[\s\S]*\nnew +0/);
  write("name: again");
  await run("broker", "restart", "--yes");
  await vi.waitFor(
    async () => expect((await readConnectionFile(broker.dataDir)).password).not.toBe(broker.password),
    20_000,
  );
  expect(await json("broker", "show")).toMatchObject({ name: "again", queues: 2 });
  await run("broker", "stop", "--yes");
  expect(await broker.exited).toMatchObject({ code: 0 });
});

test("a mend for a broker that --url names cannot be pasted for the local one, and holds no password", async () => {
  const { broker, run, urlOf } = await scene();
  await run("send", "q", "x");
  const output = await outputOf(["why", "q", "--url", urlOf("http", "admin")]);
  expect(output).toContain("connection list --url URL\n");
  expect(output).not.toContain(broker.password);
});
