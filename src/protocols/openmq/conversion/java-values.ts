// AMQP values as the nearest that JMS has. A number keeps its value, and what JMS has no type for becomes text.

import { isTagged, scalar, type Value } from "../../../amqp/values.ts";
import { headerText } from "../../text/value-text.ts";
import type { JavaValue } from "../wire/object-writer.ts";
import { int, long, type PropertyValue } from "../wire/properties.ts";

const LARGEST_LONG = 2n ** 63n - 1n;
const LARGEST_CHAR = 0xffff;

/** JMS cannot tell a null property from one that is not there. */
export function toPropertyValue(value: Value): PropertyValue | undefined {
  if (value === null) return undefined;
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (!isTagged(value)) return headerText(value);
  switch (value.type) {
    case "byte":
    case "short":
    case "int":
    case "long":
    case "float":
    case "double":
      return value;
    case "ubyte":
      return scalar("short", value.value) as PropertyValue;
    case "ushort":
      return int(value.value);
    case "uint":
    case "ulong":
    case "timestamp":
      return value.value <= LARGEST_LONG ? long(value.value) : headerText(value);
    case "described":
      return toPropertyValue(value.value);
    default:
      return headerText(value);
  }
}

/** For a map or a stream, which can also hold bytes, characters and null. */
export function toJavaValue(value: Value): JavaValue {
  if (value instanceof Uint8Array) return value;
  if (isTagged(value) && value.type === "char" && value.value <= LARGEST_CHAR) return value;
  return toPropertyValue(value) ?? null;
}
