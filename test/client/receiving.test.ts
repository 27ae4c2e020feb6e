// Loops, receive, listeners and the modes of acknowledgement.

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { drain, failsWith, numerals, PATIENTLY, relayedScene, scene, sendAll, texts } from "./scene.ts";

const counted = (messages) => messages.map((message) => [message.text(), message.deliveryCount]);

describe("a loop", () => {
  test("with a limit takes that many, and leaves the rest untouched", async () => {
    const { connection } = await scene();
    await sendAll(connection, "q", ["a", "b", "c"]);
    const seen = [];
    for await (const message of connection.messages("q", { limit: 2 })) seen.push(message.text());
    expect(seen).toEqual(["a", "b"]);
    expect(counted(await drain(connection, "q"))).toEqual([["c", 0]]);
  });

  test("that throws gives back the message in hand as failed, and those fetched ahead as new", async () => {
    const { connection } = await scene();
    await sendAll(connection, "q", ["a", "b", "c"]);
    const loop = async () => {
      for await (const message of connection.messages("q")) if (message.text() === "b") throw new Error("bad");
    };
    await expect(loop()).rejects.toThrow("bad");
    expect(counted(await drain(connection, "q"))).toEqual([
      ["b", 1],
      ["c", 0],
    ]);
  });

  test("that acknowledges before it breaks keeps that message", async () => {
    const { connection } = await scene();
    await sendAll(connection, "q", ["a", "b"]);
    for await (const message of connection.messages("q")) if (message.acknowledge()) break;
    expect(await texts(drain(connection, "q"))).toEqual(["b"]);
  });

  test.each(["its signal", "a close"])("ends quietly at %s, with the message in hand acknowledged", async (how) => {
    const { connection, open } = await scene();
    const receiver = await open();
    await sendAll(connection, "q", ["a", "b"]);
    const stop = new AbortController();
    let closing;
    for await (const _ of receiver.messages("q", { signal: stop.signal })) {
      closing = how === "a close" ? receiver.close() : stop.abort();
      await nextTurn();
    }
    await closing;
    expect(counted(await drain(connection, "q"))).toEqual([["b", 0]]);
  });

  test("throws when its queue is deleted", async () => {
    const { connection } = await scene();
    const queue = await connection.temporaryQueue();
    const next = (await connection.consumer(queue))[Symbol.asyncIterator]().next();
    await Promise.all([expect(next).rejects.toEqual(failsWith("DELETED")), queue.delete()]);
  });
});

describe("receive", () => {
  test("acknowledges at the next call, or when told to", async () => {
    const { connection, open, errors } = await scene();
    await sendAll(connection, "q", ["a", "b", "c"]);
    const receiver = await open();
    const consumer = await receiver.consumer("q");
    await consumer.receive();
    (await consumer.receive()).acknowledge();
    await receiver.close();
    expect([counted(await drain(connection, "q")), errors]).toEqual([[["c", 0]], []]);
  });

  test.each(["auto", "duplicates-ok"])("in mode %s loses nothing to a throw, and says so", async (acknowledge) => {
    const { connection, errors } = await scene();
    await sendAll(connection, "q", ["a", "b"]);
    const program = async () => {
      await using consumer = await (await connection.session({ acknowledge })).consumer("q");
      await consumer.receive();
      (await consumer.receive()).json();
    };
    await expect(program()).rejects.toThrow(/JSON/);
    expect(counted(await drain(connection, "q"))).toEqual([["b", 1]]);
    expect(errors).toEqual([failsWith("NOT_ACKNOWLEDGED", /acknowledge\(\)/)]);
  });

  test.each([
    ["receive", (consumer) => consumer.receive(), ["b"]],
    ["acknowledge", (_, message) => message.acknowledge(), ["b"]],
    ["close", (consumer) => consumer.close(), ["a", "b"]],
  ])("after its consumer's signal leaves the message in hand to the next %s", async (_, next, left) => {
    const { connection } = await scene();
    await sendAll(connection, "q", ["a", "b"]);
    const stop = new AbortController();
    const consumer = await connection.consumer("q", { signal: stop.signal });
    const message = await consumer.receive();
    stop.abort();
    await connection.send("elsewhere", "");
    await next(consumer, message);
    await consumer.closed;
    expect(await texts(drain(connection, "q"))).toEqual(left);
  });

  test("that does not wait takes no lost connection for an empty queue", async () => {
    const { connection, losing } = await relayedScene({ prefetch: 0 });
    await connection.send("q", "a");
    const consumer = await connection.consumer("q");
    expect((await losing("client", () => consumer.receive({ timeoutMs: 0 })))?.text()).toBe("a");
  });

  test.each([0, 1000])("with prefetch %i loses nothing to a time-out or a signal", async (prefetch) => {
    const { connection } = await scene({ prefetch });
    const consumer = await connection.consumer("q");
    expect(await consumer.receive({ timeoutMs: 5 })).toBeUndefined();
    await expect(consumer.receive({ signal: AbortSignal.timeout(5) })).rejects.toEqual(failsWith("ABORTED"));
    await connection.send("q", "a");
    expect((await consumer.receive({ timeoutMs: 0 })).text()).toBe("a");
    const waiting = consumer.receive();
    await consumer.close();
    expect(await waiting).toBeUndefined();
    await expect(consumer.receive()).rejects.toEqual(failsWith("CLOSED"));
  });

  test("never hands over a message that expired after it was fetched", async () => {
    const { connection } = await scene();
    const consumer = await connection.consumer("q");
    await connection.send("q", { text: "stale", timeToLiveMs: 100 });
    await connection.send("q", "fresh");
    await sleep(250);
    expect((await consumer.receive()).text()).toBe("fresh");
  });

  test("a selector chooses, and one that does not parse is refused", async () => {
    const { connection } = await scene();
    for (const n of [1, 2, 3]) await connection.send("q", { text: String(n), properties: { n } });
    expect(await texts(drain(connection, "q", { selector: "n > 1" }))).toEqual(["2", "3"]);
    await expect(connection.consumer("q", { selector: "n >" })).rejects.toEqual(failsWith("SELECTOR_INVALID"));
    await expect(connection.consumer("q", { selecter: "n" })).rejects.toEqual(failsWith("USAGE", /"selecter"/));
  });
});

describe("prefetch", () => {
  test.each([
    [{ prefetch: 0 }, 0, 0],
    [{ prefetch: 5 }, 2, 5],
    [{ prefetchBytes: 20_000 }, 1, 20],
  ])("%j leaves the other messages to other consumers", async (options, least, most) => {
    const { connection } = await scene();
    const messages = numerals(100).map((text) => text.padEnd(1000));
    await sendAll(connection, "q", messages);
    await (await connection.consumer("q", options)).receive();
    const held = 99 - (await drain(connection, "q")).length;
    expect(held).toBeGreaterThanOrEqual(least);
    expect(held).toBeLessThanOrEqual(most);
  });
});

describe("acknowledgement", () => {
  async function holding(acknowledge) {
    const all = await scene();
    await sendAll(all.connection, "q", ["a", "b", "c", "d"]);
    const session = await all.connection.session({ acknowledge });
    const consumer = await session.consumer("q");
    const messages = [await consumer.receive(), await consumer.receive(), await consumer.receive()];
    return { ...all, session, consumer, messages };
  }

  test("by the client covers all that the session has handed over", async () => {
    const { connection, session, messages } = await holding("client");
    await connection.send("other", "e");
    await (await session.consumer("other")).receive();
    expect(messages[0].acknowledge()).toBe(true);
    await session.close();
    expect(await texts([...(await drain(connection, "q")), ...(await drain(connection, "other"))])).toEqual(["d"]);
  });

  test("individually covers one message, once", async () => {
    const { connection, session, messages } = await holding("individual");
    expect([messages[1].acknowledge(), messages[1].fail(), messages[2].release()]).toEqual([true, false, true]);
    await session.close();
    expect(messages[0].acknowledge()).toBe(false);
    expect(counted(await drain(connection, "q"))).toEqual([
      ["a", 1],
      ["c", 0],
      ["d", 0],
    ]);
  });

  test("with duplicates allowed is complete by the close", async () => {
    const { connection, session, messages } = await holding("duplicates-ok");
    messages[2].acknowledge();
    await session.close();
    expect(await texts(drain(connection, "q"))).toEqual(["d"]);
  });

  test("recover brings unacknowledged messages again, ahead of those fetched", async () => {
    const { session, consumer } = await holding("client");
    await session.recover();
    const again = [];
    while (again.length < 4) again.push(await consumer.receive());
    expect(counted(again).join(" ")).toBe("a,1 b,1 c,1 d,0");
  });

  test.each(["fail", "rollback"])(
    "D107: after a %s a message waits the client's delay, or the queue's",
    async (how) => {
      const destinations = [{ name: "slow", redeliveryDelay: "4min" }];
      const { connection, broker } = await scene({ redeliveryDelayMs: 120_000 }, { destinations });
      const session = await (how === "fail" ? connection.session() : connection.transactedSession());
      for (const queue of ["quick", "slow"]) {
        await connection.send(queue, queue);
        await using consumer = await session.consumer(queue);
        const message = await consumer.receive();
        await (how === "fail" ? message.fail() : session.rollback());
      }
      const due = [];
      for (const step of ["60s", "61s", "120s"]) {
        await broker.clock.advance(step);
        due.push(await texts([...(await drain(connection, "quick")), ...(await drain(connection, "slow"))]));
      }
      expect(due).toEqual([[], ["quick"], ["slow"]]);
    },
  );

  test("a rejected message is dead, with its reason", async () => {
    const { connection, session, messages } = await holding("individual");
    messages[0].reject("No such customer.");
    await session.close();
    const [dead] = await drain(connection, "mq.sys.dmq");
    expect([dead.text(), dead.properties.JMS_SUN_DMQ_UNDELIVERED_EXCEPTION]).toEqual(["a", "No such customer."]);
  });

  test.each(["client", "individual"])("in mode %s may follow a loop that reached its limit", async (acknowledge) => {
    const { connection, broker, depth } = await scene();
    await sendAll(connection, "q", ["a", "b", "c"]);
    const session = await connection.session({ acknowledge });
    const batch = [];
    for await (const message of session.messages("q", { limit: 2 })) batch.push(message);
    expect(batch.map((message) => message.acknowledge())[0]).toBe(true);
    await expect.poll(() => broker.destination("q").counts().consumers, PATIENTLY).toBe(0);
    await session.close();
    expect(depth("q")).toBe(1);
  });
});

describe("listeners", () => {
  test("B168: those of one session never overlap, and both get turns", async () => {
    const { connection } = await scene();
    await Promise.all(["a", "b"].map((queue) => sendAll(connection, queue, numerals(50))));
    const session = await connection.session();
    const seen = { a: [], b: [] };
    let running = 0;
    let most = 0;
    const listen = (queue) =>
      session.listen(
        queue,
        async (message) => {
          most = Math.max(most, ++running);
          await nextTurn();
          seen[queue].push(message.text());
          running--;
        },
        { limit: 50 },
      );
    await Promise.all((await Promise.all([listen("a"), listen("b")])).map(({ closed }) => closed));
    expect({ most, ...seen }).toEqual({ most: 1, a: numerals(50), b: numerals(50) });
  });

  test("those of a connection do not wait for each other", async () => {
    const { connection } = await scene();
    await connection.listen("service", (request) => connection.reply(request, "answer"));
    await connection.listen("q", async () => connection.send("done", (await connection.request("service", "")).text()));
    await connection.send("q", "");
    expect((await (await connection.consumer("done")).receive()).text()).toBe("answer");
  });

  test("B27, B186: one that throws is retried at once, flagged, and the program hears nothing if that works", async () => {
    const { connection, errors, depth } = await scene();
    await connection.send("q", "a");
    const calls = [];
    const listener = ({ redelivered }) => {
      if (calls.push(redelivered) === 1) throw new Error("once");
    };
    await (await connection.listen("q", listener, { limit: 1 })).closed;
    expect({ calls, errors, depth: depth("q") }).toEqual({ calls: [false, true], errors: [], depth: 0 });
  });

  test("one that always throws has its message dead-lettered, and goes on with the others", async () => {
    const options = { listenerRetries: 2, listenerRetryDelayMs: 1 };
    const { connection, errors } = await scene(options, { destinations: [{ name: "q", maxAttempts: 3 }] });
    await sendAll(connection, "q", ["poison", "good"]);
    const calls = [];
    await connection.listen("q", async (message) => {
      calls.push(message.text());
      if (message.text() === "poison") throw new Error("cannot");
    });
    expect((await (await connection.consumer("mq.sys.dmq")).receive()).text()).toBe("poison");
    expect(calls.sort()).toEqual(["good", ...Array(9).fill("poison")]);
    expect(errors).toEqual(Array(3).fill(failsWith("LISTENER_FAILED", /cannot/)));
  });

  test("a close lets the message in hand finish", async () => {
    const { connection, open } = await scene();
    await sendAll(connection, "q", ["a", "b"]);
    const receiver = await open();
    const closed = new Promise((resolve) =>
      receiver.listen("q", async (message) => {
        resolve(receiver.close());
        await receiver.send("out", message.text());
      }),
    );
    await closed;
    expect([await texts(drain(connection, "out")), await texts(drain(connection, "q"))]).toEqual([["a"], ["b"]]);
  });

  test("a unit of order is handled in order across consumers, through a failure", async () => {
    const { connection } = await scene({ listenerRetries: 0 });
    const producer = await connection.producer("q", { unitOfOrder: "account" });
    await Promise.all(numerals(20).map((text) => producer.send(text)));
    const handled = [];
    const listener = async (message) => {
      await nextTurn();
      if (message.text() === "5" && !message.redelivered) throw new Error("once");
      handled.push(message.text());
    };
    await Promise.all([1, 2, 3].map(() => connection.listen("q", listener)));
    await expect.poll(() => handled, PATIENTLY).toEqual(numerals(20));
  });
});

describe("browsing", () => {
  test("shows what waits, in order, and changes nothing", async () => {
    const { connection } = await scene();
    await Promise.all(numerals(2500).map((text) => connection.send("q", { text, properties: { n: Number(text) } })));
    const browse = async (options) => {
      const seen = [];
      for await (const message of connection.browse("q", options)) seen.push(message.text());
      return seen;
    };
    expect(await browse()).toEqual(numerals(2500));
    expect(await browse({ selector: "n > 10", limit: 2 })).toEqual(["11", "12"]);
    expect(counted(await drain(connection, "q"))).toEqual(numerals(2500).map((text) => [text, 0]));
  });
});

describe("subscriptions", () => {
  const topic = { kind: "topic", name: "prices" };

  test("a durable one collects while it is away, until it is removed", async () => {
    const { connection } = await scene({ clientId: "desk" });
    const options = { subscription: "all" };
    const consumer = await connection.consumer(topic, options);
    await expect(connection.consumer(topic, options)).rejects.toEqual(failsWith("IN_USE"));
    await expect(connection.unsubscribe("all")).rejects.toEqual(failsWith("IN_USE"));
    await consumer.close();
    await connection.send(topic, "kept");
    expect(await texts(drain(connection, topic, options))).toEqual(["kept"]);
    await connection.send(topic, "dropped");
    await connection.unsubscribe("all");
    await expect(connection.unsubscribe("all")).rejects.toEqual(failsWith("NOT_FOUND"));
    expect(await drain(connection, topic, options)).toEqual([]);
  });

  test.each([true, false])("a shared one (durable: %s) gives each message to one of its consumers", async (durable) => {
    const { connection, open } = await scene();
    const options = { subscription: "pool", shared: true, durable, prefetch: 0 };
    const consumers = [await connection.consumer(topic, options), await (await open()).consumer(topic, options)];
    await sendAll(connection, topic, ["a", "b"]);
    const shares = [await consumers[0].receive(), await consumers[1].receive()];
    expect(await texts(shares.filter((message) => message.acknowledge()))).toEqual(["a", "b"]);
    for (const consumer of consumers) await consumer.close();
    await connection.send(topic, "later");
    expect(await texts(drain(connection, topic, options))).toEqual(durable ? ["later"] : []);
    if (durable) await connection.unsubscribe("pool");
  });

  test("noLocal leaves out the connection's own messages", async () => {
    const { connection, open } = await scene();
    const consumer = await connection.consumer("/topic/prices", { noLocal: true });
    await connection.send(topic, "own");
    await (await open()).send(topic, "other");
    expect((await consumer.receive()).text()).toBe("other");
  });

  test("a durable one needs an owner, whose id one connection has at a time", async () => {
    const { connection, open } = await scene();
    await expect(connection.consumer(topic, { subscription: "s" })).rejects.toEqual(failsWith("USAGE", /clientId/));
    await open({ clientId: "desk" });
    await expect(open({ clientId: "desk" })).rejects.toEqual(failsWith("CLIENT_ID_IN_USE"));
  });
});
