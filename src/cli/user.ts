// `waybill user`: edits the users file of a data directory. A running broker sees an edit at the next login.

import { resolve } from "node:path";
import type { Command } from "commander";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { commandHint } from "./command-hints.ts";
import { addCommonOptions, type CommonOptions, dataDirectoryOf, urlOf, urlOption } from "./common-options.ts";
import { readNewPassword } from "./input.ts";
import { answer } from "./output.ts";

interface UserOptions extends CommonOptions {
  readonly passwordStdin?: boolean;
  readonly admin?: boolean;
}

const PASSWORD_STDIN = ["--password-stdin", "read the password from standard input, instead of asking"] as const;

const loadUsersFile = () => import("../security/users-file.ts");
const loadEdits = () => import("../security/user-edits.ts");

export function addUserCommands(program: Command): void {
  const user = program.command("user").description("manage who may log in");
  const verb = (usage: string, description: string): Command =>
    addCommonOptions(user.command(usage).description(description)).addOption(urlOption().hideHelp());
  verb("add <name>", "add a user")
    .option(...PASSWORD_STDIN)
    .option("--admin", "let the user manage the broker and use its mq. destinations")
    .action(add);
  verb("list", "list the users").action(list);
  verb("remove <name>", "remove a user").action(remove);
  verb("passwd <name>", "change a user's password")
    .option(...PASSWORD_STDIN)
    .action(passwd);
}

async function add(name: string, options: UserOptions): Promise<void> {
  const directory = usersDirectory(options);
  const [{ ADMIN_GROUP, readUsers }, { addUser, checkNewName }] = await Promise.all([loadUsersFile(), loadEdits()]);
  // A bad name is refused before anyone types a password for it.
  checkNewName(await readUsers(directory), name);
  const groups = options.admin ? [ADMIN_GROUP] : [];
  await addUser(directory, name, await readNewPassword(options), groups);
  const role = options.admin ? "administrator" : "user";
  await answer(options, { name, groups }, [`Added the ${role} ${quote(name)} to ${quote(resolve(directory))}.`]);
}

async function list(options: UserOptions): Promise<void> {
  const directory = usersDirectory(options);
  const { readUsers } = await loadUsersFile();
  const users = [...(await readUsers(directory)).values()].map(({ name, groups }) => ({ name, groups }));
  users.sort((a, b) => a.name.localeCompare(b.name, "en"));
  const width = users.reduce((widest, { name }) => Math.max(widest, name.length), 0);
  const rows = users.map(({ name, groups }) => `${name.padEnd(width)}  ${groups.join(",")}`.trimEnd());
  await answer(options, { users }, rows);
  if (users.length === 0 && !options.json) {
    const remedy = `Add one with \`${commandHint("user add NAME", directory)}\`.`;
    process.stderr.write(`There are no users in ${quote(resolve(directory))}. ${remedy}\n`);
  }
}

async function remove(name: string, options: UserOptions): Promise<void> {
  const directory = usersDirectory(options);
  const { removeUser } = await loadEdits();
  await removeUser(directory, name);
  await answer(options, { name }, [`Removed the user ${quote(name)}.`]);
}

async function passwd(name: string, options: UserOptions): Promise<void> {
  const directory = usersDirectory(options);
  const [{ readUsers }, { changePassword, existingUser }] = await Promise.all([loadUsersFile(), loadEdits()]);
  existingUser(await readUsers(directory), name);
  await changePassword(directory, name, await readNewPassword(options));
  await answer(options, { name }, [`Changed the password of ${quote(name)}.`]);
}

/** With a URL in force, editing the local file would change some other broker than the one meant. */
function usersDirectory(options: UserOptions): string {
  if (urlOf(options) === undefined) return dataDirectoryOf(options);
  throw new WaybillError(
    "USAGE",
    "Users cannot be managed through --url or WAYBILL_URL. Run this on the broker's host, with --data.",
  );
}
