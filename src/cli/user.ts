// `waybill user`: edits the users file of a data directory, here or at a URL. A running broker sees an edit at once.

import type { Command } from "commander";
import { quote } from "../base/text.ts";
import type { UserChange } from "../security/user-edits.ts";
import type { User } from "../security/users-file.ts";
import { commandHint } from "./command-hints.ts";
import { type CommonOptions, dataDirectoryOf, repeated } from "./common-options.ts";
import { confirm } from "./confirm.ts";
import { addAdminOptions } from "./find-admin.ts";
import { readNewPassword } from "./input.ts";
import { answer } from "./output.ts";

interface UserOptions extends CommonOptions {
  readonly passwordStdin?: boolean;
  readonly yes?: boolean;
  readonly admin?: boolean;
  readonly group?: string[];
  readonly certificate?: string;
}

const PASSWORD_STDIN = ["--password-stdin", "read the password from standard input, instead of asking"] as const;

const placeOf = async (options: UserOptions) => (await import("./user-places.ts")).userPlaceOf(options);

export function addUserCommands(program: Command): void {
  const user = program.command("user").description("manage who may log in");
  const verb = (usage: string, description: string): Command =>
    addAdminOptions(user.command(usage).description(description));
  verb("add <name>", "add a user")
    .option(...PASSWORD_STDIN)
    .option("--admin", "let the user manage the broker and use its mq. destinations")
    .option("--group <group>", "put the user in a group; may be repeated", repeated)
    .option("--certificate <common-name>", "log in by this client certificate; no password is asked for")
    .action(add);
  verb("list", "list the users").action(list);
  verb("remove <name>", "remove a user").option("-y, --yes", "do not ask first at a terminal").action(remove);
  verb("passwd <name>", "change a user's password, and disconnect those who used the old one")
    .option(...PASSWORD_STDIN)
    .action(passwd);
  verb("join <name> <groups...>", "put a user in groups").action((name, join, options) =>
    change(name, { join }, options),
  );
  verb("leave <name> <groups...>", "take a user out of groups").action((name, leave, options) =>
    change(name, { leave }, options),
  );
  verb("deactivate <name>", "disconnect a user and keep them out").action((name, options) =>
    change(name, { active: false }, options),
  );
  verb("activate <name>", "let a user in again").action((name, options) => change(name, { active: true }, options));
  verb("certificate <name> [common-name]", "set the client certificate that stands for a user, or remove it").action(
    (name, certificate, options) => change(name, { certificate: certificate ?? "" }, options),
  );
}

async function add(name: string, options: UserOptions): Promise<void> {
  const [place, { ADMIN_GROUP }] = await Promise.all([placeOf(options), import("../security/authenticator.ts")]);
  place.check(name, true);
  const { admin, group = [], certificate, passwordStdin } = options;
  const password = certificate && !passwordStdin ? undefined : await readNewPassword(options);
  const user = await place.add(name, { password, certificate, join: admin ? [ADMIN_GROUP, ...group] : group });
  const added = `Added the ${admin ? "administrator" : "user"} ${quote(name)} to ${place.label}.`;
  await answer(options, factsOf(user), [added, ...noteOnScram(user)]);
}

async function change(name: string, wanted: UserChange, options: UserOptions): Promise<void> {
  const user = await (await placeOf(options)).change(name, wanted);
  await answer(options, factsOf(user), [`Changed the user: ${rowOf(user, 0)}`]);
}

async function list(options: UserOptions): Promise<void> {
  const place = await placeOf(options);
  const users = (await place.list()).sort((a, b) => a.name.localeCompare(b.name, "en"));
  const width = users.reduce((widest, { name }) => Math.max(widest, name.length), 0);
  await answer(
    options,
    { users: users.map(factsOf) },
    users.map((user) => rowOf(user, width)),
  );
  if (users.length === 0 && !options.json) {
    const remedy = `Add one with \`${commandHint("user add NAME", dataDirectoryOf(options))}\`.`;
    process.stderr.write(`There are no users in ${place.label}. ${remedy}\n`);
  }
}

async function remove(name: string, options: UserOptions): Promise<void> {
  const place = await placeOf(options);
  place.check(name, false);
  if (process.stdin.isTTY && !options.yes)
    await confirm(`This removes the user ${quote(name)}, and disconnects its clients.`);
  await place.remove(name);
  await answer(options, { name }, [`Removed the user ${quote(name)}.`]);
}

async function passwd(name: string, options: UserOptions): Promise<void> {
  const place = await placeOf(options);
  place.check(name, false);
  const user = await place.change(name, { password: await readNewPassword(options) });
  await answer(options, { name }, [`Changed the password of ${quote(name)}.`, ...noteOnScram(user)]);
}

function factsOf({ name, groups, active, certificate }: User): object {
  return { name, groups, active, certificate };
}

function rowOf({ name, groups, active, certificate }: User, width: number): string {
  const notes = [groups.join(","), certificate && `certificate ${quote(certificate)}`, !active && "(inactive)"];
  return [name.padEnd(width), ...notes.filter(Boolean)].join("  ").trimEnd();
}

function noteOnScram({ needsPlain }: User): string[] {
  if (!needsPlain) return [];
  return [
    "Qpid JMS cannot use SCRAM with this name or password, as it is not plain ASCII.",
    "While this user is active, SCRAM is not offered where PLAIN is. To offer it anyway, set offerScram.",
  ];
}
