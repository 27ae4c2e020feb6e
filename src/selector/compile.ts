// Turns a parsed selector into closures. One that gives a value owns the operand that it returns.

import { fieldNamed } from "./field.ts";
import {
  type ArithmeticOperator,
  COMPARISONS,
  type ComparisonOperator,
  calculate,
  compare,
  FALSE,
  Kind,
  Operand,
  TRUE,
  type Truth,
  UNKNOWN,
} from "./operand.ts";
import { converted } from "./string-conversion.ts";
import type { Subject } from "./subject.ts";
import type { Chain, Expression } from "./syntax.ts";

export type Condition = (subject: Subject) => Truth;
type Evaluator = (subject: Subject) => Operand;

const LITERAL_TRUE: Expression = { type: "literal", value: new Operand().setTruth(TRUE) };

export function compileCondition(expression: Expression): Condition {
  switch (expression.type) {
    case "comparison":
      return comparison(expression);
    case "AND":
      return junction(expression.terms.map(compileCondition), FALSE, TRUE);
    case "OR":
      return junction(expression.terms.map(compileCondition), TRUE, FALSE);
    case "NOT":
      return negation(compileCondition(expression.term));
    case "IS NULL": {
      const field = fieldNamed(expression.name);
      return (subject) => (subject.read(field).kind === Kind.NULL ? TRUE : FALSE);
    }
    case "IN": {
      const { choices } = expression;
      return textTest(expression.name, (text) => choices.has(text));
    }
    case "LIKE": {
      const { pattern } = expression;
      return textTest(expression.name, (text) => pattern.matches(text));
    }
    default:
      return comparison({ first: expression, steps: [{ operator: "=", operand: LITERAL_TRUE }] });
  }
}

function compileValue(expression: Expression): Evaluator {
  switch (expression.type) {
    case "literal": {
      const { value } = expression;
      return () => value;
    }
    case "name": {
      const field = fieldNamed(expression.name);
      if (!expression.converts) return (subject) => subject.read(field);
      const result = new Operand();
      return (subject) => converted(subject.read(field), result);
    }
    case "arithmetic":
      return arithmetic(expression);
    default: {
      const condition = compileCondition(expression);
      const result = new Operand();
      return (subject) => result.setTruth(condition(subject));
    }
  }
}

/** One term that is `decisive` settles the whole. */
function junction(terms: readonly Condition[], decisive: Truth, otherwise: Truth): Condition {
  return (subject) => {
    let result = otherwise;
    for (let i = 0; i < terms.length; i++) {
      const truth = terms[i]!(subject);
      if (truth === decisive) return decisive;
      if (truth === UNKNOWN) result = UNKNOWN;
    }
    return result;
  };
}

function negation(term: Condition): Condition {
  return (subject) => {
    const truth = term(subject);
    return truth === UNKNOWN ? UNKNOWN : truth === TRUE ? FALSE : TRUE;
  };
}

function textTest(name: string, accepts: (text: string) => boolean): Condition {
  const field = fieldNamed(name);
  return (subject) => {
    const { kind, text } = subject.read(field);
    if (kind === Kind.NULL) return UNKNOWN;
    return kind === Kind.STRING && accepts(text) ? TRUE : FALSE;
  };
}

function comparison({ first, steps }: Chain<ComparisonOperator>): Condition {
  const { operator, operand } = steps[0]!;
  if (steps.length === 1 && first.type === "name" && !first.converts && operand.type === "literal") {
    return comparisonWithLiteral(first.name, COMPARISONS[operator], operand.value);
  }
  const start = compileValue(first);
  const comparisons = steps.map((step) => COMPARISONS[step.operator]);
  const operands = steps.map((step) => compileValue(step.operand));
  const soFar = new Operand();
  return (subject) => {
    let truth = compare(start(subject), comparisons[0]!, operands[0]!(subject));
    for (let i = 1; i < operands.length; i++)
      truth = compare(soFar.setTruth(truth), comparisons[i]!, operands[i]!(subject));
    return truth;
  };
}

/** Nearly every comparison has this form, which needs no further closure. */
function comparisonWithLiteral(name: string, comparison: number, literal: Operand): Condition {
  const field = fieldNamed(name);
  if (literal.kind === Kind.STRING) {
    const { text } = literal;
    const wantsSame = comparison === COMPARISONS["="];
    return (subject) => {
      const value = subject.read(field);
      if (value.kind !== Kind.STRING) return value.kind === Kind.NULL ? UNKNOWN : FALSE;
      return (value.text === text) === wantsSame ? TRUE : FALSE;
    };
  }
  return (subject) => compare(subject.read(field), comparison, literal);
}

function arithmetic({ first, steps }: Chain<ArithmeticOperator>): Evaluator {
  const start = compileValue(first);
  const operators = steps.map((step) => step.operator);
  const operands = steps.map((step) => compileValue(step.operand));
  const result = new Operand();
  return (subject) => {
    let value = start(subject);
    for (let i = 0; i < operands.length; i++) value = calculate(value, operators[i]!, operands[i]!(subject), result);
    return value;
  };
}
