import fc from "fast-check";
import { expect, test } from "vitest";
import { type HeaderPlan, headerChain } from "../../../test/support/mq-headers.ts";
import { WaybillError } from "../../base/errors.ts";
import { MOST_HEADER_BYTES, MOST_HEADERS, walkHeaders } from "./header-chain.ts";

const FIXED_PARTS = {
  MQHMDE: 72,
  MQHRF: 32,
  MQHRF2: 36,
  MQHDIST: 48,
  MQHREF: 108,
  MQHWIH: 120,
  MQHEPCF: 68,
  MQIMS: 84,
};

const coding = fc.record({
  encoding: fc.constantFrom(273, 546, 785),
  characterSet: fc.constantFrom(819, 1208, 37, 500),
});
const header = fc.oneof(
  fc.constantFrom({ format: "MQDEAD", length: 172 }, { format: "MQXMIT", length: 428 }),
  fc
    .tuple(fc.constantFrom(...Object.entries({ ...FIXED_PARTS, MQHOTHER: 28 })), fc.nat(200))
    .map(([[format, least], extra]) => ({ format, length: least + extra })),
);
const plans = fc.array(
  fc.tuple(header, coding).map(([a, b]) => ({ ...a, ...b })),
  { minLength: 1, maxLength: 8 },
);

function reasonOf(walk: () => unknown): number | undefined {
  try {
    walk();
  } catch (error) {
    if (error instanceof WaybillError) return error.reason;
    throw error;
  }
  return undefined;
}

test("R65, R69: any chain is walked to its data, as byte order and character set change along it", () => {
  const dataFormat = fc.constantFrom("MQSTR", "MQCICS", "MQIMSVS", "my_type", "");
  fc.assert(
    fc.property(plans, coding, dataFormat, fc.uint8Array(), (headers, first, format, data) => {
      const chain = headerChain(headers, first, format);
      expect(walkHeaders(Buffer.concat([chain.bytes, data]), chain.first)).toEqual({
        headerBytes: headers.reduce((sum, { length }) => sum + length, 0),
        ...chain.last,
      });
    }),
  );
});

test("R70: a chain that is cut anywhere is refused", () => {
  fc.assert(
    fc.property(plans, coding, fc.nat(), (headers, first, cut) => {
      const { bytes, first: start } = headerChain(headers, first, "MQSTR");
      expect([2142, 2248]).toContain(reasonOf(() => walkHeaders(bytes.subarray(0, cut % bytes.length), start)));
    }),
  );
});

test("R70: a damaged chain is refused, or ends inside its data", () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 60 });
  fc.assert(
    fc.property(plans, coding, damage, (headers, first, changes) => {
      const { bytes, first: start } = headerChain(headers, first, "MQSTR");
      for (const [at, byte] of changes) bytes[at % bytes.length] = byte;
      const reason = reasonOf(() => expect(walkHeaders(bytes, start).headerBytes).toBeLessThanOrEqual(bytes.length));
      expect([undefined, 2142, 2248]).toContain(reason);
    }),
    { numRuns: 500 },
  );
});

const ASCII = { encoding: 273, characterSet: 819 };
const walk = (headers: Omit<HeaderPlan, "encoding" | "characterSet">[]) => {
  const { bytes, first } = headerChain(
    headers.map((plan) => ({ ...ASCII, ...plan })),
    ASCII,
    "MQSTR",
  );
  return () => walkHeaders(bytes, first);
};

test.each(Object.entries(FIXED_PARTS))("R70: %s is refused if it is shorter than its fixed part", (format, length) => {
  expect(reasonOf(walk([{ format, length }]))).toBeUndefined();
  expect(reasonOf(walk([{ format, length: length - 1 }]))).toBe(format === "MQHMDE" ? 2248 : 2142);
});

test("a chain has a limit on its count and on its size", () => {
  const many = (count: number) => walk(Array(count).fill({ format: "MQHRF2", length: 36 }));
  expect(many(MOST_HEADERS)().headerBytes).toBe(MOST_HEADERS * 36);
  expect(many(MOST_HEADERS + 1)).toThrow(/over 100 IBM MQ headers/);
  expect(walk([{ format: "MQHRF2", length: MOST_HEADER_BYTES }])().headerBytes).toBe(MOST_HEADER_BYTES);
  expect(walk([{ format: "MQHRF2", length: MOST_HEADER_BYTES + 4 }])).toThrow(/over 131072 bytes/);
});

test("a header that states no coding passes on the one before it, and a name may end at a zero", () => {
  const little = { encoding: 546, characterSet: 819 };
  const silent = { format: "MQHRF2", length: 36, encoding: 0, characterSet: -2 };
  const { bytes, first } = headerChain([silent], little, "MQHRF2\0\0");
  const second = headerChain([{ ...silent, ...little }], little, "MQSTR").bytes;
  expect(walkHeaders(Buffer.concat([bytes, second]), first)).toEqual({
    headerBytes: 72,
    format: "MQSTR",
    encoding: 546,
    characterSet: "819",
  });
});
