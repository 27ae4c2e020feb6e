// The links between nodes: who may use them, and what bounds what waits on them.

import { describe, expect, test } from "vitest";
import { MIB } from "../../../src/base/bytes.ts";
import { WaybillError } from "../../../src/base/errors.ts";
import { Exchange } from "../../../src/cluster/link/wire/exchange.ts";
import { diallingHandshake } from "../../../src/cluster/link/wire/node-login.ts";
import { message } from "../messages.ts";
import { ACCEPTED, bodiesOf, consumer, FAILED, lettered, producer, summary } from "../scenes.ts";
import { loginBytes, ScriptedPeer } from "../scripted-peer.ts";
import { source } from "../sources.ts";
import { depthOf, routerOf, threeQueues } from "./scenes.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

const large = (count: number, parts = {}) => Array(count).fill(message(Buffer.alloc(100_000), parts));
const heldOn = (cluster, shard: string) =>
  [...routerOf(cluster, shard).clients.values()]
    .flatMap(({ consumers }) => [...consumers])
    .reduce((sum, { unsettled }) => sum + unsettled, 0);

describe("the cluster service", () => {
  test("lets in a node only with the secret, and only if it meant to reach this node", async () => {
    const cluster = await SimulatedCluster.start({ nodes: ["a"] });
    const [a] = cluster.nodes;
    const secret = a.core.cluster.registry.space("cluster").peek("link-secret").value;
    const dial = (secret: string, meant: string) =>
      cluster.ask((reply) => {
        const handshake = diallingHandshake({ name: "x", secret, randomBytes: Buffer.alloc }, meant);
        const options = { clock: cluster.clock, self: "x", dials: true, handshake };
        const open = (transport) => new Exchange(transport, options, { onUp: reply, onDown: reply }).endpoint;
        cluster.network.connect(a.host, a.host, open, a.acceptLink);
      });
    const refused = expect.stringMatching(/refused the login/);
    expect([await dial(secret, "a"), await dial("other", "a"), await dial(secret, "b")]).toEqual([
      "a",
      refused,
      refused,
    ]);
  });

  test("turns away an administrator's password, another protocol and silence", async () => {
    const cluster = await SimulatedCluster.start({ nodes: ["a"] });
    const peers = [loginBytes("admin"), Buffer.from("GET / HTTP/1.1\r\n\r\n"), Buffer.alloc(0)].map((bytes) => {
      const peer = new ScriptedPeer();
      peer.endpoint = cluster.nodes[0].acceptLink(peer);
      peer.sendBytes(bytes);
      return peer;
    });
    await cluster.run(3100);
    expect(peers.map(({ ended }) => ended)).toEqual([true, true, true]);
    expect(peers.flatMap((peer) => peer.of("open"))).toEqual([]);
  });

  test("carries requests, large answers and errors, and says when a node cannot be asked", async () => {
    const cluster = await SimulatedCluster.start({ nodes: ["a", "b"] });
    const [a, b] = cluster.nodes;
    b.core.cluster.peers.answer("repeat", ({ times }, reply, from) => {
      if (times !== undefined)
        reply(times < 0 ? new WaybillError("USAGE", "Too few.", { reason: 7 }) : `é${from}`.repeat(times));
    });
    const ask = (request) => cluster.ask((reply) => a.core.cluster.peers.ask("b", "repeat", request, reply));
    expect((await ask({ times: MIB })) === "éa".repeat(MIB)).toBe(true);
    expect(await ask({ times: -1 })).toMatchObject({ code: "USAGE", message: "Too few.", reason: 7 });
    cluster.clock.after(10, () => b.kill());
    expect([await ask({}), await ask({ times: 1 })]).toMatchObject(Array(2).fill({ code: "CLUSTER_UNAVAILABLE" }));
  });
});

describe("a consumer through another node", () => {
  test("is sent no more than its credit, and gives back what it then has no credit for", async () => {
    const { cluster, a, b, c } = await threeQueues();
    await a.send("qa", ...lettered("vwxyz"));
    const receiver = await consumer(b, "qa", 1);
    expect(heldOn(cluster, "a")).toBe(1);
    receiver.grant(3);
    await cluster.until(() => heldOn(cluster, "a") === 4);
    receiver.grant(0);
    await cluster.run(200);
    expect([receiver.bodies, summary(await c.drain("qa"))]).toEqual([["v"], ["w:0", "x:0", "y:0", "z:0"]]);
    await a.send("qa", ...lettered("n"));
    receiver.grant(1);
    await cluster.run();
    for (const received of receiver.messages) receiver.settle(received);
    await cluster.run();
    expect([receiver.bodies, depthOf(cluster, "a")]).toEqual([["v", "n"], 0]);
  });

  test("that stops reading has about a megabyte wait for it, which goes back unmarked, and holds up nobody", async () => {
    const { cluster, a, b } = await threeQueues();
    await a.send("qa", ...large(40));
    const slow = await consumer(b, "qa", 0);
    slow.session.peer.stopReading();
    slow.grant(1000);
    await cluster.run(500);
    const held = heldOn(cluster, "a");
    expect(held).toBeLessThan(16);
    expect(await b.drain("qa")).toHaveLength(40 - held);
    slow.session.peer.vanish();
    await cluster.run();
    const counts = (await b.drain("qa")).map(({ deliveryCount }) => deliveryCount);
    expect([counts.length, counts.filter((count) => count === 0).length >= 10]).toEqual([held, true]);
  });

  test("is not told that an acknowledgement took effect after its deadline", async () => {
    const { cluster, a, b } = await threeQueues({ settings: { destinations: [{ name: "qa", ackDeadline: "1s" }] } });
    await a.send("qa", ...lettered("x"));
    const receiver = await consumer(b, "qa", 1);
    await cluster.run(1500);
    receiver.settle(receiver.messages[0], ACCEPTED, false);
    await cluster.run();
    expect([receiver.messages[0].answers, receiver.session.peer.ended]).toMatchObject([[FAILED], false]);

    receiver.grant(1);
    await cluster.run();
    cluster.network.cut("a", "b", "one-way");
    await cluster.run(1500);
    receiver.settle(receiver.messages[1], ACCEPTED, false);
    await cluster.run();
    cluster.network.heal();
    await cluster.run();
    expect([receiver.messages[1].answers, receiver.session.peer.error.description]).toEqual([
      [],
      expect.stringMatching(/ackDeadline/),
    ]);
  });

  test("F21: finds by its selector what was sent through a node that has since retired", async () => {
    const { a, b } = await threeQueues();
    await a.send("qa", ...["red", "blue", "red"].map((colour, i) => message(`${i}`, { properties: { colour } })));
    const receiver = await consumer(b, source("qa", { selector: "colour = 'red'" }), 1);
    await a.stop();
    receiver.grant(10);
    await b.until(() => receiver.messages.length === 2);
    expect([summary(receiver.messages), bodiesOf(await b.drain("qa"))]).toEqual([["0:0", "2:0"], ["1"]]);
  });
});

describe("on a link that has stalled", () => {
  test("the owner stops delivering, however many consumers have credit", async () => {
    const { cluster, a, b } = await threeQueues();
    const session = b.session();
    const receivers = Array.from({ length: 20 }, () => session.receiver("qa", 1000));
    await cluster.run();
    cluster.network.cut("a", "b", "one-way");
    await a.send("qa", ...large(60, { durable: false }));
    expect(heldOn(cluster, "a")).toBeLessThan(30);
    cluster.network.heal();
    await cluster.until(() => receivers.flatMap(({ messages }) => messages).length === 60, 1000);
  });

  test("senders are no longer read, and carry on afterwards", async () => {
    const { cluster, b } = await threeQueues();
    const sender = await producer(b, "qa");
    cluster.network.cut("b", "a", "one-way");
    let sent = 0;
    for (; !sender.session.peer.paused && sent < 100; sent++) sender.send(large(1)[0]);
    expect(sent).toBeLessThan(25);
    cluster.network.heal();
    await cluster.until(() => depthOf(cluster, "a") === sent && !sender.session.peer.paused, 1000);
  });
});
