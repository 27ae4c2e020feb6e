// A parsed selector. Operators of one level form a flat list, so a tree is only as deep as its text nests.

import type { LikePattern } from "./like-pattern.ts";
import type { ArithmeticOperator, ComparisonOperator, Operand } from "./operand.ts";

/** Applied from left to right. */
export interface Chain<Operator> {
  readonly first: Expression;
  readonly steps: readonly { readonly operator: Operator; readonly operand: Expression }[];
}

export type Expression =
  | { readonly type: "literal"; readonly value: Operand }
  | { readonly type: "name"; readonly name: string; converts?: boolean }
  | ({ readonly type: "arithmetic" } & Chain<ArithmeticOperator>)
  | ({ readonly type: "comparison" } & Chain<ComparisonOperator>)
  | { readonly type: "AND" | "OR"; readonly terms: readonly Expression[] }
  | { readonly type: "NOT"; readonly term: Expression }
  | { readonly type: "IS NULL"; readonly name: string }
  | { readonly type: "IN"; readonly name: string; readonly choices: ReadonlySet<string> }
  | { readonly type: "LIKE"; readonly name: string; readonly pattern: LikePattern };
