import fc from "fast-check";
import { expect, test } from "vitest";
import { FrameInput } from "./frame-input.ts";

const HEADER = Buffer.from("AMQP\x00\x01\x00\x00", "latin1");

function frame(channel: number, body: Uint8Array): Buffer {
  const bytes = Buffer.concat([Buffer.of(0, 0, 0, 0, 2, 0, channel >> 8, channel), body]);
  bytes.writeUInt32BE(bytes.length);
  return bytes;
}

function reading(holdAfter = (_count: number) => false) {
  const seen = [];
  const input = new FrameInput(
    {
      onProtocolHeader: (header) => seen.push(Buffer.from(header)),
      onFrame(_type, channel, bytes, start, end) {
        if (holdAfter(seen.push(frame(channel, bytes.subarray(start, end))))) input.holds++;
      },
    },
    4096,
  );
  const push = (bytes: Buffer) => {
    const borrowed = Buffer.from(bytes);
    input.push(borrowed, borrowed.length);
    borrowed.fill(0xee);
  };
  return { input, seen, push };
}

const frames = fc.array(
  fc.tuple(fc.nat(65_535), fc.uint8Array({ maxLength: 60 })).map(([channel, body]) => frame(channel, body)),
  { maxLength: 6 },
);

test("F44: the same frames come out wherever the input is split", () => {
  fc.assert(
    fc.property(frames, (sent) => {
      const stream = Buffer.concat([HEADER, ...sent]);
      for (let at = 0; at <= stream.length; at++) {
        const { seen, push } = reading();
        push(stream.subarray(0, at));
        push(stream.subarray(at));
        expect(Buffer.concat(seen).equals(stream) && seen.length === sent.length + 1).toBe(true);
      }
      const { seen, push } = reading();
      for (const byte of stream) push(Buffer.of(byte));
      expect(seen).toEqual([HEADER, ...sent]);
    }),
  );
});

test("frames that arrive during a hold come out after it, in order", () => {
  const steps = fc.array(fc.record({ size: fc.integer({ min: 1, max: 90 }), release: fc.boolean() }), { minLength: 1 });
  fc.assert(
    fc.property(frames, steps, fc.integer({ min: 1, max: 3 }), (sent, plan, every) => {
      const stream = Buffer.concat([HEADER, ...sent]);
      const { input, seen, push } = reading((count) => count % every === 0);
      for (let at = 0, step = 0; at < stream.length || input.holds > 0; step++) {
        const { size, release } = plan[step % plan.length];
        const before = input.holds > 0 && seen.length;
        push(stream.subarray(at, at + size));
        at += size;
        if (before) expect(seen.length).toBe(before);
        if (input.holds === 0 || !(release || at >= stream.length)) continue;
        input.holds--;
        input.pushKept();
      }
      expect(seen).toEqual([HEADER, ...sent]);
    }),
    { numRuns: 1000 },
  );
});

test.each([2 ** 31, 4097, 7, 0])("F43: a frame that claims %i bytes is refused on its first four", (size) => {
  const { push } = reading();
  const claim = Buffer.alloc(4);
  claim.writeUInt32BE(size);
  push(HEADER);
  expect(() => push(claim)).toThrow(/must have from 8 to 4096/);
});
