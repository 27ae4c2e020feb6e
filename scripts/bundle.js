// What `rolldown -c` does, warnings included, without a line for each of several hundred files.

import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

// npm leaves the build's tools out under `--omit=dev`, and when it installs a git URL with `--global`.
if (!existsSync("node_modules/rolldown")) {
  execSync("npm ci --global=false --include=dev --ignore-scripts --no-audit --no-fund", { stdio: "inherit" });
}

const { build } = await import("rolldown");
const { default: bundles } = await import("../rolldown.config.js");
// In turn, since the first empties the folder that holds the others.
for (const bundle of bundles) await build(bundle);
