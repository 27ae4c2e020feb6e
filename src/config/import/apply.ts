// Writes a plan into a data directory. What is there is replaced only on request, and then kept beside the new.

import { existsSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { WaybillError } from "../../base/errors.ts";
import { makeDirectory, writeFileAtomically } from "../../base/files.ts";
import { quote } from "../../base/text.ts";
import { withUsersLocked } from "../../security/user-edits.ts";
import { type Change, changesFor } from "./merge.ts";
import type { Plan } from "./plan.ts";
import { readSourceBytes } from "./source-file.ts";

const MOST_NAMED = 10;

export interface Target {
  readonly directory: string;
  /** The settings file, if it is not the directory's own. */
  readonly config?: string | undefined;
  readonly force?: boolean | undefined;
  readonly dryRun?: boolean | undefined;
}

export interface Written {
  readonly path: string;
  readonly replaces: readonly string[];
  /** Where the file is as it was. */
  readonly backup?: string;
}

export async function applyPlan(plan: Plan, { directory, config, force, dryRun }: Target): Promise<Written[]> {
  if (dryRun) return changesFor(plan, directory, config).map(({ path, replaces }) => ({ path, replaces }));
  return withUsersLocked(directory, async () => {
    const changes = changesFor(plan, directory, config);
    if (!force) refuseToReplace(changes);
    const written: Written[] = [];
    for (const { path, content, replaces } of changes) {
      const backup = replaces.length > 0 ? freeName(`${path}.before-import`) : undefined;
      if (backup) await writeFileAtomically(backup, readSourceBytes(path));
      await makeDirectory(dirname(path));
      await writeFileAtomically(existsSync(path) ? realpathSync(path) : path, content);
      written.push({ path, replaces, ...(backup && { backup }) });
    }
    return written;
  });
}

function refuseToReplace(changes: readonly Change[]): void {
  const all = changes.flatMap(({ path, replaces }) => replaces.map((what) => `${what} in ${quote(path)}`));
  if (all.length === 0) return;
  const more = all.length > MOST_NAMED ? ` and ${all.length - MOST_NAMED} more` : "";
  const problem = `Nothing was written, as the import would replace ${all.slice(0, MOST_NAMED).join(", ")}${more}.`;
  throw new WaybillError("IN_USE", `${problem} See it all with --dry-run, and go ahead with --force.`);
}

function freeName(wanted: string): string {
  let name = wanted;
  for (let number = 2; existsSync(name); number++) name = `${wanted}-${number}`;
  return name;
}
