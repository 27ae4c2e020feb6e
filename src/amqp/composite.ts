// Defines a described list by its fields, which yields its type, its reader and its writer.

import { malformed } from "./conditions.ts";
import { decodeValue } from "./decode.ts";
import { Descriptor, type DescriptorName } from "./descriptors.ts";
import { DESCRIBED, NULL } from "./format-codes.ts";
import type { Reader } from "./reader.ts";
import { isTagged, map, numberOf, scalar, symbol, textOf, typeOf, type Value } from "./values.ts";
import type { Writer } from "./writer.ts";

export interface Field<T> {
  read(reader: Reader): T;
  write(writer: Writer, value: T): void;
}

type Shape = Record<string, Field<unknown>>;
type TypeOfField<F> = F extends Field<infer T> ? T : never;
type RequiredNames<S> = { [K in keyof S]: S[K] extends { required: true } ? K : never }[keyof S];
type FieldsOf<S> = { [K in RequiredNames<S>]: TypeOfField<S[K]> } & {
  [K in Exclude<keyof S, RequiredNames<S>>]?: TypeOfField<S[K]> | undefined;
};

/** `T` is what is read, tagged with its `kind`; writing needs only the fields. */
export interface Composite<T> {
  readonly code: number;
  readonly kind: string;
  read(reader: Reader): T;
  /** Reads the list, once the descriptor has been read. */
  readFields(reader: Reader): T;
  write(writer: Writer, value: Omit<T, "kind">): void;
}

export type Read<C> = C extends Composite<infer T> ? T : never;
export type Fields<C> = Omit<Read<C>, "kind">;

export function required<T>(field: Field<T>): Field<T> & { required: true } {
  return { ...field, required: true };
}

export function composite<Kind extends DescriptorName, S extends Shape>(
  kind: Kind,
  shape: S,
): Composite<{ kind: Kind } & FieldsOf<S>> {
  type T = { kind: Kind } & FieldsOf<S>;
  const code = Descriptor[kind];
  const names = Object.keys(shape);
  const fields = Object.values(shape);

  function readFields(reader: Reader): T {
    const result: Record<string, unknown> = { kind };
    const outerEnd = reader.end;
    const count = reader.enterList();
    for (let i = 0; i < fields.length; i++) {
      if (i < count && !reader.skipNull()) result[names[i]!] = fields[i]!.read(reader);
      else if ("required" in fields[i]!) throw malformed(`${kind} lacks its field ${names[i]}`);
    }
    reader.leave(outerEnd);
    return result as T;
  }

  return {
    code,
    kind,
    readFields,
    read(reader) {
      if (reader.descriptor() !== code) throw malformed(`expected ${kind}`);
      return readFields(reader);
    },
    write(writer, value) {
      const values = names.map((name) => (value as Record<string, unknown>)[name]);
      const count = values.findLastIndex((field) => field !== undefined) + 1;
      if (code >= 0) {
        writer.descriptor(code);
      } else {
        writer.byte(DESCRIBED);
        writer.value(symbol(`waybill:${kind}:list`));
      }
      const start = writer.beginCompound("list");
      for (let i = 0; i < count; i++) {
        if (values[i] === undefined) writer.byte(NULL);
        else fields[i]!.write(writer, values[i]);
      }
      writer.endCompound(start, count);
    },
  };
}

/** A field that holds any one of several composites. */
export function oneOf<C extends Composite<{ kind: string }>[]>(...choices: C): Field<Read<C[number]>> {
  return {
    read(reader) {
      const code = reader.descriptor();
      const choice = choices.find((candidate) => candidate.code === code);
      if (choice === undefined) throw malformed(`expected one of ${choices.map(({ kind }) => kind).join(", ")}`);
      return choice.readFields(reader) as Read<C[number]>;
    },
    write(writer, value) {
      choices.find(({ kind }) => kind === (value as { kind: string }).kind)!.write(writer, value as object);
    },
  };
}

function converted<T>(wanted: string, from: (value: Value) => T | undefined, to: (value: T) => Value): Field<T> {
  return {
    read(reader) {
      const value = decodeValue(reader);
      const result = from(value);
      if (result === undefined) throw malformed(`expected ${wanted} but found the type ${typeOf(value)}`);
      return result;
    },
    write: (writer, value) => writer.value(to(value)),
  };
}

const readUnsigned = (reader: Reader): number => reader.unsigned(0);

function textsOf(values: readonly Value[]): string[] | undefined {
  const texts = values.map(textOf);
  return texts.includes(undefined) ? undefined : (texts as string[]);
}

export const field = {
  any: converted<Value>(
    "a value",
    (value) => value,
    (value) => value,
  ),
  boolean: { read: (reader) => reader.boolean(), write: (writer, value) => writer.value(value) } as Field<boolean>,
  ubyte: { read: readUnsigned, write: (writer, value) => writer.value(scalar("ubyte", value & 0xff)) } as Field<number>,
  ushort: { read: readUnsigned, write: (writer, value) => writer.value(scalar("ushort", value)) } as Field<number>,
  uint: { read: readUnsigned, write: (writer, value) => writer.uint(value) } as Field<number>,
  /** Exact up to 2^53, which is ample for sizes. */
  ulong: converted("a number", numberOf, (value) => scalar("ulong", BigInt(value))),
  timestamp: converted("a timestamp", numberOf, (value) => scalar("timestamp", BigInt(value))),
  string: converted("a string", textOf, (value) => value),
  symbol: converted("a symbol", textOf, symbol),
  binary: converted<Uint8Array>(
    "binary",
    (value) => (value instanceof Uint8Array ? value : undefined),
    (value) => value,
  ),
  strings: converted<readonly string[]>(
    "a list of strings",
    (value) => (Array.isArray(value) ? textsOf(value) : undefined),
    (texts) => [...texts],
  ),
  /** One symbol, or several. */
  symbols: converted<readonly string[]>(
    "symbols",
    (value) =>
      textsOf(Array.isArray(value) ? value : isTagged(value) && value.type === "array" ? value.items : [value]),
    (texts) => ({ type: "array", of: "symbol", descriptors: [], items: texts.map(symbol) }),
  ),
  /** A map whose keys are symbols. */
  symbolMap: converted<ReadonlyMap<string, Value>>(
    "a map",
    (value) =>
      isTagged(value) && value.type === "map"
        ? new Map(value.entries.map(([key, entry]) => [textOf(key) ?? String(numberOf(key)), entry]))
        : undefined,
    (entries) => map(Array.from(entries, ([key, value]) => [symbol(key), value])),
  ),
};
