// The form of an entry in the table of operations, and the fields that many of them share.
// The table loads nothing of the broker, since the command line and the console read it too.

import { z } from "zod";

/** A change is audited. One that destroys must also be confirmed. */
export type Effect = "read" | "change" | "destroy";

export interface Operation<
  E extends Effect = Effect,
  Input extends z.ZodObject = z.ZodObject,
  Output extends z.ZodObject = z.ZodObject,
> {
  readonly effect: E;
  readonly summary: string;
  readonly input: Input;
  readonly output: Output;
  /** The inputs that the command line takes by position. The rest are its options. */
  readonly positional: readonly string[];
  /** For a list, the fields that the command line shows. */
  readonly columns: readonly string[] | undefined;
}

type Shape = z.ZodRawShape;
type Names<S> = readonly (keyof S & string)[];

/** What a number measures. A time is in milliseconds since the epoch. */
export type Unit = "bytes" | "time";

export const MOST_PER_PAGE = 1000;

const inUnit = (unit: Unit) => (description: string) => z.number().meta({ description, "x-unit": unit });
export const bytes = inUnit("bytes");
export const time = inUnit("time");
export const count = (description: string) => z.number().describe(description);
export const text = (description: string) => z.string().describe(description);
export const name = (description: string) => z.string().min(1).describe(description);
export const flag = (description: string) => z.boolean().describe(description);
/** Kept out of the audit log. */
export const secret = <Schema extends z.ZodType>(schema: Schema) => schema.meta({ ...schema.meta(), writeOnly: true });
export const settingValue = z.union([z.string(), z.number(), z.boolean(), z.array(z.string()).readonly()]);
export const assignments = (description: string) => z.record(z.string(), settingValue).describe(description);
export const search = text("only those whose names hold this text").optional();

export const missing = z
  .array(z.string())
  .describe("In a cluster, the shards or nodes that did not answer, and whose part is left out.")
  .optional();

const paging = {
  limit: z.int().min(1).max(MOST_PER_PAGE).default(100).describe("the most to list"),
  after: text("go on from here: the `next` of the page before").optional(),
};
const done = { done: text("What happened, in a sentence.") };

export function read<I extends Shape, O extends Shape>(summary: string, input: I, positional: Names<I>, output: O) {
  return entry("read", summary, input, positional, output);
}

/** A page may be short, even empty, and still have a `next`. */
export function list<I extends Shape, Item extends Shape>(
  summary: string,
  input: I,
  positional: Names<I>,
  item: Item,
  columns: Names<Item>,
) {
  const output = {
    items: z.array(z.object(item)),
    total: count("How many there are on all pages, if that is known.").optional(),
    next: text("Pass it as `after` for the next page. Absent on the last.").optional(),
    missing,
  };
  return { ...entry("read", summary, { ...input, ...paging }, positional, output), columns };
}

export function change<I extends Shape, O extends Shape>(summary: string, input: I, positional: Names<I>, output: O) {
  return entry("change", summary, input, positional, { ...done, ...output });
}

export function destroy<I extends Shape, O extends Shape>(summary: string, input: I, positional: Names<I>, output: O) {
  const confirm = flag("go ahead; without it the answer is CONFIRMATION_NEEDED, and says what would happen").optional();
  return entry("destroy", summary, { ...input, confirm }, positional, { ...done, ...output });
}

function entry<E extends Effect, I extends Shape, O extends Shape>(
  effect: E,
  summary: string,
  input: I,
  positional: readonly string[],
  output: O,
): Operation<E, z.ZodObject<I, z.core.$strict>, z.ZodObject<O>> {
  return { effect, summary, input: z.strictObject(input), positional, output: z.object(output), columns: undefined };
}

/** Puts the noun before each verb. */
export function named<Noun extends string, Verbs extends object>(noun: Noun, verbs: Verbs) {
  const entries = Object.entries(verbs).map(([verb, value]) => [`${noun}.${verb}`, value]);
  return Object.fromEntries(entries) as { [Verb in keyof Verbs & string as `${Noun}.${Verb}`]: Verbs[Verb] };
}
