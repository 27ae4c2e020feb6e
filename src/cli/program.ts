// The grammar of the `waybill` command: its subcommands and its help.

import type { Command } from "commander";
import { bareProgram } from "./bare-program.ts";

type Loader = () => Promise<(program: Command) => void>;

/** The commands that are not made from the table of operations, by their names. */
const WRITTEN: Record<string, Loader> = {
  start: async () => (await import("./start.ts")).addStartCommand,
  send: async () => (await import("./send.ts")).addSendCommand,
  receive: async () => (await import("./receive.ts")).addReceiveCommand,
  object: async () => (await import("./object.ts")).addObjectCommands,
  user: async () => (await import("./user.ts")).addUserCommands,
  access: async () => (await import("./access.ts")).addAccessCommands,
  cert: async () => (await import("./cert.ts")).addCertCommands,
  health: async () => (await import("./health.ts")).addHealthCommand,
  "backup restore": async () => (await import("./backup.ts")).addBackupCommands,
  store: async () => (await import("./store.ts")).addStoreCommands,
  import: async () => (await import("./import.ts")).addImportCommands,
  top: async () => (await import("./top.ts")).addTopCommand,
  console: async () => (await import("./console.ts")).addConsoleCommand,
};

/** How the help lists the commands. One that is not named here goes under "Commands:". */
const HEADINGS = {
  "To begin with:": "start send receive console user",
  "When something is wrong:": "why trace top health audit",
  "Destinations and messages:": "queue topic subscription message scheduled parked",
  "Clients:": "connection consumer transaction access cert object",
  "The broker:": "broker service setting backup restore store import",
  "Several brokers:": "cluster member remote bridge",
};

/** Has every command that `args` could mean. Loading them all would take longer than most of them run. */
export async function programFor(args: readonly string[]): Promise<Command> {
  const program = bareProgram(args);
  const written = Object.entries(WRITTEN);
  const wanted = written.filter(([names]) => names.split(" ").includes(args[0]!));
  if (wanted.length > 0) await addCommands(program, wanted);
  else {
    const { addOperationCommands, isOperationCommand } = await import("./operations.ts");
    if (!isOperationCommand(args[0])) await addCommands(program, written);
    addOperationCommands(program, args.slice(0, 2));
  }
  arrangeHelp(program);
  return program;
}

/** Commander's own `help` looks only one word deep. */
export function withHelpAsFlag(args: readonly string[]): readonly string[] {
  return args[0] === "help" ? [...args.slice(1).filter((word) => !word.startsWith("-")), "--help"] : args;
}

async function addCommands(program: Command, entries: readonly [string, Loader][]): Promise<void> {
  for (const add of await Promise.all(entries.map(([, load]) => load()))) add(program);
}

function arrangeHelp(program: Command): void {
  const order = Object.values(HEADINGS).join(" ").split(" ");
  (program.commands as Command[]).sort((a, b) => order.indexOf(a.name()) - order.indexOf(b.name()));
  for (const command of program.commands) {
    const heading = Object.entries(HEADINGS).find(([, names]) => names.split(" ").includes(command.name()));
    if (heading) command.helpGroup(heading[0]);
  }
  // Most commands get their arguments only once they are typed, so the list would show those of a few alone.
  program.configureHelp({ subcommandTerm: (command) => command.name() });
}
