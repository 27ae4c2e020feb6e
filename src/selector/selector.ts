// JMS message selectors: conditions over a message's headers and properties.

import { WaybillError } from "../base/errors.ts";
import { type Condition, compileCondition } from "./compile.ts";
import { TRUE } from "./operand.ts";
import { parseSelector } from "./parser.ts";
import type { Subject } from "./subject.ts";

const MAX_SELECTOR_BYTES = 64 * 1024;

export interface Selector {
  readonly text: string;
  /** Never throws, whatever the message holds. */
  matches(subject: Subject): boolean;
}

/** Undefined for blank text, which selects everything. Throws SELECTOR_INVALID. */
export function compileSelector(text: string): Selector | undefined {
  if (text.length > MAX_SELECTOR_BYTES || Buffer.byteLength(text) > MAX_SELECTOR_BYTES) {
    throw new WaybillError(
      "SELECTOR_INVALID",
      `The selector is longer than ${MAX_SELECTOR_BYTES} bytes. Shorten it, for example with IN in place of many ORs.`,
    );
  }
  return text.trim() === "" ? undefined : new CompiledSelector(text, compileCondition(parseSelector(text)));
}

class CompiledSelector implements Selector {
  readonly text: string;
  readonly #condition: Condition;

  constructor(text: string, condition: Condition) {
    this.text = text;
    this.#condition = condition;
  }

  matches(subject: Subject): boolean {
    return this.#condition(subject) === TRUE;
  }
}
