// Lets a selector read text as a number or a boolean, since STOMP and HTTP can send no other type of property.

import { FALSE, Kind, type Operand, TRUE } from "./operand.ts";
import type { Expression } from "./syntax.ts";

const INTEGER = /^[+-]?\d{1,19}$/;
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const BOOLEAN = /^(true|false)$/i;

/** Marks each name that stands where text would make no sense, and returns how many there are. */
export function markConversions(expression: Expression, mayBeText = false): number {
  const markAll = (all: readonly Expression[], mayBeText = false): number =>
    all.reduce((count, each) => count + markConversions(each, mayBeText), 0);
  switch (expression.type) {
    case "name":
      expression.converts = !mayBeText;
      return Number(expression.converts);
    case "NOT":
      return markConversions(expression.term);
    case "AND":
    case "OR":
      return markAll(expression.terms);
    case "arithmetic":
    case "comparison": {
      const operands = [expression.first, ...expression.steps.map(({ operand }) => operand)];
      const isEquality = expression.steps.every(({ operator }) => operator === "=" || operator === "<>");
      return markAll(operands, isEquality && operands.every(couldBeText));
    }
    default:
      return 0;
  }
}

function couldBeText(expression: Expression): boolean {
  return expression.type === "name" || (expression.type === "literal" && expression.value.kind === Kind.STRING);
}

/** Gives `result` set to what the text spells, or else the value as it is. */
export function converted(value: Operand, result: Operand): Operand {
  if (value.kind !== Kind.STRING) return value;
  const { text } = value;
  if (INTEGER.test(text)) {
    const number = Number(text) + 0;
    return Number.isSafeInteger(number) ? result.set(Kind.EXACT, number) : result.setInteger(BigInt(text));
  }
  if (DECIMAL.test(text)) return result.set(Kind.DOUBLE, Number(text));
  return BOOLEAN.test(text) ? result.setTruth(text.length === "true".length ? TRUE : FALSE) : value;
}
