// Applies a plan to a data directory, and reads that as a starting broker would.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { applyPlan } from "../../src/config/import/apply.ts";
import type { Heading } from "../../src/config/import/findings.ts";
import type { Plan } from "../../src/config/import/plan.ts";
import { loadSettings } from "../../src/config/load-settings.ts";
import { testDirectory } from "../support/test-directory.ts";

export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = testDirectory();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export async function imported(plan: Plan, directory = testDirectory()) {
  await applyPlan(plan, { directory });
  const said = (heading: Heading) =>
    plan.byHeading[heading].map(({ subject, text }) => `${subject}: ${text}`).join("\n");
  return { directory, settings: await loadSettings({ directory }), said };
}
