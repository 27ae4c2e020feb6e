// Follows one page from top to bottom, as a reader would.

import { expect } from "vitest";
import { addUser } from "../../src/security/user-edits.ts";
import { QUICK_JVM } from "../support/tools/java.ts";
import { ensureInstalled } from "../support/tools/system-packages.ts";
import { Desk } from "./desk.ts";
import type { Page, Step } from "./pages.ts";
import { linesMissing } from "./shown-output.ts";
import { PASSWORD } from "./terminal.ts";
import { entryFor, planOf, treatmentOf } from "./treatment.ts";

const inJavaClass = (statements: string) => `
import jakarta.jms.*;
import javax.naming.*;
import org.apache.qpid.jms.*;
class Block { public static void main(String[] args) throws Exception {\n${statements}\n} }`;

const PROGRAMS = {
  js: { file: "block.mjs", runner: "node" },
  ts: { file: "block.mts", runner: "node --import tsx" },
  python: { file: "block.py", runner: "python3" },
  java: { file: "Block.java", runner: `java ${QUICK_JVM.join(" ")}`, wrap: inJavaClass },
};

/** A broker starts sooner without the services that a page never reaches. */
const PORT_THAT_NEEDS = { stomp: "61613", web: "7675", portmapper: "7676", jms: "7676", imqcmd: "7676" };

export async function follow({ path, steps }: Page): Promise<void> {
  const plan = planOf(path);
  for (const tool of plan.tools ?? []) await ensureInstalled(tool);
  await using desk = new Desk();
  if (plan.broker !== false) {
    const unused = Object.entries(PORT_THAT_NEEDS).filter(([, port]) => !steps.some(({ text }) => text.includes(port)));
    await desk.type(`waybill start ${unused.map(([name]) => `--set services.${name}.enabled=false`).join(" ")}`);
    await addUser(desk.path("data"), "NAME", { password: PASSWORD });
  }
  await plan.prepare?.(desk);

  let from = 0;
  for (const step of steps) {
    const treatment = treatmentOf(step, plan);
    await entryFor(step, plan.before)?.(desk);
    if (step.beginsOutput) from = desk.terminal.screen.length;
    if (treatment === "saved") desk.write(entryFor(step, plan.saved)!, `${desk.adapted(step.text)}\n`);
    if (treatment !== "run") continue;
    await desk.type(step.language === "sh" ? step.text : commandToRun(step, desk), entryFor(step, plan.exitCodes));
    const printed = desk.terminal.screen.slice(from);
    expect(linesMissing(step.shown ?? "", printed, plan.varying), `After ${step.text}\n${printed}`).toEqual([]);
  }
  await plan.afterwards?.(desk);
}

function commandToRun({ language, text }: Step, desk: Desk): string {
  const { file, runner, wrap = String } = PROGRAMS[language];
  desk.write(file, wrap(desk.adapted(text)));
  return `${runner} ${file}`;
}
