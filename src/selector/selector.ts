// JMS message selectors: conditions over a message's headers and properties.

import { WaybillError } from "../base/errors.ts";
import { type Condition, compileCondition } from "./compile.ts";
import { TRUE } from "./operand.ts";
import { parseSelector } from "./parser.ts";
import { markConversions } from "./string-conversion.ts";
import type { Subject } from "./subject.ts";

const MAX_SELECTOR_BYTES = 64 * 1024;
/** As ActiveMQ and Artemis spell it. */
const CONVERTS_STRINGS = "convert_string_expressions:";

export interface Selector {
  readonly text: string;
  /** Never throws, whatever the message holds. */
  matches(subject: Subject): boolean;
}

/** The same selector, for a client whose properties are all text. */
export function convertingStrings(text: string | undefined): string | undefined {
  return text === undefined || text.startsWith(CONVERTS_STRINGS) ? text : `${CONVERTS_STRINGS}${text}`;
}

/** Undefined for blank text, which selects everything. Throws SELECTOR_INVALID. */
export function compileSelector(written: string): Selector | undefined {
  const converts = written.startsWith(CONVERTS_STRINGS);
  const text = converts ? written.slice(CONVERTS_STRINGS.length) : written;
  if (text.length > MAX_SELECTOR_BYTES || Buffer.byteLength(text) > MAX_SELECTOR_BYTES) {
    throw new WaybillError(
      "SELECTOR_INVALID",
      `The selector is longer than ${MAX_SELECTOR_BYTES} bytes. Shorten it, for example with IN in place of many ORs.`,
    );
  }
  if (text.trim() === "") return undefined;
  const expression = parseSelector(text);
  // Where the prefix changes nothing it is dropped, so that JMS and STOMP clients can share a subscription.
  const differs = converts && markConversions(expression) > 0;
  return new CompiledSelector(differs ? written : text, compileCondition(expression));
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
