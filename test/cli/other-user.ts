// Lets a test run the command under real file permissions, which root would ignore.

import { chmodSync, cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { testDirectory } from "../support/test-directory.ts";
import { projectRoot } from "../support/tools/paths.ts";
import type { CommandOptions } from "./waybill-command.ts";

const NOBODY = 65534;

/** Under root the command runs as `nobody`, from a copy of the package, since the checkout may be closed to it. */
export function asOrdinaryUser(): CommandOptions {
  if (process.geteuid?.() !== 0) return {};
  const copy = testDirectory();
  chmodSync(copy, 0o755);
  const lock = JSON.parse(readFileSync(join(projectRoot, "package-lock.json"), "utf8"));
  const dependencies = Object.keys(lock.packages).filter(
    (path) => path !== "" && !lock.packages[path].dev && existsSync(join(projectRoot, path)),
  );
  for (const path of ["package.json", "bin", "dist", ...dependencies]) {
    cpSync(join(projectRoot, path), join(copy, path), { recursive: true });
  }
  const becomeNobody = `data:text/javascript,process.setgid(${NOBODY});process.setuid(${NOBODY})`;
  return { cwd: copy, launch: ["--import", becomeNobody, join(copy, "bin", "waybill.js")] };
}
