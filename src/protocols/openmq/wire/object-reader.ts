// Rewrites serialized Java values as AMQP ones. It refuses every class but those of `serialization.ts`, nothing nests,
// and what back-references may expand to is bounded.

import type { Writer } from "../../../amqp/writer.ts";
import { WaybillError } from "../../../base/errors.ts";
import { bodyTooLarge } from "../../../message/assembler.ts";
import { JavaInput, readLong } from "./java-input.ts";
import {
  CLASSES,
  type ClassName,
  FIRST_HANDLE,
  type JavaClass,
  MOST_VALUES,
  STREAM_START,
  Tag,
} from "./serialization.ts";

/** The load factor and threshold of a HashMap, which only Java needs. */
const MAP_FIELD_BYTES = 8;
const MAP_BLOCK_BYTES = 8;
const NOT_A_VALUE = -1;

export class ObjectReader {
  readonly #input: JavaInput;
  readonly #out: Writer;
  readonly #maxBytes: number;
  readonly #outStart: number;
  /** By handle: a class, or where its value starts in the output. */
  readonly #handles: (JavaClass | number)[] = [];
  readonly #ends: number[] = [];
  #values = 0;

  constructor(body: Buffer, out: Writer, maxBytes: number) {
    this.#input = new JavaInput(body);
    this.#out = out;
    this.#maxBytes = maxBytes;
    this.#outStart = out.length;
    if (body.length > 0 && this.#input.u32() !== STREAM_START) throw refusal("it is not serialized Java");
  }

  /** Writes one list of all the values. */
  copyStream(): void {
    const start = this.#out.beginCompound("list");
    let count = 0;
    for (; this.#input.position < this.#input.end; count++) this.#copyValue();
    this.#out.endCompound(start, count);
  }

  copyMap(): void {
    const input = this.#input;
    const start = this.#out.beginCompound("map");
    let count = 0;
    if (input.end > 0) {
      if (input.u8() !== Tag.object || this.#readClass() !== "map") throw refusal("it is not a HashMap");
      this.#addHandle(NOT_A_VALUE);
      input.take(MAP_FIELD_BYTES);
      if (input.u8() !== Tag.block || input.u8() !== MAP_BLOCK_BYTES) throw refusal("the map has no size");
      input.u32();
      count = 2 * input.u32();
      for (let i = 0; i < count; i++) this.#copyValue();
      if (input.u8() !== Tag.endOfBlock) throw refusal("the map is longer than it says");
    }
    this.#out.endCompound(start, count);
  }

  #copyValue(): void {
    const input = this.#input;
    const out = this.#out;
    const start = out.length;
    if (++this.#values > MOST_VALUES) throw refusal(`it has over ${MOST_VALUES} values`);
    const tag = input.u8();
    if (tag === Tag.null) out.value(null);
    else if (tag === Tag.reference) this.#copyEarlier(input.u32() - FIRST_HANDLE);
    else {
      if (tag === Tag.string) out.value(input.text());
      else if (tag === Tag.longString) out.value(input.text(Math.abs(readLong(input.bytes, input.take(8)))));
      else this.#copyInstance(tag);
      this.#addHandle(start);
    }
    if (out.length - this.#outStart > this.#maxBytes) throw bodyTooLarge(this.#maxBytes);
  }

  #copyInstance(tag: number): void {
    const input = this.#input;
    if (tag !== Tag.object && tag !== Tag.array) throw refusal(`0x${tag.toString(16)} does not begin a value`);
    const name = this.#readClass();
    if (
      name === undefined ||
      name === "map" ||
      name === "table" ||
      name === "number" ||
      (name === "bytes") !== (tag === Tag.array)
    )
      throw refusal("it holds something other than primitives, strings and byte arrays");
    if (name === "bytes") this.#out.value(input.bytes.subarray(input.take(input.u32()), input.position));
    else this.#out.value(input.primitive(name));
  }

  #copyEarlier(handle: number): void {
    const start = this.#handles[handle];
    if (typeof start !== "number" || start === NOT_A_VALUE) throw refusal("it refers to no earlier value");
    const out = this.#out;
    const end = this.#ends[handle]!;
    out.reserve(end - start).copyWithin(out.length, start, end);
    out.length += end - start;
  }

  /** A superclass is compared before it is read, so descriptors cannot nest deeper than the known ones do. */
  #readClass(among = CLASSES): ClassName | undefined {
    const input = this.#input;
    const tag = input.u8();
    if (tag === Tag.null) return undefined;
    const found = tag === Tag.reference ? this.#handles[input.u32() - FIRST_HANDLE] : among.find(this.#comesNext);
    if (typeof found !== "object" || (tag !== Tag.reference && tag !== Tag.descriptor))
      throw refusal("it holds an object of a class that JMS does not allow there");
    if (tag === Tag.reference) return found.name;
    input.take(found.descriptor.length);
    this.#addHandle(found);
    if (this.#readClass(CLASSES.filter(({ name }) => name === found.parent)) !== found.parent)
      throw refusal("a class has the wrong superclass");
    return found.name;
  }

  readonly #comesNext = ({ descriptor }: JavaClass): boolean => {
    const { bytes, position, end } = this.#input;
    return descriptor.compare(bytes, position, Math.min(end, position + descriptor.length)) === 0;
  };

  #addHandle(entry: JavaClass | number): void {
    this.#handles.push(entry);
    this.#ends.push(this.#out.length);
  }
}

function refusal(problem: string): WaybillError {
  const remedy = "Send such data in an ObjectMessage or a BytesMessage.";
  return new WaybillError(
    "MESSAGE_INVALID",
    `The body of a map or stream message cannot be read: ${problem}. ${remedy}`,
  );
}
