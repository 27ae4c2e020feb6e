import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Descriptor } from "../amqp/descriptors.ts";
import { map, scalar, symbol, type Value } from "../amqp/values.ts";
import { Writer } from "../amqp/writer.ts";
import { Envelope, Property } from "../message/envelope.ts";
import { compileSelector, convertingStrings } from "./selector.ts";
import { Subject } from "./subject.ts";

type Properties = Record<string, Value>;
type Fields = Partial<Record<keyof typeof Property, Value>>;

const int = (value: number) => scalar("int", value);
const long = (value: bigint) => scalar("long", value);
const float = (value: number) => scalar("float", value);
const double = (value: number) => scalar("double", value);

function envelope(sections: Partial<Record<keyof typeof Descriptor, Value>>): Envelope {
  const writer = new Writer();
  for (const [name, value] of Object.entries({ ...sections, "amqp-value": "body" })) {
    writer.descriptor(Descriptor[name as keyof typeof Descriptor]);
    writer.value(value);
  }
  const bytes = Buffer.concat([Buffer.from("before"), writer.view()]);
  return new Envelope().read(bytes, "before".length, bytes.length);
}

const withProperties = (properties: Properties) =>
  envelope({ "application-properties": map(Object.entries(properties)) });
const withFields = (fields: Fields) =>
  envelope({ properties: Object.keys(Property).map((name) => fields[name as keyof Fields] ?? null) });

const subject = new Subject();
const selects = (text: string, message: Envelope, deliveryCount = 0) =>
  compileSelector(text)!.matches(subject.reset(message, deliveryCount));

/** Null is UNKNOWN, which neither a condition nor its negation selects. */
function truthOf(text: string, message: Envelope): boolean | null {
  return selects(text, message) || (selects(`NOT (${text})`, message) ? false : null);
}

type Case = [text: string, properties: Properties, truth: boolean | null];

function rule(name: string, cases: Case[]): void {
  test.each(cases)(`${name}: %s (case %#)`, (text, properties, truth) => {
    expect(truthOf(text, withProperties(properties))).toBe(truth);
  });
}

rule("keywords ignore case, and names and strings do not", [
  ["a bEtWeEn 1 and 2 Or false", { a: int(1) }, true],
  ["A = 'x'", { a: "x" }, null],
  ["a = 'X'", { a: "x" }, false],
  ["größe = $_1 AND 名前 = 'x' AND ın", { größe: int(1), $_1: int(1), 名前: "x", ın: true }, true],
  ["order-id = 3", { order: int(5), id: int(2), "order-id": int(9) }, true],
  [`"order-id" = 9 AND "a""b" = "and"`, { "order-id": int(9), 'a"b': "x", and: "x" }, true],
  ["JMSXOther = 1 AND JMS_Vendor = 2", { JMSXOther: int(1), JMS_Vendor: int(2) }, true],
  ["__proto__ IS NULL AND constructor IS NULL", {}, true],
]);

rule("literals are Java's", [
  ["a = 'it''s' AND b = 'c:\\' AND c = ''", { a: "it's", b: "c:\\", c: "" }, true],
  ["0x1F = 31 AND 017 = 15 AND 9L = 9 AND 0b101 = 5 AND 1_000 = 1000 AND 0x1e+1 = 31", {}, true],
  ["7. = 7 AND .5 = 0.5 AND -5.7E+2 = -570 AND 1.5f = 1.5 AND 1d / 2 = .5 AND 09.5 = 9.5 AND 0x1.8p1 = 3", {}, true],
  ["0xFFFFFFFFFFFFFFFFL = -1 AND -9223372036854775808 < -9223372036854775807", {}, true],
  ["a = 9007199254740993", { a: long(9007199254740993n) }, true],
  ["a = 9007199254740992", { a: long(9007199254740993n) }, false],
]);

rule("operators bind by their level, then from the left", [
  ["NOT a = 1", { a: int(2) }, true],
  ["1 + 2 * 3 = 7 AND 8 - 2 - 1 = 5 AND 8 / 2 / 2 = 2 AND -a + 3 = 1 AND --a = +2", { a: int(2) }, true],
  ["TRUE OR FALSE AND FALSE", {}, true],
  ["NOT FALSE AND FALSE", {}, false],
  ["1 < 2 = TRUE <> FALSE", {}, true],
]);

rule("a missing property is NULL", [
  ...["x = 'a'", "x <> 'a'", "x + 1 > 0", "x IN ('a')", "x NOT IN ('a')", "x LIKE '%'", "x NOT LIKE '%'", "x"].map(
    (text): Case => [text, {}, null],
  ),
  ["x IS NULL AND y IS NULL", { y: null }, true],
  ["x IS NOT NULL", {}, false],
  ["NOT (x > 1 AND FALSE)", {}, true],
  ["x > 1 OR TRUE", {}, true],
  ["x > 1 OR FALSE", {}, null],
  ["x > 1 AND TRUE", {}, null],
]);

rule("unlike types compare as FALSE", [
  ...["n = 2", "n <> 2", "n > 1", "n + 0 = 2", "n >= n", "n", "n NOT BETWEEN 5 AND 6"].map(
    (text): Case => [text, { n: "2" }, false],
  ),
  ["NOT (n = 2)", { n: "2" }, true],
  ["n IN ('2') OR n LIKE '2' OR n <> '2' OR n = TRUE", { n: int(2) }, false],
  ["a AND a = TRUE AND a <> b AND NOT b", { a: true, b: false }, true],
  ["a > b", { a: true, b: false }, false],
]);

rule("numbers are promoted as in Java", [
  ["7 / 2 = 3 AND -7 / 2 = -3 AND 7 / 2.0 = 3.5 AND 1 = 1.0", {}, true],
  ["f = 0.1", { f: float(0.1) }, false],
  ["f = 0.1f", { f: float(0.1) }, true],
  ["f = 16777217 AND f + 1 = f AND f + 1.0 > f", { f: float(2 ** 24) }, true],
  ["f = a", { f: float(2 ** 60 + 2 ** 37), a: long(2n ** 60n + 2n ** 36n + 1n) }, true],
  ["a + 1 = -9223372036854775808 AND (a + 1) / -1 < 0", { a: long(2n ** 63n - 1n) }, true],
  ["a * a = 4611686014132420609", { a: int(2 ** 31 - 1) }, true],
  ["1 / a = 0", { a: int(0) }, null],
  ["1.0 / a > 1e308 AND 1.0 / -a > 1e308", { a: int(0) }, true],
  ["a <> a AND NOT a = a AND NOT a <= 0", { a: double(Number.NaN) }, true],
]);

rule("BETWEEN and IN", [
  ["a BETWEEN 1 AND 2 AND a BETWEEN 0 AND 1 AND a NOT BETWEEN 2 AND 0", { a: int(1) }, true],
  ["x NOT BETWEEN 1 AND 2", {}, null],
  ["5 BETWEEN x AND 2", {}, false],
  ["5 NOT BETWEEN x AND 2", {}, true],
  ["a IN ('x', 'y') AND a NOT IN ('Y')", { a: "y" }, true],
]);

rule("LIKE", [
  ["k LIKE 'a.c' OR k LIKE 'ab' OR k LIKE 'abc_'", { k: "abc" }, false],
  ["k LIKE 'a%c' AND k LIKE 'a__c%'", { k: "a\n😀c" }, true],
  ["k LIKE '!_%' ESCAPE '!'", { k: "_x" }, true],
  ["k LIKE '!_%' ESCAPE '!'", { k: "ax" }, false],
  ["k LIKE '\\_'", { k: "\\x" }, true],
]);

rule("AMQP's other types read as the nearest in JMS", [
  [
    "a = 255 AND b = 65535 AND c = 4294967295",
    { a: scalar("ubyte", 255), b: scalar("ushort", 65535), c: scalar("uint", 2 ** 32 - 1) },
    true,
  ],
  ["a = 0 AND b = 0 AND c = 200", { a: scalar("uint", 0), b: scalar("ulong", 0n), c: scalar("ulong", 200n) }, true],
  ["a = -128 AND b = -300 AND c = -1", { a: scalar("byte", -128), b: scalar("short", -300), c: long(-1n) }, true],
  ["a > 9223372036854775807", { a: scalar("ulong", 2n ** 64n - 1n) }, true],
  ["a = 1700000000000", { a: scalar("timestamp", 1_700_000_000_000n) }, true],
  ["a = 'x' AND b = '😀'", { a: symbol("x"), b: scalar("char", 0x1f600) }, true],
]);

const FOREIGN_VALUES: Value[] = [
  [int(1)],
  map([]),
  scalar("decimal32", new Uint8Array(4)),
  { type: "described", descriptor: symbol("d"), value: int(1) },
];

rule(
  "a type that JMS lacks is present and equals nothing",
  [...FOREIGN_VALUES, Buffer.from("1"), scalar("uuid", new Uint8Array(16)), scalar("char", 0x110000)].map(
    (a): Case => ["a IS NULL OR a = a OR a <> 1 OR a + 1 > 0 OR a LIKE '%' OR z <> 1", { a, z: int(1) }, false],
  ),
);

describe("headers", () => {
  test("have their defaults in a bare message", () => {
    const text = `JMSDeliveryMode = 'NON_PERSISTENT' AND JMSPriority = 4 AND JMSTimestamp = 0 AND JMSExpiration = 0
      AND JMSMessageID IS NULL AND JMSCorrelationID IS NULL AND JMSType IS NULL AND JMSXGroupID IS NULL
      AND JMSXGroupSeq IS NULL AND JMSXUserID IS NULL AND JMSXDeliveryCount = 1 AND NOT JMSRedelivered AND a IS NULL`;
    expect(selects(text, envelope({}))).toBe(true);
    expect(selects(text, envelope({ "application-properties": null }))).toBe(true);
    expect(selects(text, withProperties({ JMSType: "not the header" }))).toBe(true);
  });

  test("come from the header section and the delivery count", () => {
    const message = envelope({ header: [true, scalar("ubyte", 200)] });
    expect(selects("JMSDeliveryMode = 'PERSISTENT' AND JMSPriority = 9", message)).toBe(true);
    expect(selects("JMSDeliveryMode = 2", message)).toBe(false);
    expect(selects("JMSRedelivered AND JMSXDeliveryCount = 3", message, 2)).toBe(true);
  });

  test.each<[string, Fields]>([
    ["JMSType = 'car' AND JMSXGroupID = 'g'", { subject: "car", groupId: "g" }],
    ["JMSXUserID = 'zoë'", { userId: Buffer.from("zoë") }],
    ["JMSXGroupSeq = -1", { groupSequence: scalar("uint", 2 ** 32 - 1) }],
    [
      "JMSExpiration - JMSTimestamp = 5",
      { creationTime: scalar("timestamp", 2n), absoluteExpiryTime: scalar("timestamp", 7n) },
    ],
    ["JMSMessageID = 'ID:AMQP_NO_PREFIX:a' AND JMSCorrelationID = 'a'", { messageId: "a", correlationId: "a" }],
  ])("come from the properties section: %s", (text, fields) => expect(selects(text, withFields(fields))).toBe(true));

  test.each<[string, Value]>([
    ["ID:a", "ID:a"],
    ["ID:AMQP_STRING:ID:AMQP_ULONG:1", "ID:AMQP_ULONG:1"],
    ["ID:AMQP_ULONG:18446744073709551615", scalar("ulong", 2n ** 64n - 1n)],
    ["ID:AMQP_BINARY:0AFF", Buffer.from([10, 255])],
    [
      "ID:AMQP_UUID:00112233-4455-6677-8899-aabbccddeeff",
      scalar("uuid", Buffer.from("00112233445566778899aabbccddeeff", "hex")),
    ],
  ])("show an id as %s", (shown, id) => {
    const message = withFields({ messageId: id, correlationId: id });
    expect(selects(`JMSMessageID = '${shown}' AND JMSCorrelationID = '${shown}'`, message)).toBe(true);
  });

  test.each([...FOREIGN_VALUES, true].map((value) => [value]))("of the wrong type equal nothing (case %#)", (value) => {
    const message = withFields(Object.fromEntries(Object.keys(Property).map((name) => [name, value])));
    for (const name of [
      "MessageID",
      "CorrelationID",
      "Timestamp",
      "Expiration",
      "Type",
      "XGroupID",
      "XGroupSeq",
      "XUserID",
    ]) {
      expect(truthOf(`JMS${name} = JMS${name}`, message)).toBe(false);
    }
  });
});

describe("a subject", () => {
  test("reads a property once for all selectors, until it is reset", () => {
    const message = withProperties({ region: "eu" });
    expect(selects("region = 'eu'", message)).toBe(true);
    message.bytes.write("us", message.bytes.indexOf("eu"));
    expect(compileSelector("region IN ('eu')")!.matches(subject)).toBe(true);
    expect(selects("region = 'us'", message)).toBe(true);
  });

  test("is not misled by another that is in use", () => {
    const text = "x".repeat(1000);
    const selector = compileSelector(`a = '${text}'`)!;
    const first = new Subject().reset(withProperties({ a: "y".repeat(1000) }), 0);
    const second = new Subject().reset(withProperties({ a: text }), 0);
    expect([first, second, first, second].map((each) => selector.matches(each))).toEqual([false, true, false, true]);
    first.reset(envelope({}), 0);
    expect(selector.matches(second)).toBe(true);
  });

  test("finds each of 1,000 properties, and none of them in the next message", () => {
    const names = Array.from({ length: 1000 }, (_, i) => `p${i}`);
    const many = withProperties(Object.fromEntries(names.map((name, i) => [name, int(i)])));
    expect(selects(names.map((name, i) => `${name} = ${i}`).join(" AND "), many)).toBe(true);
    expect(selects(names.map((name) => `${name} IS NULL`).join(" AND "), withProperties({ p: true }))).toBe(true);
  });

  test("takes the last of two properties with one name, be it a string or a symbol", () => {
    const entries = map([
      ["a", int(1)],
      [symbol("a"), int(2)],
    ]);
    expect(selects("a = 2", envelope({ "application-properties": entries }))).toBe(true);
  });
});

test("flat chains may be as long as the text, and brackets may nest 256 deep", () => {
  const message = withProperties({ a: int(4999), t: true });
  expect(selects(Array.from({ length: 5000 }, (_, i) => `(a=${i})`).join(" OR "), message)).toBe(true);
  expect(selects(`a${"+1".repeat(30_000)} = 34999`, message)).toBe(true);
  expect(selects(`t${"=t".repeat(30_000)}`, message)).toBe(true);
  expect(selects(`${"(FALSE OR t AND t = ".repeat(256)}t${")".repeat(256)}`, message)).toBe(true);
});

test("any text either compiles and can be tested, or raises SELECTOR_INVALID", () => {
  const words = `a b 'x' '%_' "q" ' " ( ) , = <> < + - * / . 0 1 9 0x 0b e p f L _ NOT AND OR BETWEEN IN LIKE ESCAPE IS NULL TRUE \ud800`;
  const soup = fc.string({ unit: fc.constantFrom(...words.split(" ").flatMap((word) => [word, ` ${word} `])) });
  const numeral = fc.string({ unit: fc.constantFrom(..."0019.xbepfdL_-") }).map((digits) => `a = ${digits}`);
  const message = withProperties({ a: int(1), b: "x" });
  fc.assert(
    fc.property(fc.oneof(soup, numeral, fc.string({ unit: "binary" })), (text) => {
      let selector;
      try {
        selector = compileSelector(text);
      } catch (error) {
        expect(error).toMatchObject({ code: "SELECTOR_INVALID" });
        return;
      }
      expect(selector?.matches(subject.reset(message, 0)) ?? true).toBeTypeOf("boolean");
    }),
    { numRuns: 10_000 },
  );
});

describe("against a plain evaluator", () => {
  /** A bigint is a long and a number a double. NULL is null, and arithmetic on anything else gives undefined. */
  type Plain = bigint | number | string | boolean | null | undefined;
  type Row = Record<string, Plain>;
  type Term<Result = Plain> = { text: string; of(row: Row): Result };
  type Test = Term<boolean | null>;

  const isNumber = (value: Plain) => typeof value === "bigint" || typeof value === "number";

  function calculate(a: Plain, operator: string, b: Plain): Plain {
    if (a === null || b === null) return null;
    if (!isNumber(a) || !isNumber(b)) return undefined;
    if (typeof a === "number" || typeof b === "number") {
      const [x, y] = [Number(a), Number(b)];
      return { "+": x + y, "-": x - y, "*": x * y, "/": x / y }[operator];
    }
    if (operator === "/") return b === 0n ? null : BigInt.asIntN(64, a / b);
    return BigInt.asIntN(64, { "+": a + b, "-": a - b, "*": a * b }[operator]!);
  }

  function compare(a: Plain, operator: string, b: Plain): boolean | null {
    if (a === null || b === null) return null;
    if (isNumber(a) && isNumber(b)) {
      const [x, y] = typeof a === typeof b ? [a, b] : [Number(a), Number(b)];
      return { "=": x === y, "<>": x !== y, "<": x < y, "<=": x <= y, ">": x > y, ">=": x >= y }[operator]!;
    }
    return a !== undefined && typeof a === typeof b && operator === (a === b ? "=" : "<>");
  }

  const not = (a: boolean | null) => (a === null ? null : !a);
  const and = (a: boolean | null, b: boolean | null) => (a === false || b === false ? false : a && b);
  const or = (a: boolean | null, b: boolean | null) => not(and(not(a), not(b)));

  const nearEdge = fc
    .tuple(fc.constantFrom(0n, 0n, 2n ** 26n, 2n ** 31n, 2n ** 53n, -(2n ** 53n), 2n ** 63n), fc.bigInt(-3n, 3n))
    .map(([edge, offset]) => BigInt.asIntN(64, edge + offset));
  const longs = fc.oneof({ arbitrary: nearEdge, weight: 4 }, fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n));
  const doubles = fc.constantFrom(0, 0.5, -1.5, 3, 2 ** 53, 2 ** 63, 1e300);
  const values = fc.oneof(
    { arbitrary: longs, weight: 4 },
    doubles,
    fc.constantFrom(null, "x", "y", true, false, Number.NaN),
  );
  const rows = fc.record({ a: values, b: values, c: values });
  const name = fc.constantFrom("a", "b", "c").map((text): Term => ({ text, of: (row) => row[text] }));
  const comparisons = fc.constantFrom("=", "<>", "<", "<=", ">", ">=");

  const { number, condition } = fc.letrec<{ number: Term; condition: Test }>((tie) => ({
    number: fc.oneof(
      { maxDepth: 3 },
      name,
      longs.map((value): Term => ({ text: `${value}`, of: () => value })),
      doubles.map((value): Term => ({ text: value.toExponential(), of: () => value })),
      tie("number").map((a): Term => ({ text: `-(${a.text})`, of: (row) => calculate(a.of(row), "*", -1n) })),
      {
        weight: 3,
        arbitrary: fc.tuple(tie("number"), fc.constantFrom(..."+-*/"), tie("number")).map(
          ([a, operator, b]): Term => ({
            text: `(${a.text} ${operator} ${b.text})`,
            of: (row) => calculate(a.of(row), operator, b.of(row)),
          }),
        ),
      },
    ),
    condition: fc.oneof(
      { maxDepth: 3 },
      fc.tuple(tie("number"), comparisons, tie("number")).map(
        ([a, operator, b]): Test => ({
          text: `${a.text} ${operator} ${b.text}`,
          of: (row) => compare(a.of(row), operator, b.of(row)),
        }),
      ),
      fc.tuple(name, fc.constantFrom("=", "<>")).map(
        ([a, operator]): Test => ({
          text: `${a.text} ${operator} 'x'`,
          of: (row) => compare(a.of(row), operator, "x"),
        }),
      ),
      fc.tuple(tie("number"), tie("number"), tie("number")).map(
        ([a, low, high]): Test => ({
          text: `${a.text} NOT BETWEEN ${low.text} AND ${high.text}`,
          of: (row) => or(compare(a.of(row), "<", low.of(row)), compare(a.of(row), ">", high.of(row))),
        }),
      ),
      fc.tuple(tie("condition"), tie("condition"), tie("condition")).map(
        ([a, b, c]): Test => ({
          text: `(${a.text} OR NOT ${b.text} AND ${c.text})`,
          of: (row) => or(a.of(row), and(not(b.of(row)), c.of(row))),
        }),
      ),
    ),
  }));

  function encode(row: Row): Envelope {
    const toAmqp = (value: Plain) =>
      typeof value === "bigint" ? long(value) : typeof value === "number" ? double(value) : (value ?? null);
    return withProperties(Object.fromEntries(Object.entries(row).map(([key, value]) => [key, toAmqp(value)])));
  }

  test("conditions have the same truth", () => {
    fc.assert(
      fc.property(condition, rows, ({ text, of }, row) => {
        expect(truthOf(text, encode(row)), text).toBe(of(row));
      }),
      { numRuns: 3000 },
    );
  });

  test("arithmetic has the same result, to the last bit", () => {
    fc.assert(
      fc.property(number, rows, ({ text, of }, row) => {
        const result = of(row);
        expect(truthOf(`${text} = result`, encode({ ...row, result: result ?? 0n })), text).toBe(
          compare(result, "=", result),
        );
      }),
      { numRuns: 5000 },
    );
  });
});

test.each<[string, Properties, boolean]>([
  ["a > 5", { a: "30" }, true],
  ["a > 5", { a: int(30) }, true],
  ["a = 10", { a: "010" }, true],
  ["a = '10'", { a: "010" }, false],
  ["a = b", { a: "1", b: "1.0" }, false],
  ["a >= b AND NOT -a * 2 < -2", { a: "1", b: "1.0" }, true],
  ["a BETWEEN -1 AND 0", { a: "-2.5e-1" }, true],
  ["a = 9007199254740993", { a: "9007199254740992" }, false],
  ["a AND b = FALSE", { a: "True", b: "false" }, true],
  ["a < 5 OR a >= 5", { a: "" }, false],
  ["a < 5 OR a >= 5", { a: "0x1" }, false],
  ["a > 0 AND a LIKE '1%'", { a: "12" }, true],
])("with strings converted, %s of %j is %s", (text, properties, selected) => {
  expect(selects(convertingStrings(text)!, withProperties(properties))).toBe(selected);
});

test("a selector that converts nothing is the same selector with or without the prefix", () => {
  const textOf = (text: string) => compileSelector(convertingStrings(text)!)?.text;
  expect(["a = 'x'", " ", "a = 1"].map(textOf)).toEqual(["a = 'x'", undefined, "convert_string_expressions:a = 1"]);
});
