// `waybill access check`: says whether the access file lets a user do something, and which rule decides.

import { Argument, type Command } from "commander";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Question } from "../config/access-check.ts";
import { addCommonOptions, type CommonOptions, dataDirectoryOf, repeated } from "./common-options.ts";
import { findAdmin } from "./find-admin.ts";
import { answer } from "./output.ts";

const DENIED = 1;

interface CheckOptions extends CommonOptions {
  readonly config?: string;
  readonly set?: string[];
  readonly service: string;
}

export function addAccessCommands(program: Command): void {
  const command = program
    .command("access")
    .description("look into the access rules")
    .command("check")
    .description("say whether a user may do something, and name the rule that decides")
    .argument("<user>")
    .addArgument(new Argument("<action>").choices(["connect", "produce", "consume", "browse", "create"]))
    .argument("[destination]", "a queue, or /topic/NAME; none for connect")
    .option("--service <name>", "the service whose users and rules are meant", "amqp")
    .option("--config <file>", "the broker's settings file, if it was started with one")
    .option("--set <key=value>", "as for start; may be repeated", repeated);
  addCommonOptions(command).action(check);
}

async function check(user: string, action: Question["action"], destination: string | undefined, options: CheckOptions) {
  if ((action === "connect") !== (destination === undefined)) {
    throw new WaybillError("USAGE", "Name a destination for every action but connect.");
  }
  const [{ loadSettings }, { checkAccess }] = await Promise.all([
    import("../config/load-settings.ts"),
    import("../config/access-check.ts"),
  ]);
  const directory = dataDirectoryOf(options);
  const settings = await loadSettings({ directory, file: options.config, variables: process.env, set: options.set });
  const question = { user, action, destination, service: options.service, findExisting: inBroker(directory) };
  const verdict = await checkAccess(settings, directory, question);
  const lines = verdict.steps.map(({ right, allowed, rule, reason }) => {
    const basis = rule ? `${quote(verdict.file)} line ${rule.line}: ${rule.text}` : reason;
    return `  ${right}: ${allowed ? "allowed" : "denied"}, ${basis}`;
  });
  const groups = verdict.groups.length === 0 ? "no groups" : `groups ${verdict.groups.join(", ")}`;
  await answer(options, verdict, [
    `${verdict.allowed ? "Allowed" : "Denied"} for ${quote(verdict.user)} (${groups}).`,
    ...lines,
    ...verdict.replacedLines.map((line) => `Line ${line} does not count, as a later line has the same key.`),
  ]);
  if (!verdict.allowed) process.exitCode = DENIED;
}

/** Finds nothing while the broker is down. */
function inBroker(data: string): Question["findExisting"] {
  return async (kind, name) => {
    const { manageAt } = await import("./admin-client.ts");
    try {
      return await manageAt(await findAdmin({ data }))(`${kind}.show`, { name });
    } catch (error) {
      if (error instanceof WaybillError) return undefined;
      throw error;
    }
  };
}
