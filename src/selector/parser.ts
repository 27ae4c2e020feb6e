// The grammar of JMS selectors, and the type errors that show without a message to test.

import { LikePattern } from "./like-pattern.ts";
import { readNumber } from "./number-literal.ts";
import {
  type ArithmeticOperator,
  COMPARISONS,
  type ComparisonOperator,
  calculate,
  FALSE,
  Kind,
  Operand,
  TRUE,
} from "./operand.ts";
import { refusal } from "./refusal.ts";
import { Scanner, type Token } from "./scanner.ts";
import type { Expression } from "./syntax.ts";

const MAX_NESTING = 256;

const COMPARISON_OPERATORS = Object.keys(COMPARISONS) as ComparisonOperator[];
const NOT_A_CONDITION = "this is a value, but a condition is needed. Compare it with something, as in a + b > 0";
const NOT_A_NUMBER = "this operator needs numbers. Compare strings and booleans with = or <>";

export function parseSelector(text: string): Expression {
  return new Parser(text).whole();
}

class Parser {
  readonly #text: string;
  readonly #scanner: Scanner;
  #token: Token;
  #depth = 0;

  constructor(text: string) {
    this.#text = text;
    this.#scanner = new Scanner(text);
    this.#token = this.#scanner.next();
  }

  whole(): Expression {
    const expression = this.#or();
    if (this.#token.type !== "end")
      this.#refuse(
        "this does not continue what is before it. Add an operator, remove it, or double a ' inside a string",
      );
    return this.#asCondition(expression, 0);
  }

  #or(): Expression {
    return this.#junction("OR", () => this.#junction("AND", () => this.#not()));
  }

  #junction(type: "AND" | "OR", readTerm: () => Expression): Expression {
    const terms: Expression[] = [];
    do {
      const { at } = this.#token;
      const term = readTerm();
      if (terms.length === 0 && !this.#isAt(type)) return term;
      terms.push(this.#asCondition(term, at));
    } while (this.#accept(type));
    return { type, terms };
  }

  #not(): Expression {
    if (!this.#accept("NOT")) return this.#comparison();
    const { at } = this.#token;
    return {
      type: "NOT",
      term: this.#asCondition(
        this.#nested(() => this.#not()),
        at,
      ),
    };
  }

  #comparison(): Expression {
    const first = this.#predicate();
    const steps = [];
    while (true) {
      const { at } = this.#token;
      const operator = this.#accept(...COMPARISON_OPERATORS);
      if (!operator) return steps.length === 0 ? first : { type: "comparison", first, steps };
      const operand = this.#sum();
      if (operator !== "=" && operator !== "<>") {
        if (steps.length > 0)
          this.#refuse("comparisons cannot be strung together. Join them with AND, or use BETWEEN", at);
        this.#needNumbers(at, first, operand);
      }
      steps.push({ operator, operand });
    }
  }

  #predicate(): Expression {
    const subject = this.#sum();
    let isNegated = this.#accept("NOT") !== undefined;
    const { at } = this.#token;
    const keyword = this.#accept("BETWEEN", "IN", "LIKE") ?? (isNegated ? undefined : this.#accept("IS"));
    if (!keyword)
      return isNegated
        ? this.#refuse("BETWEEN, IN or LIKE has to follow this NOT. Add one, or move the NOT to the front")
        : subject;
    if (keyword === "BETWEEN") return this.#between(subject, isNegated, at);
    if (subject.type !== "name") {
      this.#refuse(`${keyword} tests one property. Put its name in front, in double quotes if it has a - in it`, at);
    }
    const { name } = subject;
    let term: Expression;
    if (keyword === "IS") {
      isNegated = this.#accept("NOT") !== undefined;
      this.#expect("NULL", "IS only tests for NULL. Write IS NULL or IS NOT NULL, or compare with =");
      term = { type: "IS NULL", name };
    } else {
      term =
        keyword === "IN"
          ? { type: "IN", name, choices: this.#choices() }
          : { type: "LIKE", name, pattern: this.#pattern() };
    }
    return isNegated ? { type: "NOT", term } : term;
  }

  #between(first: Expression, isNegated: boolean, at: number): Expression {
    const low = this.#sum();
    this.#expect("AND", "BETWEEN needs two bounds. Write a BETWEEN 1 AND 9");
    const high = this.#sum();
    this.#needNumbers(at, first, low, high);
    const bound = (operator: ComparisonOperator, operand: Expression): Expression => ({
      type: "comparison",
      first,
      steps: [{ operator, operand }],
    });
    return isNegated
      ? { type: "OR", terms: [bound("<", low), bound(">", high)] }
      : { type: "AND", terms: [bound(">=", low), bound("<=", high)] };
  }

  #choices(): Set<string> {
    const remedy = "Write a IN ('x', 'y')";
    this.#expect("(", `IN needs a list in brackets. ${remedy}`);
    const choices = new Set<string>();
    do choices.add(this.#string(`IN takes only strings. ${remedy}, and for numbers a = 1 OR a = 2`));
    while (this.#accept(","));
    this.#expect(")", `a comma or the closing bracket is missing. ${remedy}`);
    return choices;
  }

  #pattern(): LikePattern {
    const { at } = this.#token;
    const pattern = this.#string("LIKE needs a pattern in single quotes. Write a LIKE 'x%'");
    let escapeCharacter: string | undefined;
    if (this.#accept("ESCAPE")) {
      const problem = "ESCAPE needs a string of one character. Write ESCAPE '!'";
      const escapeAt = this.#token.at;
      escapeCharacter = this.#string(problem);
      if ([...escapeCharacter].length !== 1) this.#refuse(problem, escapeAt);
    }
    return new LikePattern(pattern, escapeCharacter, (problem) => this.#refuse(problem, at));
  }

  #sum(): Expression {
    return this.#arithmetic(["+", "-"], () => this.#arithmetic(["*", "/"], () => this.#signed(false)));
  }

  #arithmetic(operators: ArithmeticOperator[], readOperand: () => Expression): Expression {
    const first = readOperand();
    const steps = [];
    while (true) {
      const { at } = this.#token;
      const operator = this.#accept(...operators);
      if (!operator) return steps.length === 0 ? first : { type: "arithmetic", first, steps };
      const operand = readOperand();
      this.#needNumbers(at, first, operand);
      steps.push({ operator, operand });
    }
  }

  #signed(isNegated: boolean): Expression {
    const { at } = this.#token;
    const sign = this.#accept("+", "-");
    if (!sign) return this.#primary(isNegated);
    const first = this.#nested(() => this.#signed(sign === "-"));
    this.#needNumbers(at, first);
    // For every kind of number a sign does just what this factor does.
    const factor = new Operand().set(Kind.EXACT, sign === "-" ? -1 : 1);
    if (first.type === "literal") return literal(calculate(first.value, "*", factor, factor));
    return { type: "arithmetic", first, steps: [{ operator: "*", operand: literal(factor) }] };
  }

  #primary(isNegated: boolean): Expression {
    if (this.#accept("(")) {
      const inner = this.#nested(() => this.#or());
      this.#expect(")", "a closing bracket or an operator is missing. Add it");
      return inner;
    }
    const truth = this.#accept("TRUE", "FALSE");
    if (truth) return literal(new Operand().setTruth(truth === "TRUE" ? TRUE : FALSE));
    if (this.#isAt("NULL")) this.#refuse("nothing can be compared with NULL. Write IS NULL or IS NOT NULL");
    const { type, text, at } = this.#token;
    if (type === "symbol" || type === "end") {
      this.#refuse("a name, a string or a number is missing. Add one; a name that is a keyword needs double quotes");
    }
    this.#advance();
    if (type === "string") return literal(new Operand().setText(text));
    if (type === "number") {
      const number = readNumber(text, isNegated);
      return typeof number === "string" ? this.#refuse(number, at) : literal(number);
    }
    if (text === "") this.#refuse("double quotes hold a name, which cannot be empty. For an empty string write ''", at);
    if (this.#isAt("(")) this.#refuse("a selector has no functions. Use operators, such as LIKE", at);
    return { type: "name", name: text };
  }

  #string(problem: string): string {
    const { type, text } = this.#token;
    if (type === "quoted name") this.#refuse("double quotes hold a name, not a string. Use single quotes");
    if (type !== "string") this.#refuse(problem);
    this.#advance();
    return text;
  }

  #nested(read: () => Expression): Expression {
    if (++this.#depth > MAX_NESTING) {
      this.#refuse(`brackets, NOTs and signs nest more than ${MAX_NESTING} deep. Write a OR b OR c without brackets`);
    }
    const expression = read();
    this.#depth--;
    return expression;
  }

  #asCondition(expression: Expression, at: number): Expression {
    const isValue =
      expression.type === "arithmetic" || (expression.type === "literal" && expression.value.kind !== Kind.BOOLEAN);
    return isValue ? this.#refuse(NOT_A_CONDITION, at) : expression;
  }

  #needNumbers(operatorAt: number, ...operands: Expression[]): void {
    if (!operands.every(mayBeNumber)) this.#refuse(NOT_A_NUMBER, operatorAt);
  }

  #isAt(symbol: string): boolean {
    return this.#token.type === "symbol" && this.#token.text === symbol;
  }

  #accept<Wanted extends string>(...symbols: Wanted[]): Wanted | undefined {
    const { type, text } = this.#token;
    const found = type === "symbol" ? symbols.indexOf(text as Wanted) : -1;
    if (found < 0) return undefined;
    this.#advance();
    return symbols[found];
  }

  #expect(symbol: string, problem: string): void {
    if (!this.#accept(symbol)) this.#refuse(problem);
  }

  #advance(): void {
    this.#token = this.#scanner.next();
  }

  #refuse(problem: string, at = this.#token.at): never {
    throw refusal(this.#text, at, problem);
  }
}

function literal(value: Operand): Expression {
  return { type: "literal", value };
}

function mayBeNumber(expression: Expression): boolean {
  if (expression.type === "literal") return expression.value.kind >= Kind.EXACT;
  return expression.type === "name" || expression.type === "arithmetic";
}
