// `waybill import`: turns the files of Open MQ or WebLogic into those of a data directory.

import type { Command } from "commander";
import { WaybillError } from "../base/errors.ts";
import type { Target } from "../config/import/apply.ts";
import type { Plan } from "../config/import/plan.ts";
import { commandHint } from "./command-hints.ts";
import { addCommonOptions, type CommonOptions, dataDirectoryOf, notEmpty, urlOption } from "./common-options.ts";
import type { LiveOptions } from "./import-live.ts";
import { answer } from "./output.ts";

type FileOptions = CommonOptions & Omit<Target, "directory"> & { readonly keepAccess?: boolean };

export function addImportCommands(program: Command): void {
  const noun = program.command("import").description("bring settings, users or messages over from Open MQ or WebLogic");
  const common = (command: Command): Command =>
    addCommonOptions(command)
      .option("--config <file>", "the settings file to add to (default: waybill.yaml in the data directory)", notEmpty)
      .option("--dry-run", "say what would be done, and change nothing")
      .option("--force", "replace settings, users, objects and rules that differ, keeping a copy of each file");

  common(noun.command("openmq"))
    .description("import an instance's settings, users and rules or, with --from, a running broker's messages")
    .argument("[instance-dir]", "such as var/instances/imqbroker", notEmpty)
    .option("--keep-access", "let in everyone whom Open MQ let in, with a warning for each unsafe part")
    .option("--from <url>", "move what a running broker holds, as mq://admin:password@host:7676", notEmpty)
    .option("--passfile <file>", "with --from, imqcmd's file with the password", notEmpty)
    .addOption(urlOption())
    .action(importOpenMq);

  common(noun.command("weblogic"))
    .description("import JMS modules and their domain's config.xml")
    .argument("<file...>", "*-jms.xml files, config.xml, or both")
    .option("--factory-url <url>", "where the imported connection factories lead", notEmpty, "amqp://127.0.0.1:5672")
    .action(async (files: string[], options: FileOptions & { readonly factoryUrl: string }) => {
      const { planWebLogicImport } = await import("../config/import/weblogic/import-domain.ts");
      await write(planWebLogicImport(files, options.factoryUrl), options);
    });
}

async function importOpenMq(directory: string | undefined, options: FileOptions & Partial<LiveOptions>): Promise<void> {
  const { from } = options;
  if ((directory === undefined) === (from === undefined)) {
    const remedy = "Import the directory first, start the broker, and then move the messages with --from.";
    throw new WaybillError("USAGE", `Give either an instance's directory or --from. ${remedy}`);
  }
  const foreign = from ? (["keepAccess", "force", "config"] as const) : (["url", "passfile"] as const);
  const stray = foreign
    .find((key) => options[key] !== undefined)
    ?.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`);
  if (stray)
    throw new WaybillError(
      "USAGE",
      `--${stray} is only for an import ${from ? "of files" : "with --from"}. Leave it out.`,
    );
  if (from !== undefined) return (await import("./import-live.ts")).importLive({ ...options, from });
  const { planOpenMqImport } = await import("../config/import/openmq/import-instance.ts");
  await write(planOpenMqImport(directory!, options.keepAccess === true), options);
}

async function write(plan: Plan, options: FileOptions): Promise<void> {
  const { applyPlan } = await import("../config/import/apply.ts");
  const { dryRun = false } = options;
  const directory = dataDirectoryOf(options);
  const files = await applyPlan(plan, { ...options, directory });
  const lines = files.map(({ path, replaces, backup }) => {
    const replaced = replaces.length > 0 ? `, replacing ${replaces.join(", ")}` : "";
    return `${dryRun ? "Would write" : "Wrote"} ${path}${replaced}${backup ? `; the old file is ${backup}` : ""}.`;
  });
  if (files.length === 0) lines.push("Nothing needed to be written.");
  else if (!dryRun) lines.push(`Settings apply at the next \`${commandHint("start", directory)}\`.`);
  await answer(options, { ...plan.byHeading, files, dryRun }, [...plan.lines(), ...lines]);
}
