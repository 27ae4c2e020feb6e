// The message that selectors are being tested against. Each value is read when first asked for, and only once.

import { Envelope } from "../message/envelope.ts";
import type { Field } from "./field.ts";
import { Kind, type Operand } from "./operand.ts";
import { ABSENT, PropertyIndex } from "./property-index.ts";
import { readPropertyValue } from "./property-value.ts";

/** A longer string is let go at the next reset, instead of when its field is next read. */
const LONGEST_KEPT_TEXT = 256;

// Fields are shared by all subjects, so no two resets of any of them may have the same number.
let resets = 0;

/** Reused from message to message. The envelope must not change between a reset and the tests that follow it. */
export class Subject {
  #message = new Envelope();
  #deliveryCount = 0;
  #generation = ++resets;
  #isIndexed = false;
  readonly #index = new PropertyIndex();
  readonly #withLongText: Field[] = [];

  /** `deliveryCount` is what the header of the next delivery would say: 0 for the first. */
  reset(message: Envelope, deliveryCount: number): this {
    this.#message = message;
    this.#deliveryCount = deliveryCount;
    this.#generation = ++resets;
    this.#isIndexed = false;
    while (this.#withLongText.length > 0) {
      const field = this.#withLongText.pop()!;
      field.generation = -1;
      field.value.text = "";
    }
    return this;
  }

  read(field: Field): Operand {
    if (field.generation !== this.#generation) this.#load(field);
    return field.value;
  }

  #load(field: Field): void {
    const { value } = field;
    if (field.readHeader) field.readHeader(value, this.#message, this.#deliveryCount);
    else this.#loadProperty(field);
    field.generation = this.#generation;
    if (value.kind === Kind.STRING && value.text.length > LONGEST_KEPT_TEXT) this.#withLongText.push(field);
  }

  #loadProperty({ key, hash, value }: Field): void {
    if (!this.#isIndexed) this.#index.build(this.#message);
    this.#isIndexed = true;
    const { bytes } = this.#message;
    const start = this.#index.find(bytes, key, hash);
    if (start === ABSENT) value.set(Kind.NULL);
    else readPropertyValue(bytes, start, value);
  }
}
