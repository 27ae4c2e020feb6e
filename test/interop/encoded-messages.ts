// Messages that between them hold every AMQP encoding and every section, written out by hand.
// Many are longer than they need be, so a broker that decoded and encoded them again would change their bytes.

import rhea from "rhea";

const hex = (text: string) => Buffer.from(text).toString("hex");
const byteLength = (encoded: string) => encoded.replaceAll(" ", "").length / 2;
const unsigned = (value: number, bytes: number) => value.toString(16).padStart(bytes * 2, "0");

/** A list or a map with four-byte size and count. */
function compound(code: "d0" | "d1", items: string[]): string {
  const content = items.join(" ");
  return `${code} ${unsigned(byteLength(content) + 4, 4)} ${unsigned(items.length, 4)} ${content}`;
}
const string = (text: string) => `a1 ${unsigned(Buffer.byteLength(text), 1)} ${hex(text)}`;
const symbol = (text: string) => `a3 ${unsigned(text.length, 1)} ${hex(text)}`;
const section = (code: string, value: string) => `00 53 ${code} ${value}`;

const SIMPLE_VALUES = {
  null: "40",
  true: "41",
  false: "42",
  boolean: "56 01",
  ubyte: "50 ff",
  ushort: "60 ffff",
  uint: "70 00000001",
  smalluint: "52 ff",
  uint0: "43",
  ulong: "80 ffffffffffffffff",
  smallulong: "53 ff",
  ulong0: "44",
  byte: "51 80",
  short: "61 8000",
  int: "71 ffffffff",
  smallint: "54 80",
  long: "81 8000000000000001",
  smalllong: "55 80",
  float: "72 80000000",
  double: "82 7ff8000000000123",
  decimal32: "74 22500001",
  decimal64: "84 2238000000000001",
  decimal128: "94 22080000000000000000000000000001",
  char: "73 000020ac",
  timestamp: "83 0000013167adb8a1",
  uuid: "98 00112233445566778899aabbccddeeff",
  vbin8: "a0 03 00ff80",
  vbin32: "b0 00000002 00ff",
  str8: string("héllo 🚚"),
  str32: `b1 00000002 ${hex("hi")}`,
  sym8: symbol("short"),
  sym32: `b3 00000004 ${hex("long")}`,
};

const COMPOUND_VALUES = {
  list0: "45",
  list8: "c0 04 02 41 5401",
  list32: compound("d0", [string("nested"), compound("d0", ["45", "40"])]),
  map8: `c1 06 02 ${string("k")} 5401`,
  map32: compound("d1", [string("z"), "41", string("a"), compound("d1", [])]),
  array8: "e0 0a 02 71 00000001 00000002",
  array32: `f0 00000009 00000002 a3 01${hex("a")} 01${hex("b")}`,
  described: `00 ${symbol("example:point")} c0 05 02 5401 5402`,
};

const DURABLE_HEADER = section("70", "c0 02 01 41");
const ANNOTATIONS = section("72", compound("d1", [symbol("x-opt-example"), "5401"]));
// Each message has a group of its own, so that none has to wait for the acknowledgement of another.
const properties = (group: string) =>
  section(
    "73",
    compound("d0", [
      SIMPLE_VALUES.uuid, // message-id
      "40", // user-id, which a broker may check
      string("somewhere"), // to
      SIMPLE_VALUES.str32, // subject
      string("replies"), // reply-to
      SIMPLE_VALUES.ulong, // correlation-id
      symbol("application/x-example"), // content-type
      symbol("identity"), // content-encoding
      "83 000003bb2cc3d800", // absolute-expiry-time, in 2100
      SIMPLE_VALUES.timestamp, // creation-time
      string(group), // group-id
      SIMPLE_VALUES.uint, // group-sequence
      string("reply group"), // reply-to-group-id
    ]),
  );
const EVERY_PROPERTY_TYPE = section(
  "74",
  compound(
    "d1",
    Object.entries(SIMPLE_VALUES).flatMap(([name, value]) => [string(name), value]),
  ),
);
const DATA = section("75", SIMPLE_VALUES.vbin32);
const SEQUENCE = section("76", COMPOUND_VALUES.list8);
const FOOTER = section("78", compound("d1", [symbol("x-opt-checksum"), SIMPLE_VALUES.vbin8]));

const message = (...sections: string[]) => Buffer.from(sections.join("").replaceAll(" ", ""), "hex");

/** One durable message for each encoding, which is its body. */
export const VALUE_MESSAGES: Record<string, Buffer> = Object.fromEntries(
  Object.entries({ ...SIMPLE_VALUES, ...COMPOUND_VALUES }).map(([name, value]) => [
    name,
    message(DURABLE_HEADER, section("77", value)),
  ]),
);

export const ENCODED_MESSAGES: Record<string, Buffer> = {
  ...VALUE_MESSAGES,
  "every section": message(DURABLE_HEADER, ANNOTATIONS, properties("a"), EVERY_PROPERTY_TYPE, DATA, FOOTER),
  "no header": message(properties("b"), EVERY_PROPERTY_TYPE, DATA),
  "no body": message(DURABLE_HEADER, properties("c")),
  "only a body": message(DATA),
  "several data sections": message(DURABLE_HEADER, DATA, section("75", "a0 00"), DATA),
  "several sequence sections": message(DURABLE_HEADER, SEQUENCE, SEQUENCE),
  "a descriptor as a full-width number": message(DURABLE_HEADER, "00 80 0000000000000077", string("wide")),
};

const FIRST_BARE_SECTION = 0x73;

/** What no broker may change: everything after the header and the annotations. */
export function bareMessage(encoded: Buffer): Buffer {
  const reader = new (rhea.types as unknown as { Reader: ReaderClass }).Reader(encoded);
  for (;;) {
    const start = reader.position;
    if (start === encoded.length || reader.read().descriptor.value >= FIRST_BARE_SECTION)
      return encoded.subarray(start);
  }
}

// rhea's type declarations leave its reader out.
type ReaderClass = new (buffer: Buffer) => { position: number; read(): { descriptor: { value: number } } };
