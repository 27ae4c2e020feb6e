// The constructor byte of each AMQP encoding. Its high four bits give the width of what follows.

import type { TypeName } from "./values.ts";

export const DESCRIBED = 0x00;
export const NULL = 0x40;
export const TRUE = 0x41;
export const FALSE = 0x42;
export const UINT0 = 0x43;
export const ULONG0 = 0x44;
export const LIST0 = 0x45;
export const UBYTE = 0x50;
export const SMALL_UINT = 0x52;
export const SMALL_ULONG = 0x53;
export const SMALL_INT = 0x54;
export const SMALL_LONG = 0x55;
export const BOOLEAN = 0x56;
export const USHORT = 0x60;
export const UINT = 0x70;
export const ULONG = 0x80;
export const BINARY8 = 0xa0;
export const STRING8 = 0xa1;
export const SYMBOL8 = 0xa3;
export const LIST8 = 0xc0;
export const MAP8 = 0xc1;
export const ARRAY8 = 0xe0;

/** Set in the code of a variable-width encoding whose size takes four bytes instead of one. */
export const WIDE = 0x10;

/** The encoding that can hold every value of the type. */
export const FULL_CODES: Readonly<Record<TypeName, number>> = {
  null: NULL,
  boolean: BOOLEAN,
  ubyte: UBYTE,
  byte: 0x51,
  ushort: USHORT,
  short: 0x61,
  uint: UINT,
  int: 0x71,
  float: 0x72,
  char: 0x73,
  decimal32: 0x74,
  ulong: ULONG,
  long: 0x81,
  double: 0x82,
  timestamp: 0x83,
  decimal64: 0x84,
  decimal128: 0x94,
  uuid: 0x98,
  binary: BINARY8 | WIDE,
  string: STRING8 | WIDE,
  symbol: SYMBOL8 | WIDE,
  list: LIST8 | WIDE,
  map: MAP8 | WIDE,
  array: ARRAY8 | WIDE,
};

const COMPACT_CODES: readonly (readonly [TypeName, number])[] = [
  ["boolean", TRUE],
  ["boolean", FALSE],
  ["uint", UINT0],
  ["uint", SMALL_UINT],
  ["ulong", ULONG0],
  ["ulong", SMALL_ULONG],
  ["int", SMALL_INT],
  ["long", SMALL_LONG],
  ["list", LIST0],
  ["binary", BINARY8],
  ["string", STRING8],
  ["symbol", SYMBOL8],
  ["list", LIST8],
  ["map", MAP8],
  ["array", ARRAY8],
];

export const TYPE_OF_CODE = new Array<TypeName | undefined>(256).fill(undefined);
for (const [type, code] of [...Object.entries(FULL_CODES), ...COMPACT_CODES]) TYPE_OF_CODE[code] = type as TypeName;

/** The bytes after a fixed-width constructor, which is any code below BINARY8. */
export function fixedWidth(code: number): number {
  return (1 << ((code >> 4) - 4)) >> 1;
}
