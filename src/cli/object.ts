// `waybill object`: the table's operations on administered objects, run by a broker or, needing none, by the command.

import { type Command, Option } from "commander";
import { printable } from "../base/text.ts";
import { type Manage, type OperationName, type OutputOf, operationEntries } from "../management/table/index.ts";
import { manageAt } from "./admin-client.ts";
import { notEmpty } from "./common-options.ts";
import { addAdminOptions, adminUrlOf, findAdmin } from "./find-admin.ts";
import { readNewPassword } from "./input.ts";
import type { PlaceOptions } from "./local-objects.ts";
import { showAnswer } from "./operation-output.ts";
import { type Channel, defineOperation } from "./operations.ts";
import { writeOutput } from "./output.ts";

interface ObjectOptions extends PlaceOptions {
  readonly passwordStdin?: boolean;
  readonly readOnly?: boolean;
}

const PLACE = "a file, a JNDI folder, or an LDAP or broker's URL (default: $WAYBILL_OBJECTS, or DATA/objects.yaml)";

const channel: Channel = {
  addOptions(command) {
    const verb = command.name();
    if (verb === "add") command.option("--read-only", "let neither code nor overrides change it");
    if (verb === "add" || verb === "update")
      command.option("--password-stdin", "read its password from standard input");
    return addAdminOptions(command)
      .addOption(new Option("--objects <place>", PLACE).argParser(notEmpty).conflicts("url"))
      .option("--ldap-bind-dn <dn>", "log in to LDAP, with the password in $WAYBILL_OBJECTS_PASSWORD", notEmpty)
      .option("--ldap-ca <file>", "the authorities to trust for LDAP, as PEM", notEmpty);
  },

  async reach(options: ObjectOptions) {
    const manage = await placeOf(options);
    const more = {
      ...(options.readOnly && { readOnly: true }),
      ...(options.passwordStdin && { password: await readNewPassword(options) }),
    };
    return (name, input) =>
      manage(name, "attributes" in input ? { ...input, attributes: { ...input.attributes, ...more } } : input);
  },

  async show(name, output, options) {
    if (name !== "object.export" || options.json) return showAnswer(name, output, options);
    const { text, notes } = output as OutputOf<"object.export">;
    await writeOutput(text);
    for (const note of notes) process.stderr.write(`${printable(note)}\n`);
  },
};

export function addObjectCommands(program: Command): void {
  const noun = program
    .command("object")
    .description("manage connection factories and destinations that clients look up");
  for (const [name, { summary }] of operationEntries.filter(([name]) => name.startsWith("object."))) {
    defineOperation(noun.command(name.slice("object.".length)).description(summary), name as OperationName, channel);
  }
  const importing = noun
    .command("import")
    .description("add or update every object that a file or another place has")
    .argument("<from>", "a file in the form of objects.yaml, or any other place")
    .option("--dry-run", "only say what would change")
    .option("--force", "even if an object is read-only");
  channel.addOptions(importing).action(async (from: string, options: ObjectOptions) => {
    await (await import("./object-import.ts")).importObjects(from, await placeOf(options), options);
  });
}

/** A flag outranks a variable, and the variable that is only for objects outranks those that name a broker. */
async function placeOf(options: ObjectOptions): Promise<Manage> {
  const hasFlag = options.data !== undefined || options.url !== undefined;
  const objects = options.objects ?? (hasFlag ? undefined : process.env.WAYBILL_OBJECTS || undefined);
  if (objects === undefined && adminUrlOf(options) !== undefined) return manageAt(await findAdmin(options));
  return (await import("./local-objects.ts")).manageHere({ ...options, objects });
}
