// What `rolldown -c` does, warnings included, without a line for each of several hundred files.

import { existsSync } from "node:fs";

// npm leaves them out under `--omit=dev`, and when it installs a git URL with `--global`.
if (!existsSync("node_modules/rolldown")) {
  console.error(`Waybill cannot be built, since npm has not installed its development packages.
In a checkout, run: npm ci --include=dev
To install from git with --global, first make a tarball: npm install --global "$(npm pack --silent GIT-URL)"`);
  process.exit(1);
}

const { build } = await import("rolldown");
const { default: bundles } = await import("../rolldown.config.js");
// In turn, since the first empties the folder that holds the others.
for (const bundle of bundles) await build(bundle);
