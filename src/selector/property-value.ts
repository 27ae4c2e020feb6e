// Reads an encoded application property as the JMS type nearest to its AMQP type.

import { BOOLEAN, fixedWidth, TRUE, TYPE_OF_CODE, WIDE } from "../amqp/format-codes.ts";
import { readU32 } from "../base/bytes.ts";
import { Kind, type Operand } from "./operand.ts";

const LAST_CODE_POINT = 0x10ffff;
const scratch = new DataView(new ArrayBuffer(8));

/** `start` is the constructor of a value that the envelope has checked. */
export function readPropertyValue(bytes: Buffer, start: number, into: Operand): Operand {
  const code = bytes[start]!;
  const at = start + 1;
  switch (TYPE_OF_CODE[code]) {
    case "string":
    case "symbol": {
      const textStart = at + (code & WIDE ? 4 : 1);
      const length = code & WIDE ? readU32(bytes, at) : bytes[at]!;
      return into.setText(bytes.toString("utf8", textStart, textStart + length));
    }
    case "int":
    case "long":
    case "short":
    case "byte":
    case "timestamp":
      return readInteger(bytes, at, fixedWidth(code), true, into);
    case "uint":
    case "ulong":
    case "ushort":
    case "ubyte":
      return readInteger(bytes, at, fixedWidth(code), false, into);
    case "boolean":
      return into.set(Kind.BOOLEAN, code === TRUE || (code === BOOLEAN && bytes[at] !== 0) ? 1 : 0);
    case "double":
    case "float":
      return readApproximate(bytes, at, fixedWidth(code), into);
    case "char": {
      const codePoint = readU32(bytes, at);
      return codePoint > LAST_CODE_POINT ? into.set(Kind.FOREIGN) : into.setText(String.fromCodePoint(codePoint));
    }
    case "null":
      return into.set(Kind.NULL);
    default:
      return into.set(Kind.FOREIGN);
  }
}

// These two assign the fields themselves: a number that passes through a call which is not inlined is allocated.

function readApproximate(bytes: Buffer, at: number, width: number, into: Operand): Operand {
  for (let i = 0; i < width; i++) scratch.setUint8(i, bytes[at + i]!);
  into.kind = width === 4 ? Kind.FLOAT : Kind.DOUBLE;
  into.number = width === 4 ? scratch.getFloat32(0) : scratch.getFloat64(0);
  return into;
}

function readInteger(bytes: Buffer, at: number, width: number, isSigned: boolean, into: Operand): Operand {
  let number = isSigned && bytes[at]! >= 0x80 ? -1 : 0;
  for (let i = 0; i < width; i++) number = number * 256 + bytes[at + i]!;
  into.kind = Kind.EXACT;
  into.number = number;
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return into;
  return into.setInteger(isSigned ? bytes.readBigInt64BE(at) : bytes.readBigUInt64BE(at));
}
