// A value inside a selector, and Java's arithmetic and comparisons on it.
// Operands are overwritten in place, so that evaluating allocates nothing unless an integer outgrows a double.

/** Every kind from EXACT up is a number, in the order in which Java promotes them. */
export const Kind = {
  NULL: 0,
  /** Present, but of a type that JMS lacks, or the result of arithmetic on something that is no number. */
  FOREIGN: 1,
  STRING: 2,
  BOOLEAN: 3,
  /** An integer that a double holds exactly. */
  EXACT: 4,
  /** Any other integer. */
  BIG: 5,
  FLOAT: 6,
  DOUBLE: 7,
} as const;

export const FALSE = 0;
export const TRUE = 1;
export const UNKNOWN = 2;
export type Truth = typeof FALSE | typeof TRUE | typeof UNKNOWN;

// A comparison is the set of outcomes for which it holds.
const LESS = 1;
const EQUAL = 2;
const GREATER = 4;
/** Different but in no order: two strings, two booleans, or NaN and anything. */
const UNORDERED = 8;
/** Equal strings or booleans, for which `<=` and `>=` do not hold. */
const SAME = 16;

export const COMPARISONS = {
  "=": EQUAL | SAME,
  "<>": LESS | GREATER | UNORDERED,
  "<": LESS,
  "<=": LESS | EQUAL,
  ">": GREATER,
  ">=": GREATER | EQUAL,
} as const;

export type ComparisonOperator = keyof typeof COMPARISONS;
export type ArithmeticOperator = "+" | "-" | "*" | "/";

export class Operand {
  kind: number = Kind.NULL;
  /** For BIG, the nearest double. For a boolean, 0 or 1. */
  number = Number.NaN;
  big = 0n;
  text = "";

  set(kind: number, number = 0): this {
    this.kind = kind;
    this.number = number;
    return this;
  }

  setText(text: string): this {
    this.kind = Kind.STRING;
    this.text = text;
    return this;
  }

  setInteger(value: bigint): this {
    this.big = value;
    const number = Number(value);
    return this.set(Number.isSafeInteger(number) ? Kind.EXACT : Kind.BIG, number);
  }

  setTruth(truth: Truth): this {
    return this.set(truth === UNKNOWN ? Kind.NULL : Kind.BOOLEAN, truth);
  }
}

/** `comparison` is one of COMPARISONS. */
export function compare(left: Operand, comparison: number, right: Operand): Truth {
  if (left.kind === Kind.NULL || right.kind === Kind.NULL) return UNKNOWN;
  return (outcome(left, right) & comparison) === 0 ? FALSE : TRUE;
}

/** 0, which no comparison accepts, for unlike types. */
function outcome(left: Operand, right: Operand): number {
  const { kind } = left;
  if (kind !== right.kind) return kind >= Kind.EXACT && right.kind >= Kind.EXACT ? promotedOutcome(left, right) : 0;
  if (kind === Kind.STRING) return left.text === right.text ? SAME : UNORDERED;
  if (kind === Kind.BOOLEAN) return left.number === right.number ? SAME : UNORDERED;
  if (kind === Kind.BIG) return left.big < right.big ? LESS : left.big > right.big ? GREATER : EQUAL;
  return kind === Kind.FOREIGN ? 0 : order(left.number, right.number);
}

function promotedOutcome(left: Operand, right: Operand): number {
  // Rounding never carries a BIG into the range of EXACT, so their doubles are in the right order.
  const asFloats = Math.max(left.kind, right.kind) === Kind.FLOAT;
  return asFloats ? order(floatOf(left), floatOf(right)) : order(left.number, right.number);
}

function order(left: number, right: number): number {
  return left < right ? LESS : left > right ? GREATER : left === right ? EQUAL : UNORDERED;
}

/** `result` may be one of the other two. */
export function calculate(left: Operand, operator: ArithmeticOperator, right: Operand, result: Operand): Operand {
  const least = Math.min(left.kind, right.kind);
  if (least < Kind.EXACT) return result.set(least === Kind.NULL ? Kind.NULL : Kind.FOREIGN);
  const kind = Math.max(left.kind, right.kind);
  if (kind === Kind.DOUBLE) return result.set(kind, apply(left.number, operator, right.number));
  if (kind === Kind.FLOAT) return result.set(kind, Math.fround(apply(floatOf(left), operator, floatOf(right))));
  if (operator === "/" && right.number === 0) return result.set(Kind.NULL);
  if (kind === Kind.EXACT) {
    // Adding 0 turns -0, which no integer is, into 0.
    const number = Math.trunc(apply(left.number, operator, right.number)) + 0;
    if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return result.set(kind, number);
  }
  return result.setInteger(BigInt.asIntN(64, applyToIntegers(integerOf(left), operator, integerOf(right))));
}

function apply(left: number, operator: ArithmeticOperator, right: number): number {
  if (operator === "+") return left + right;
  if (operator === "-") return left - right;
  return operator === "*" ? left * right : left / right;
}

function applyToIntegers(left: bigint, operator: ArithmeticOperator, right: bigint): bigint {
  if (operator === "+") return left + right;
  if (operator === "-") return left - right;
  return operator === "*" ? left * right : left / right;
}

function integerOf(operand: Operand): bigint {
  return operand.kind === Kind.BIG ? operand.big : BigInt(operand.number);
}

function floatOf({ kind, number, big }: Operand): number {
  if (kind !== Kind.BIG || (big & 0x7ffn) === 0n) return Math.fround(number);
  // Rounding twice, first to a double, could land on a tie. Folding the low bits into one keeps the side.
  return Math.fround(Number((big & ~0x7ffn) | 0x800n));
}
