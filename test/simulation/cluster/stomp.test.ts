// A STOMP client that sends ahead sees the same of a refusal through any node as on a lone broker.

import { expect, test } from "vitest";
import { frame } from "../../support/stomp-frames.ts";
import { bodiesOf, lettered } from "../scenes.ts";
import { SimulatedBroker } from "../simulated-broker.ts";
import { StompPeer } from "../stomp-peer.ts";
import { migration } from "./scenes.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

const TOO_LARGE = "!".repeat(200);
const send = (queue: string, receipt: string | undefined, body = receipt, more = {}) =>
  frame(
    "SEND",
    { destination: `/queue/${queue}`, "content-type": "text/plain", ...(receipt && { receipt }), ...more },
    body,
  );
const REFUSED = [send("small", "1"), send("small", "2\\c", TOO_LARGE)];

const SCRIPTS: Record<string, (ack: string) => Buffer[]> = {
  "more sends to that queue": () => [...REFUSED, send("small", "3"), send("small", "4")],
  "a send to another shard": () => [...REFUSED, send("other", "3")],
  "an acknowledgement": (id) => [...REFUSED, frame("ACK", { id, receipt: "3" })],
  "a send that is itself wrong": () => [...REFUSED, send("small", "3", "3", { transaction: "none" })],
  "half a send": () => [...REFUSED, send("small", "3", "3".repeat(50)).subarray(0, -20)],
  "sends, having asked for no receipt": () => [
    send("small", "1"),
    send("small", undefined, TOO_LARGE),
    send("small", "3"),
  ],
  "sends to other members": () => [
    send("spread", "1"),
    send("spread", "2", TOO_LARGE),
    ...[..."345"].map((n) => send("spread", n)),
  ],
  "a commit": () => [
    frame("BEGIN", { transaction: "t" }),
    send("other", "0", "0", { transaction: "t" }),
    ...REFUSED,
    frame("COMMIT", { transaction: "t", receipt: "3" }),
  ],
};

const queues = (inCluster: boolean) => [
  { name: "small", maxMessageSize: 100, ...(inCluster && { shard: "a" }) },
  { name: "spread", maxMessageSize: 100, ...(inCluster && { members: ["a", "c"] }) },
  { name: "other", ...(inCluster && { shard: "b" }) },
  { name: "held", ...(inCluster && { shard: "b" }) },
];

async function outcomeOf(broker, script: (ack: string) => Buffer[], meanwhile = async () => {}) {
  await broker.send("held", ...lettered("x"));
  const peer = await StompPeer.connect(broker);
  await peer.ask("SUBSCRIBE", { id: "0", destination: "/queue/held", ack: "client" });
  for (const queue of ["other", "spread", "small"]) await peer.put(`/queue/${queue}`, "-");
  const before = peer.receipts.length;
  await meanwhile();
  peer.sendBytes(Buffer.concat(script(peer.messages[0].headers.ack)));
  await broker.until(() => peer.ended);
  await broker.run(300);
  const contents = [];
  for (const { name } of queues(false))
    contents.push(
      bodiesOf(await broker.drain(name))
        .map(String)
        .sort(),
    );
  return { receipts: peer.receipts.slice(before), error: peer.error, contents };
}

const lone = () => SimulatedBroker.start({ settings: { destinations: queues(false) } });
const threeNodes = () => SimulatedCluster.start({ settings: { destinations: queues(true) } });

test.each(Object.entries(SCRIPTS))("a refused send is followed by %s", async (_, script) => {
  const expected = await outcomeOf(await lone(), script);
  expect([expected.error.code, expected.receipts.at(-1)]).toEqual(["LIMIT_EXCEEDED", "1"]);
  expect(await outcomeOf((await threeNodes()).node("b"), script)).toEqual(expected);
});

test("so it is while the shard moves to the client's own node", async () => {
  const script = () => [...REFUSED, send("small", "3"), send("other", "4")];
  const cluster = await threeNodes();
  const b = cluster.node("b");
  const move = async () => {
    void migration(b, "a", "b");
    await cluster.until(() => !cluster.node("a").view.local.has("a"));
  };
  expect(await outcomeOf(b, script, move)).toEqual(await outcomeOf(await lone(), script));
});
