// `waybill object`: edits and shows administered objects, in a file or an LDAP directory. It needs no broker.

import { join } from "node:path";
import { Argument, type Command, Option } from "commander";
import { WaybillError } from "../base/errors.ts";
import { printable, quote } from "../base/text.ts";
import type { Definition } from "../directory/definition.ts";
import type { ObjectType } from "../directory/index.ts";
import { addCommonOptions, type CommonOptions, dataDirectoryOf, notEmpty, repeated } from "./common-options.ts";
import { confirm } from "./confirm.ts";
import { findAdmin } from "./find-admin.ts";
import { readNamedFile, readNewPassword, splitAssignment } from "./input.ts";
import { answer, table, writeOutput } from "./output.ts";
import type { ObjectPlace } from "./remote-objects.ts";

interface ObjectOptions extends CommonOptions {
  readonly objects?: string;
  readonly ldapBindDn?: string;
  readonly ldapCa?: string;
  readonly passwordStdin?: boolean;
  readonly readOnly?: boolean;
  readonly yes?: boolean;
  readonly force?: boolean;
  readonly unset?: readonly string[];
  readonly showPasswords?: boolean;
}

const ATTRIBUTES = ["[attributes...]", "each as key=value"] as const;
const PASSWORD_STDIN = ["--password-stdin", "read a factory's password from standard input"] as const;
const FORCE = ["--force", "even if the object is read-only"] as const;
const SHOW_PASSWORDS = ["--show-passwords", "include passwords"] as const;

export function addObjectCommands(program: Command): void {
  const object = program
    .command("object")
    .description("manage connection factories and destinations that clients look up");
  const verb = (usage: string, description: string): Command =>
    addCommonOptions(object.command(usage).description(description))
      .option("--objects <place>", "a file or an LDAP URL (default: $WAYBILL_OBJECTS, or DATA/objects.yaml)", notEmpty)
      .addOption(
        new Option("--url <url>", "the objects of a broker elsewhere")
          .argParser(notEmpty)
          .conflicts(["data", "objects"]),
      )
      .option("--ldap-bind-dn <dn>", "log in to LDAP, with the password in $WAYBILL_OBJECTS_PASSWORD", notEmpty)
      .option("--ldap-ca <file>", "the authorities to trust for LDAP, as PEM", notEmpty);
  verb("add", "add an object")
    .addArgument(new Argument("<type>", "what it is").choices(["factory", "queue", "topic"]))
    .argument("<name>", "the name that clients look up")
    .argument(...ATTRIBUTES)
    .option("--read-only", "let neither code nor overrides change it")
    .option(...PASSWORD_STDIN)
    .action(add);
  verb("list", "list the objects").action(list);
  verb("show <name>", "show an object as it is stored")
    .option(...SHOW_PASSWORDS)
    .action(show);
  verb("update <name>", "change some attributes of an object")
    .argument(...ATTRIBUTES)
    .option("--unset <key>", "remove an attribute (repeatable)", repeated)
    .option(...PASSWORD_STDIN)
    .option(...FORCE)
    .action(update);
  verb("remove <name>", "remove an object")
    .option(...FORCE)
    .option("-y, --yes", "do not ask first at a terminal")
    .action(remove);
  verb("export [names...]", "write the objects to standard output as a jndi.properties for Qpid JMS")
    .option(...SHOW_PASSWORDS)
    .action(exportForJava);
}

async function add(type: ObjectType, name: string, assignments: string[], options: ObjectOptions): Promise<void> {
  const directory = await directoryOf(options);
  const readOnly = options.readOnly ? { readOnly: true } : {};
  await directory.add(name, { ...(await attributesOf(assignments, options)), ...readOnly, type });
  await answer(options, { name, type }, [`Added the ${type} ${quote(name)} to ${directory.label}.`]);
}

async function list(options: ObjectOptions): Promise<void> {
  const directory = await directoryOf(options);
  const objects = await directory.list();
  const rows = objects.map(({ name, type, readOnly, attributes }) => [
    name,
    readOnly ? `${type}, read-only` : type,
    String(attributes.urls ?? attributes.name),
  ]);
  await answer(options, { objects }, table(rows));
  if (objects.length === 0 && !options.json) process.stderr.write(`There are no objects in ${directory.label}.\n`);
}

async function show(name: string, options: ObjectOptions): Promise<void> {
  const directory = await directoryOf(options);
  const definition = await directory.describe(name, { passwords: options.showPasswords });
  const { type, readOnly, attributes } = definition;
  const rows = Object.entries({ type, readOnly, ...attributes }).map(([key, value]) => [key, String(value)]);
  if (definition.passwordHidden) rows.push(["password", "(set; see it with --show-passwords)"]);
  await answer(options, definition, table(rows));
}

async function update(name: string, assignments: string[], options: ObjectOptions): Promise<void> {
  const unset = Object.fromEntries((options.unset ?? []).map((key) => [key, null]));
  const changes = { ...unset, ...(await attributesOf(assignments, options)) };
  if (Object.keys(changes).length === 0) {
    throw new WaybillError("USAGE", "There is nothing to change. Give key=value, --unset or --password-stdin.");
  }
  await (await directoryOf(options)).update(name, changes, options);
  await answer(options, { name }, [`Updated ${quote(name)}.`]);
}

async function remove(name: string, options: ObjectOptions): Promise<void> {
  if (process.stdin.isTTY && !options.yes) await confirm(`This removes the object ${quote(name)}.`);
  await (await directoryOf(options)).remove(name, options);
  await answer(options, { name }, [`Removed ${quote(name)}.`]);
}

async function exportForJava(names: string[], options: ObjectOptions): Promise<void> {
  const directory = await directoryOf(options);
  const shown = { passwords: options.showPasswords };
  const definitions: Definition[] = names.length === 0 ? await directory.list(shown) : [];
  for (const name of names) definitions.push(await directory.describe(name, shown));
  if (definitions.length === 0) {
    throw new WaybillError("NOT_FOUND", `There are no objects in ${directory.label}. Check the place, or add some.`);
  }
  const { toJndiProperties } = await import("../directory/jndi-properties.ts");
  const exported = toJndiProperties(definitions);
  if (options.json) return answer(options, exported, []);
  await writeOutput(exported.text);
  for (const note of exported.notes) process.stderr.write(`${printable(note)}\n`);
}

async function directoryOf(options: ObjectOptions): Promise<ObjectPlace> {
  if (options.url !== undefined) return (await import("./remote-objects.ts")).objectsAt(await findAdmin(options));
  const { openDirectory } = await import("../directory/index.ts");
  // A flag outranks a variable, so `--data` sets WAYBILL_OBJECTS aside.
  const named = options.objects ?? (options.data === undefined ? process.env.WAYBILL_OBJECTS : undefined);
  const ca = options.ldapCa === undefined ? undefined : await readNamedFile(options.ldapCa);
  const place = named || join(dataDirectoryOf(options), "objects.yaml");
  return openDirectory(place, { ldap: { bindDn: options.ldapBindDn, ca } });
}

async function attributesOf(assignments: readonly string[], options: ObjectOptions): Promise<Record<string, string>> {
  const attributes = new Map<string, string>();
  for (const [key, value] of assignments.map((text) => splitAssignment(text, "An attribute"))) {
    if (attributes.has(key)) throw new WaybillError("USAGE", `${quote(key)} is given twice. Remove one of them.`);
    attributes.set(key, value);
  }
  if (options.passwordStdin) attributes.set("password", await readNewPassword(options));
  return Object.fromEntries(attributes);
}
