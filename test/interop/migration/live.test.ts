// `waybill import openmq --from` against the real Open MQ broker. WAYBILL_TEST_MESSAGES sets the size of its queue.

import { once } from "node:events";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect, type MessageContent } from "../../../src/client/index.ts";
import { expectOneLineFailure, outputOf, runningBroker, spawnWaybill, waybill } from "../../cli/waybill-command.ts";
import { startOpenMq } from "../../support/peers/openmq.ts";
import { freePorts } from "../../support/peers/peer.ts";
import { run } from "../../support/tools/child.ts";
import { QUICK_JVM } from "../../support/tools/java.ts";
import { imqcmdFor } from "./imqcmd.ts";
import { tripwireTo } from "./tripwire.ts";

const ORDERS = Number(process.env.WAYBILL_TEST_MESSAGES ?? 2000);

test("each message comes over once, with its id, order and expiry, though the import and both brokers are killed", async () => {
  const [adminPort] = (await freePorts(1)) as [number];
  const properties = { "imq.admin.tcp.port": adminPort, "imq.autocreate.destination.maxBytesPerMsg": -1 };
  await using openMq = await startOpenMq({ properties });
  const imqcmd = imqcmdFor(openMq, openMq.port);
  const limits = `-o maxNumMsgs=${ORDERS} -o limitBehavior=REMOVE_OLDEST -o maxNumActiveConsumers=3`;
  expect(await imqcmd(`create dst -t q -n orders ${limits}`)).toMatchObject({ code: 0 });
  const fill = [...QUICK_JVM, "-cp", openMq.clientClassPath, join(import.meta.dirname, "Fill.java")];
  const lines = (await run("java", [...fill, `${openMq.port}`, `${ORDERS}`])).split("\n");
  const sentTo = (place: string) =>
    lines.flatMap((line) => (line.startsWith(`${place} `) ? line.slice(place.length + 1) : []));

  let broker = await runningBroker();
  const data = ["--data", broker.dataDir];
  const json = async (...words: string[]) => JSON.parse(await outputOf([...words, ...data, "--json"]));
  const tripwire = await tripwireTo(adminPort);
  const from = (password = "admin") => [
    "import",
    "openmq",
    "--from",
    `mq://admin:${password}@127.0.0.1:${tripwire.port}`,
  ];
  const interrupted = async (
    nth: number,
    interrupt: (child: ReturnType<typeof spawnWaybill>, release: () => void) => unknown,
  ) => {
    const sprung = tripwire.atAcknowledgement(nth);
    const child = spawnWaybill([...from(), ...data]);
    const ended = once(child, "close");
    const early = Promise.all([child.stdout.toArray(), child.stderr.toArray()]).then((said) =>
      expect.fail(said.join()),
    );
    await interrupt(child, await Promise.race([sprung, early]));
    early.catch(() => {});
    return (await ended)[0];
  };

  expectOneLineFailure(await waybill([...from("wrong"), ...data]), 1, /refused the login of "admin"/);
  expect((await json(...from(), "--dry-run")).counts).toContainEqual(
    expect.objectContaining({ place: "queue orders", found: ORDERS }),
  );

  await interrupted(2, async (child) => {
    expectOneLineFailure(await waybill([...from(), ...data]), 1, /Another import is running/);
    child.kill("SIGKILL");
  });
  const afterWaybill = await interrupted(3, async (_, release) => {
    await broker.kill();
    release();
  });
  expect(afterWaybill).toBe(1);
  broker = await runningBroker(broker.dataDir);
  // By then it is in the middle of the queue, whichever subscription came first.
  const toCome = (await json(...from(), "--dry-run")).counts.filter(({ place }) => place.startsWith("subscription"));
  const batches = toCome.reduce((sum, { found }) => sum + Math.ceil(found / 500), 0);
  expect(await interrupted(batches + 4, () => openMq.crashAndRestart())).toBe(1);

  const { counts, complete } = await json(...from());
  expect(complete).toBe(true);
  const orders = counts.find(({ place }) => place === "queue orders");
  expect(orders).toMatchObject({ gone: 0, left: 0, inWaybill: ORDERS });
  expect(orders.earlier).toBeGreaterThan(0);
  expect(orders.moved + orders.earlier).toBe(orders.found);
  expect((await json(...from())).counts.filter(({ found }) => found > 0)).toEqual([]);

  const url = `amqp://127.0.0.1:${broker.ports.amqp}`;
  await using client = await connect(url, { user: broker.user, password: broker.password, clientId: "billing" });
  const facts = ({ messageId, timestamp, expiresAt }: MessageContent) =>
    `${messageId} ${+timestamp!} ${+(expiresAt ?? 0)}`;
  const take = async (address: string, limit: number, options = {}) => {
    const taken: MessageContent[] = [];
    for await (const message of client.messages(address, { limit, ...options })) taken.push(message);
    return taken;
  };
  expect((await take("orders", ORDERS)).map(facts)).toEqual(sentTo("orders"));
  const [urgent, map, bytes] = await take("kinds", 3);
  expect([map, bytes, urgent].map((message) => facts(message!))).toEqual(sentTo("kinds"));
  expect([map!.map(), map!.correlationId, bytes!.bytes().length]).toEqual([{ total: 7 }, "c-1", 2 ** 20]);
  expect((await take("mq.sys.dmq", 1)).map(({ messageId }) => messageId)).toEqual([sentTo("stale")[0]!.split(" ")[0]]);
  expect((await json("scheduled", "list", "later")).items).toMatchObject([{ id: sentTo("later")[0]!.split(" ")[0] }]);

  const prices = sentTo("topic").slice(0, -1);
  const subscribed = async (topic: string, limit: number, options: object) =>
    (await take(`/topic/${topic}`, limit, options)).map(facts);
  expect(await subscribed("prices.eu", 1200, { subscription: "all", noLocal: true })).toEqual(prices);
  expect(await subscribed("prices.eu", 600, { subscription: "even", selector: "even = TRUE" })).toEqual(
    prices.filter((_, n) => n % 2 === 0),
  );
  const listed = async (noun: string) => (await json(noun, "list")).items;
  // What remains is the message that is not due yet.
  expect((await listed("subscription")).map(({ name, messages }) => [name, messages])).toEqual([
    ["wide", 1201],
    ["all", 1],
    ["even", 0],
  ]);
  expect(
    (await listed("queue")).filter(({ name, messages }) => messages > 0 || name.startsWith("waybill.")),
  ).toMatchObject([{ name: "later" }]);
  const { settings } = await json("queue", "show", "orders");
  const values = Object.fromEntries(settings.map(({ key, value }) => [key, value]));
  expect(values).toMatchObject({ maxMessages: `${ORDERS}`, whenFull: "remove-oldest", maxActiveConsumers: "3" });
});
