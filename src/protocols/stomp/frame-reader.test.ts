import fc from "fast-check";
import { expect, test } from "vitest";
import { SimulatedClock } from "../../../test/simulation/simulated-clock.ts";
import { FrameReader, MAX_CONNECT_BYTES } from "./frame-reader.ts";
import { DIALECTS, VERSIONS } from "./syntax.ts";

/** With `holds`, each frame is put off once, as while a destination is being opened. */
async function read(input: Buffer | string, { version = "1.2", cuts = [] as number[], holds = false } = {}) {
  const bytes = Buffer.from(input);
  const clock = new SimulatedClock();
  const frames = [];
  let current;
  let ending;
  let wasPutOff = false;
  const handler = {
    onHead(command, headers) {
      wasPutOff = holds && !wasPutOff;
      if (wasPutOff) clock.defer(reader.hold());
      const pairs = Array.from({ length: headers.count }, (_, i) => [headers.name(i), headers.value(i)]);
      current = { command, headers: pairs, body: "" };
      return !wasPutOff;
    },
    onBody(from, start, end) {
      current.body += from.toString("latin1", start, end);
    },
    onBodyEnd() {},
    onFrameDone: () => frames.push(current),
    onIdle() {},
    onEnd(error) {
      ending = error?.message ?? "end";
    },
  };
  const reader = new FrameReader(handler, { write: () => true, end() {}, pause() {}, resume() {} }, clock);
  reader.dialect = DIALECTS[version];
  for (let at = 0, i = 0; at < bytes.length; i++) {
    const part = Buffer.from(bytes.subarray(at, at + (cuts[i % cuts.length] ?? bytes.length)));
    // What lies beyond the length is left from an earlier read.
    const borrowed = Buffer.concat([part, Buffer.from("\n\n\0")]);
    reader.receive(borrowed, part.length);
    borrowed.fill(0);
    at += part.length;
  }
  reader.inputEnded();
  await clock.run(0);
  return { frames, ending };
}

const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
const token = fc.constantFrom(
  ..."SEND\n|SEND\r\n|ACK\n|\n|\n\n|\r\n|\r|\0|:|a:b\n|\\|\\n|\\r|\\c| |é|content-length:2\n|xy".split("|"),
);

test("any bytes give the same frames and the same ending however they are split (F44)", async () => {
  const noise = fc.array(fc.oneof({ weight: 30, arbitrary: token }, fc.uint8Array({ maxLength: 2 })), {
    size: "medium",
  });
  await fc.assert(
    fc.asyncProperty(noise, cuts, fc.constantFrom(...VERSIONS), fc.boolean(), async (parts, sizes, version, holds) => {
      const bytes = Buffer.concat(["SEND\na:b\n", ...parts].map((part) => Buffer.from(part)));
      const whole = await read(bytes, { version });
      expect(whole.ending).toBeDefined();
      expect(await read(bytes, { version, cuts: sizes, holds })).toEqual(whole);
    }),
    { numRuns: 1500 },
  );
});

test("well-formed frames are read as they were written", async () => {
  const word = fc.stringMatching(/^[a-z]{1,8}$/);
  const send = fc.record({
    headers: fc.array(fc.tuple(word, word)),
    body: fc.uint8Array(),
    counted: fc.boolean(),
    eol: fc.constantFrom("\n", "\r\n"),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(send), cuts, fc.boolean(), async (sends, sizes, holds) => {
      const frames = sends.map(({ headers, body, counted }) => ({
        command: "SEND",
        headers: counted ? [...headers, ["content-length", `${body.length}`]] : headers,
        body: Buffer.from(counted ? body : body.filter(Boolean)).toString("latin1"),
      }));
      const text = frames.map(({ headers, body }, i) =>
        ["SEND", ...headers.map((pair) => pair.join(":")), "", `${body}\0`, ""].join(sends[i].eol),
      );
      expect(await read(Buffer.from(text.join(""), "latin1"), { cuts: sizes, holds })).toEqual({
        frames,
        ending: "end",
      });
    }),
  );
});

test.each([
  ["1.0", "a: b\\n:c ", ["a", "b\\n:c"]],
  ["1.1", "a\\c: b\\n\\\\:c\r", ["a:", " b\n\\:c\r"]],
  ["1.2", "a:\\r \r", ["a", "\r "]],
])("STOMP %s reads %j as %j (A96)", async (version, line, pair) => {
  expect((await read(`SEND\n${line}\n\n\0`, { version })).frames[0].headers).toEqual([pair]);
});

test.each([
  ["1.1", "SEND\na:\\r\n\n\0", "escape that STOMP 1.1 does not define"],
  ["1.2", "SEND\na:b\\\n\n\0", "escape"],
  ["1.2", "SEND\nno colon\n\n\0", "not a header"],
  ["1.2", "SEND\na:b\0", "empty line"],
  ["1.2", "SEND\na:\xff\n\n\0", "not UTF-8"],
  ["1.2", "SEND\ncontent-length:-1\n\n\0", "whole number"],
  ["1.2", "SEND\ncontent-length:1\n\nab\0", "Count the body in bytes"],
  ["1.2", "POST / HTTP/1.1", "not a STOMP command"],
  ["1.2", `SEND\n${"a:\n".repeat(1001)}\n\0`, "over 1000 headers"],
  ["1.2", `CONNECT\nlogin:${"x".repeat(MAX_CONNECT_BYTES)}`, "over 16384 bytes"],
])("malformed frame %# is refused with its cause (F43)", async (version, text, cause) => {
  for (const sizes of [[], [1]]) {
    const result = await read(Buffer.from(text, "latin1"), { version, cuts: sizes });
    expect(result).toEqual({ frames: [], ending: expect.stringContaining(cause) });
  }
});
