// Installs a program from conda-forge into .cache/, for those that Debian has only in an old version.

import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "./child.ts";
import { cachePath } from "./paths.ts";
import { succeeds } from "./system-packages.ts";
import { inTurn } from "./turns.ts";

/** Gives the prefix of an environment that holds the package. */
export function condaPackage(name: string, version: string): Promise<string> {
  return inTurn("conda", () => installIfMissing(name, version));
}

async function installIfMissing(name: string, version: string): Promise<string> {
  const prefix = cachePath(`${name}-${version}`);
  // An environment cannot be renamed into place, so a marker tells a whole one from an interrupted one.
  const marker = join(prefix, ".installed");
  if (existsSync(marker)) return prefix;
  if (!succeeds("micromamba", "--version")) {
    throw new Error(
      `${name} ${version} comes from conda-forge, and micromamba is not on PATH. Install it as ` +
        "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html describes, then run this again.",
    );
  }
  console.error(`Installing ${name} ${version} from conda-forge`);
  rmSync(prefix, { recursive: true, force: true });
  const onlyCondaForge = ["--override-channels", "--channel", "conda-forge"];
  await run("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, ...onlyCondaForge, `${name}=${version}`]);
  writeFileSync(marker, "");
  return prefix;
}
