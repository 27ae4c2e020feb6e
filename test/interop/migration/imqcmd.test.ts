// Open MQ's own `imqcmd` against a Waybill that has imported an Open MQ instance, and against that instance itself.

import { expect, test } from "vitest";
import { connect } from "../../../src/client/index.ts";
import { outputOf, runningBroker } from "../../cli/waybill-command.ts";
import { startOpenMq } from "../../support/peers/openmq.ts";
import { testDirectory } from "../../support/test-directory.ts";
import { imqcmdFor } from "./imqcmd.ts";

const LIMITS =
  "-o maxNumMsgs=5 -o maxBytesPerMsg=2k -o maxNumProducers=9 -o consumerFlowLimit=7 -o maxNumBackupConsumers=1";
const SCRIPT = [
  `create dst -t q -n orders ${LIMITS} -o limitBehavior=REMOVE_OLDEST`,
  "create dst -t q -n orders",
  "update dst -t q -n orders -o maxNumMsgs=-1 -o useDMQ=false",
  "pause dst -t q -n orders -pst CONSUMERS",
  "query dst -t q -n orders",
  "list dst",
  "destroy dst -t t -n orders",
];

test("a script gets the same output and exit codes as from Open MQ, and sees and changes what is in the broker", async () => {
  await using openMq = await startOpenMq();
  const data = testDirectory();
  // The instance's own files bind every address, which only its command line has narrowed.
  await outputOf(["import", "openmq", openMq.instanceDirectory, "--keep-access", "--data", data]);
  const onLoopback = ["portmapper", "jms", "imqcmd"].map((name) => [`services.${name}.host`, "127.0.0.1"]);
  const broker = await runningBroker(data, Object.fromEntries(onLoopback));
  const [original, imqcmd] = [openMq.port, broker.ports.portmapper!].map((port) => imqcmdFor(openMq, port));
  const withoutReason = ({ code, output }) => ({ code, output: output.replace(/(?<=on the broker\.\n).*/, "") });
  for (const line of SCRIPT) {
    const [expected, actual] = (await Promise.all([original!(line), imqcmd!(line)])).map(withoutReason);
    expect(actual, line).toEqual(expected);
  }

  const login = { user: broker.user, password: broker.password, clientId: "billing" };
  await using client = await connect(`amqp://127.0.0.1:${broker.ports.amqp}`, login);
  await (await client.consumer("/topic/prices", { subscription: "all" })).close();
  await Promise.all([
    client.send("/topic/prices", "a"),
    client.send("orders", "b"),
    client.send("orders", { text: "c", delayMs: 1e9 }),
  ]);
  const xa = await client.xaSession();
  await xa.resource.start("branch");
  await xa.send("orders", "d");
  await xa.resource.end("branch");
  await xa.resource.prepare("branch");
  const succeeding = async (...lines: string[]) => {
    const outcomes = await Promise.all(lines.map(imqcmd!));
    for (const { code, output } of outcomes) expect(code, output).toBe(0);
    return outcomes.map(({ output }) => output.replace(/ +/g, " "));
  };
  const [dst, dur, cxn, txn, bkr, ofService, ofQueue] = await succeeding(
    ...["list dst", "list dur", "list cxn", "list txn", "query bkr"],
    ...["metrics svc -n amqp -msp 1", "metrics dst -t q -n orders -msp 1"],
  );
  expect(ofService).toMatch(/^ ?4 0 [1-9]\d+ 0( [1-9]\d*){4} ?$/m);
  expect(ofQueue).toMatch(/^ ?\d 0 [1-9]\d+ 0 2 2 \d /m);
  expect(dst).toMatch(/^orders Queue CONSUMERS_PAUSED \d+ - 0 - 2 0 0 1 /m);
  expect(dur).toMatch(/^all billing prices true 1 INACTIVE/m);
  expect(cxn).toMatch(/^\d+ mq.local amqp +0 127.0.0.1/m);
  expect(bkr).toMatch(/Primary Port PORT\n(.*\n)+Max Message Size 70m/);
  const [, id] = /^(\d+) PREPARED mq.local 1\/0 /m.exec(txn!) ?? expect.fail(txn);

  await succeeding(`commit txn -n ${id}`, "purge dur -n all -c billing", "resume dst");
  const state = async (...words: string[]) => JSON.parse(await outputOf([...words, "--data", data, "--json"]));
  expect(await state("queue", "show", "orders")).toMatchObject({ messages: 3, paused: [] });
  expect([await xa.resource.recover(), (await state("subscription", "show", "all")).messages]).toEqual([[], 0]);

  // A pause leaves its service and the port mapper open.
  await succeeding("pause bkr");
  const [, services] = await succeeding("purge dst -t q -n orders", "list svc");
  expect(services).toMatch(/^admin \d+ \(static\) RUNNING$(.*\n)+^jms \d+ \(static\) PAUSED/m);
  expect((await state("audit", "list")).items[0]).toMatchObject({
    user: "admin",
    result: expect.stringContaining("Purged 3"),
  });
  const [asGuest, unknown] = await Promise.all([
    imqcmdFor(openMq, broker.ports.portmapper!, "guest")("list dst"),
    imqcmd!("reload cls"),
  ]);
  expect([asGuest.code, unknown.code]).toEqual([1, 1]);
  expect(asGuest.output).not.toContain("orders");
  expect(unknown.output).toContain("does not take this command from imqcmd. See `waybill broker reload`");
});
