import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { type Connection, readReport } from "../../src/client/index.ts";
import { deadLetterData, pattern } from "../simulation/mq.ts";
import { drain, failsWith, relayedScene, scene } from "./scene.ts";

const NOW = { timeoutMs: 0 };
const M = pattern(2500);
const IN_THREE = { segmentBytes: 1000 };

const placesOf = (messages) =>
  messages.map((m) => [m.bytes().length, m.properties.JMS_IBM_MQMD_Offset, m.properties.JMS_IBM_MQMD_MsgFlags]);

async function readAll(connection: Connection, queue = "q", options = {}): Promise<Buffer[]> {
  const wholes = [];
  for await (const stream of connection.streams(queue, { ...NOW, ...options })) wholes.push(await buffer(stream));
  return wholes;
}

function sendSegment(connection: Connection, from: number, to: number, fields = {}) {
  const properties = { JMS_IBM_MQMD_Offset: from, JMS_IBM_MQMD_MsgFlags: to === M.length ? 6 : 2 };
  return connection.send("q", { bytes: M.subarray(from, to), groupId: "M", properties, ...fields });
}

test("R39: segments are numbered, and the broker joins them for any consumer", async () => {
  const { connection } = await scene();
  const options = { ...IN_THREE, allowSplit: false, messageId: "whole", properties: { name: "m.bin" } };
  const sent = await connection.sendStream("q", M, options);
  expect(sent).toEqual({ groupId: expect.stringMatching(/^ID:[0-9a-f]{48}$/), bytes: 2500, segments: 3 });
  const segments = await Readable.from(connection.browse("q")).toArray();
  expect(placesOf(segments)).toEqual([
    [1000, 0, 2],
    [1000, 1000, 2],
    [500, 2000, 6],
  ]);
  const [whole] = await drain(connection, "q?get=complete");
  expect([whole.bytes(), whole.messageId, whole.properties.name]).toEqual([M, "whole", "m.bin"]);
});

test("any chunks come back as the same bytes, even from a source that reuses its buffer", async () => {
  const { connection, depth } = await scene();
  const chunkLists = fc.array(fc.uint8Array({ maxLength: 100, size: "max" }));
  await fc.assert(
    fc.asyncProperty(chunkLists, fc.integer({ min: 16, max: 64 }), async (chunks, segmentBytes) => {
      const reused = new Uint8Array(100);
      const source = function* () {
        for (const chunk of chunks) {
          reused.set(chunk);
          yield reused.subarray(0, chunk.length);
        }
      };
      const whole = Buffer.concat(chunks);
      const { segments } = await connection.sendStream("q", source(), { segmentBytes });
      expect(segments).toBe(Math.max(1, Math.ceil(whole.length / segmentBytes)));
      expect([await readAll(connection), depth("q")]).toEqual([[whole], 0]);
    }),
    {
      numRuns: 40,
      examples: [
        [[], 16],
        [[new Uint8Array(32)], 16],
      ],
    },
  );
});

test("streams that were sent at once, and plain messages between them, each come whole", async () => {
  const { connection } = await scene();
  const [a, b] = [pattern(5000), pattern(4000, 7)];
  const options = { segmentBytes: 100, properties: { large: true } };
  await Promise.all([
    connection.sendStream("q", a, options),
    connection.send("q", "plain"),
    connection.sendStream("q", Readable.toWeb(Readable.from([b])), options),
  ]);
  expect(await readAll(connection, "q", { selector: "large", limit: 1 })).toEqual([a]);
  expect(await readAll(connection)).toEqual([Buffer.from("plain"), b]);
});

test("segments out of order, overlapping and repeated make one stream and leave nothing", async () => {
  const { connection, depth, errors } = await scene();
  for (const [from, to] of [
    [2000, 2500],
    [900, 2100],
    [2000, 2500],
    [0, 1000],
    [0, 1000],
  ]) {
    await sendSegment(connection, from, to);
  }
  expect([await readAll(connection), depth("q"), errors]).toEqual([[M], 0, []]);
});

test.each([
  ["splits its segments again", { maxMessageSize: 300 }, {}],
  ["truncates and joins for others", { truncate: 10, get: ["complete"] }, {}],
  ["drops repeated message ids", { detectDuplicatesById: true }, { messageId: "m" }],
  ["is given a duplicate id", {}, { properties: { _AMQ_DUPL_ID: "d" } }],
  ["has it in a unit of order", {}, { unitOfOrder: "u" }],
])("a stream passes a queue that %s", async (_, queue, fields) => {
  const { connection, depth } = await scene({}, { destinations: [{ name: "q", ...queue }] });
  await connection.sendStream("q", M, { ...IN_THREE, ...fields });
  expect([await readAll(connection), depth("q")]).toEqual([[M], 0]);
});

test("a stream passes a temporary queue", async () => {
  const { connection } = await scene();
  const queue = await connection.temporaryQueue();
  await connection.sendStream(queue, M, IN_THREE);
  expect(await readAll(connection, queue)).toEqual([M]);
});

test("R29, R53: offsets leave IBM MQ headers out, and only the first 100 bytes are quoted", async () => {
  const { connection } = await scene();
  const asking = { replyTo: "r", reports: { delivery: "excerpt" }, properties: { JMS_IBM_Format: "MQDEAD" } } as const;
  await connection.sendStream("q", deadLetterData(), { segmentBytes: 500, ...asking });
  expect(await readAll(connection)).toEqual([deadLetterData()]);
  const reports = (await drain(connection, "r")).map((message) => readReport(message)!);
  expect(reports.map(({ part, data }) => [part!.from, part!.to, data.length])).toEqual([
    [0, 208, 100],
    [208, 708, 0],
    [708, 1000, 0],
  ]);
});

test("R40: a stream whose source fails never looks whole, and its orphans can be removed", async () => {
  const { connection, depth } = await scene();
  const source = function* () {
    yield M;
    throw new Error("The tape broke");
  };
  const failure = await connection.sendStream("q", source(), { ...IN_THREE, groupId: "it's" }).catch((error) => error);
  expect(failure).toEqual(failsWith("INPUT_FAILED", /The tape broke\. The stream "it's" was left after 2 segments/));
  await connection.send("q", "other");
  expect([failure.reason, await readAll(connection, "q", { selector: "JMSXGroupID IS NOT NULL" })]).toEqual([2242, []]);
  expect([await connection.removeOrphans("q", "it's"), depth("q"), depth("mq.sys.dmq")]).toEqual([2, 1, 2]);
});

test("a refusal ends the send and its source, even one that has stalled; so does a signal", async () => {
  const { connection } = await scene({}, { destinations: [{ name: "q", maxMessages: 1 }] });
  const stalled = () => {
    const source = new Readable({ read() {} });
    source.push(M);
    return source;
  };
  await expect(connection.sendStream("q", stalled(), IN_THREE)).rejects.toMatchObject({
    code: "LIMIT_EXCEEDED",
    reason: 2053,
  });
  const stop = new AbortController();
  const sending = connection.sendStream("other", stalled(), { ...IN_THREE, signal: stop.signal });
  stop.abort();
  await expect(sending).rejects.toEqual(failsWith("ABORTED"));
});

test("a stream that is sent in a transaction leaves no orphans", async () => {
  const { connection, depth } = await scene();
  const session = await connection.transactedSession();
  await session.sendStream("q", M, IN_THREE);
  await session.rollback();
  expect(depth("q")).toBe(0);
  await session.sendStream("q", M, IN_THREE);
  await session.commit();
  expect(await readAll(connection)).toEqual([M]);
});

test("misuse is refused with its remedy", async () => {
  const { connection } = await scene();
  await expect(connection.sendStream("q", 7)).rejects.toEqual(failsWith("USAGE", /not a stream of bytes/));
  await expect(connection.sendStream("q", [{}])).rejects.toEqual(failsWith("USAGE", /not a stream of bytes/));
  await expect(connection.sendStream("q", M, { segmentSize: 1 })).rejects.toEqual(failsWith("USAGE", /segmentBytes/));
  await expect(connection.sendStream("/topic/t", M)).rejects.toMatchObject({ reason: 2417 });
  await expect(readAll(connection, "q?truncate=5")).rejects.toEqual(failsWith("ADDRESS_INVALID", /get options/));
});

test("nothing is consumed until the whole is acknowledged, and a released stream comes again first", async () => {
  const { connection, depth } = await scene();
  await connection.sendStream("q", M, IN_THREE);
  await connection.send("q", "later");
  const seen = [];
  for await (const stream of connection.streams("q", { limit: 3 })) {
    if (seen.length === 0) {
      await stream[Symbol.asyncIterator]().next();
      await stream.release();
      await expect(buffer(stream)).rejects.toEqual(failsWith("CLOSED"));
      seen.push("released");
      continue;
    }
    seen.push([(await buffer(stream)).length, stream.head.deliveryCount, depth("q")]);
    await stream.acknowledge();
    seen.push(depth("q"));
    await expect(stream.release()).rejects.toEqual(failsWith("USAGE"));
  }
  expect(seen).toEqual(["released", [2500, 0, 4], 1, [5, 0, 1], 0]);
});

test("a stream that was not read is never acknowledged", async () => {
  const { connection } = await scene();
  await connection.sendStream("q", M, IN_THREE);
  const skim = async () => {
    for await (const stream of connection.streams("q")) expect(stream.sequenceNumber).toBe(1);
  };
  await expect(skim()).rejects.toEqual(failsWith("USAGE", /not read to its end/));
  expect(await readAll(connection)).toEqual([M]);
});

test("a stream that keeps failing, or is rejected, dies with all its segments", async () => {
  const { connection, depth } = await scene({ prefetch: 1 }, { delivery: { maxAttempts: 2 } });
  await connection.sendStream("q", M, IN_THREE);
  for (const left of [3, 0]) {
    for await (const _ of connection.streams("q")) break;
    expect([depth("q"), depth("mq.sys.dmq")]).toEqual([left, 3 - left]);
  }
  await connection.sendStream("q", M, IN_THREE);
  for await (const stream of connection.streams("q", NOW)) await stream.reject("Not wanted.");
  expect([depth("q"), depth("mq.sys.dmq")]).toEqual([0, 6]);
});

test("a segment that expires under a reader gives an error, not a short stream", async () => {
  const { connection, broker } = await scene({ prefetch: 0 });
  await sendSegment(connection, 0, 1000);
  await sendSegment(connection, 1000, 2000, { timeToLiveMs: 3_600_000 });
  await sendSegment(connection, 2000, 2500);
  const failures = [];
  for await (const stream of connection.streams("q", { limit: 1, stallTimeoutMs: 0 })) {
    await broker.clock.advance(7_200_000);
    failures.push(await buffer(stream).catch((error) => error));
  }
  expect(failures).toEqual([failsWith("INCOMPLETE", /lacks its bytes from 1000 on/)]);
});

test("the rest of a message whose beginning was consumed is rejected, and blocks nothing", async () => {
  const { connection, depth, errors } = await scene();
  await connection.sendStream("q", M, IN_THREE);
  await connection.send("q", "next");
  for await (const first of connection.messages("q?get=all-segments,logical-order", { limit: 1 })) first.acknowledge();
  expect([await readAll(connection), depth("mq.sys.dmq")]).toEqual([[Buffer.from("next")], 2]);
  expect(errors).toEqual([failsWith("INCOMPLETE", /already been consumed/)]);
});

test("a send goes on through a reconnection, and a read that is cut starts again", async () => {
  const { connection, reconnect, depth } = await relayedScene({ prefetch: 1 });
  const source = async function* () {
    yield M.subarray(0, 1500);
    await reconnect();
    yield M.subarray(1500);
  };
  await connection.sendStream("q", source(), { segmentBytes: 100 });
  expect(depth("q")).toBe(25);
  const outcomes = [];
  for await (const stream of connection.streams("q", { limit: 2 })) {
    if (outcomes.length === 0) await reconnect();
    outcomes.push(await buffer(stream).catch((error) => error.code));
  }
  expect([outcomes, depth("q")]).toEqual([["CONNECTION_LOST", M], 0]);
});

test("a stream of more segments than one transaction may hold is acknowledged", async () => {
  const { connection, depth } = await scene({}, { transactions: { maxMessages: 10_000 } });
  const whole = pattern(16 * 10_500);
  await connection.sendStream("q", whole, { segmentBytes: 16 });
  const [read] = await readAll(connection);
  expect([read.equals(whole), depth("q")]).toEqual([true, 0]);
});

test("R39: a group is numbered, comes only once it is whole, and is acknowledged as one", async () => {
  const { connection, depth } = await scene();
  const read = async () => {
    const seen = [];
    for await (const group of connection.groups("q", NOW)) {
      const members = [];
      for await (const member of group)
        members.push([member.sequenceNumber, (await buffer(member)).length, depth("q")]);
      seen.push([group.groupId, members]);
    }
    return seen;
  };
  await using group = connection.group("q", { groupId: "g" });
  await Promise.all([group.sendStream(M, IN_THREE), group.send({ json: 17 })]);
  await connection.send("q", "alone");
  expect(await read()).toEqual([[undefined, [[1, 5, 5]]]]);
  await group.sendStream(M, { ...IN_THREE, last: true });
  expect(await read()).toEqual([
    [
      "g",
      [
        [1, 2500, 7],
        [2, 2, 7],
        [3, 2500, 7],
      ],
    ],
  ]);
  expect(depth("q")).toBe(0);
});

test("a group's reader may pass over a message, and fails or releases the group as one", async () => {
  const { connection, depth } = await scene();
  const sender = connection.group("q");
  await Promise.all([sender.sendStream(M, IN_THREE), sender.send("end", { last: true })]);
  const counts = [];
  for await (const group of connection.groups("q", NOW)) {
    if (counts.push([]) === 1) await group.fail();
    else for await (const member of group) counts[1].push(member.head.deliveryCount);
  }
  expect([counts, depth("q")]).toEqual([[[], [1, 1]], 0]);
});

test("R40: a group may not change persistence, be abandoned, or go on past its end or a failure", async () => {
  const { connection } = await scene({}, { destinations: [{ name: "small", maxMessageSize: 10 }] });
  const group = connection.group("q");
  await group.send({ text: "a", persistent: false });
  await expect(group.send({ text: "b", persistent: true })).rejects.toMatchObject({ reason: 2185 });
  await group.send("b");
  await expect(group.close()).rejects.toMatchObject({ code: "INCOMPLETE", reason: 2241 });
  await expect(group.send("c")).rejects.toEqual(failsWith("CLOSED"));
  expect((await drain(connection, "q")).map((m) => [m.groupSequence, m.persistent])).toEqual([
    [1, false],
    [2, false],
  ]);

  const holed = connection.group("small");
  const outcomes = await Promise.allSettled([holed.send(M), holed.send("end", { last: true })]);
  expect(outcomes.map(({ reason }) => reason.reason)).toEqual([2030, 2241]);
  await expect(holed.send("more")).rejects.toMatchObject({ reason: 2241 });
});

test("a stream whose readers have vanished can still be read on its last attempt", async () => {
  const { connection, reconnect, depth } = await relayedScene({}, { delivery: { maxAttempts: 3 } });
  await connection.sendStream("q", M, IN_THREE);
  for await (const stream of connection.streams("q", { limit: 2 })) {
    expect(await buffer(stream)).toEqual(M);
    await reconnect();
    await expect(stream.acknowledge()).rejects.toEqual(failsWith("CONNECTION_LOST"));
  }
  expect([await readAll(connection), depth("q")]).toEqual([[M], 0]);
});
