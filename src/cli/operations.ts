// The commands that are made from the table of operations: `waybill NOUN VERB`, `waybill why` and `waybill trace`.

import { type Command, Option } from "commander";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { type Field, fromText, schemaOf } from "../management/table/check-input.ts";
import { flagOf } from "../management/table/command-line.ts";
import { MOST_PER_PAGE, type Operation } from "../management/table/form.ts";
import { type Manage, NOUNS, type OperationName, operationEntries, operations } from "../management/table/index.ts";
import { manageAt } from "./admin-client.ts";
import type { CommonOptions } from "./common-options.ts";
import { repeated } from "./common-options.ts";
import { confirm } from "./confirm.ts";
import { addAdminOptions, findAdmin } from "./find-admin.ts";
import { readNewPassword, splitAssignment } from "./input.ts";
import { type Page, showAnswer } from "./operation-output.ts";

type Input = Record<string, unknown>;
type Options = CommonOptions & Input & { readonly yes?: boolean };
type Run = (input: Input) => Promise<object>;

export function isOperationCommand(word = ""): boolean {
  return Object.hasOwn(NOUNS, word) || Object.hasOwn(operations, word);
}

/** Only the words that were typed get their options, since working those out for all would slow every command. */
export function addOperationCommands(program: Command, typed: readonly string[]): void {
  const nouns = new Map<string, Command>();
  for (const [name, operation] of operationEntries) {
    const [noun, verb] = name.split(".") as [keyof typeof NOUNS, string?];
    // Users and objects add their own commands, which also work with no broker running.
    if (!isOperationCommand(noun)) continue;
    if (verb !== undefined && !nouns.has(noun)) nouns.set(noun, program.command(noun).description(NOUNS[noun]));
    const command = (nouns.get(noun) ?? program).command(verb ?? noun).description(operation.summary);
    if (name.split(".").every((word) => typed.includes(word))) defineOperation(command, name);
  }
}

/** How a command reaches what it manages, and what it makes of the answer. */
export interface Channel {
  addOptions(command: Command): Command;
  reach(options: Options): Promise<Manage>;
  show(name: OperationName, output: object, options: Options): Promise<void>;
}

const BY_ADMIN_SERVICE: Channel = {
  addOptions: addAdminOptions,
  reach: async (options) => manageAt(await findAdmin(options)),
  show: showAnswer,
};

export function defineOperation(command: Command, name: OperationName, channel = BY_ADMIN_SERVICE): void {
  const { effect, positional, columns }: Operation = operations[name];
  const { properties: { confirm: _, ...fields } = {}, required = [] } = schemaOf(name, "input");
  for (const key of positional) {
    const word = `${key}${isRepeated(fields[key]!) ? "..." : ""}`;
    command.argument(required.includes(key) ? `<${word}>` : `[${word}]`, fields[key]!.description);
  }
  for (const [key, field] of Object.entries(fields)) {
    if (isPassword(key, field)) command.option("--password-stdin", `read from standard input: ${field.description}`);
    else if (!positional.includes(key))
      command.addOption(optionOf(key, field).makeOptionMandatory(required.includes(key)));
  }
  if (effect === "destroy") command.option("-y, --yes", "do not ask first");
  channel.addOptions(command).action(async () => {
    const options = command.opts<Options>();
    const given = { ...options, ...Object.fromEntries(positional.map((key, i) => [key, command.processedArgs[i]])) };
    const input = Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, valueFor(field, given[key])]));
    if (options.passwordStdin && "password" in fields) input.password = await readNewPassword({ passwordStdin: true });
    const manage = await channel.reach(options);
    const run: Run = (asked) => manage(name, asked as never);
    const output = await (columns
      ? gather(run, input)
      : effect === "destroy"
        ? confirmed(run, input, options)
        : run(input));
    await channel.show(name, output, options);
  });
}

/** Other users can see a command line. */
function isPassword(key: string, { writeOnly }: Field): boolean {
  return key === "password" && writeOnly === true;
}

function isRepeated({ type }: Field): boolean {
  return type === "array" || type === "object";
}

function optionOf(key: string, field: Field): Option {
  const { type, description = "", default: fallback } = field;
  if (type === "boolean") return new Option(flagOf(key), description);
  const choices = field.enum ?? field.items?.enum;
  const notes = [
    choices?.join(", "),
    isRepeated(field) ? "repeatable" : fallback !== undefined && `default: ${fallback}`,
  ];
  const said = notes.filter(Boolean).join("; ");
  const word = type === "integer" ? "number" : type === "object" ? "key=value" : key === "unset" ? "key" : key;
  const option = new Option(`${flagOf(key)} <${word}>`, said ? `${description} (${said})` : description);
  return isRepeated(field) ? option.argParser(repeated) : option;
}

function valueFor(field: Field, given: unknown): unknown {
  if (!Array.isArray(given)) return typeof given === "string" ? fromText(field, given) : given;
  if (field.type === "array") return field.items?.enum ? given.flatMap((item) => item.split(",")) : given;
  const values = new Map<string, string>();
  for (const [key, value] of given.map((text) => splitAssignment(text, "A setting"))) {
    if (values.has(key)) throw new WaybillError("USAGE", `${quote(key)} is given twice. Remove one of them.`);
    values.set(key, value);
  }
  return Object.fromEntries(values);
}

/** Takes as many pages as the limit needs. */
async function gather(run: Run, { limit = 100, ...input }: Input): Promise<Page> {
  const ask = (most: unknown, after: unknown) =>
    run({ ...input, after, limit: typeof most === "number" ? Math.min(most, MOST_PER_PAGE) : most }) as Promise<Page>;
  let page = await ask(limit, input.after);
  const { items } = page;
  while (page.next !== undefined && items.length < Number(limit)) {
    page = await ask(Number(limit) - items.length, page.next);
    items.push(...page.items);
  }
  return { ...page, items };
}

async function confirmed(run: Run, input: Input, { yes }: Options): Promise<object> {
  try {
    return await run({ ...input, confirm: yes });
  } catch (error) {
    if (!(error instanceof WaybillError) || error.code !== "CONFIRMATION_NEEDED") throw error;
    await confirm(error.message);
    return run({ ...input, confirm: true });
  }
}
