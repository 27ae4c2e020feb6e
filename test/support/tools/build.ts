// Builds the C and Java programs that tests use into .cache/, again only when their sources change.

import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { run } from "./child.ts";
import { runMaven } from "./java.ts";
import { cachePath } from "./paths.ts";
import { ensureInstalled, JDK, PROTON_C } from "./system-packages.ts";
import { inTurn } from "./turns.ts";

/** Compiles one C file against Qpid Proton, and gives the program's path. */
export async function buildProtonProgram(source: string): Promise<string> {
  const name = basename(source, ".c");
  await ensureInstalled(PROTON_C);
  const built = await cachedBuild(name, [source], (directory) =>
    run("cc", ["-O2", "-o", join(directory, name), source, "-lqpid-proton"]),
  );
  return join(built, name);
}

/** Builds a Maven project whose `compile` phase copies its dependencies to target/lib, and gives its class path. */
export async function buildMavenProject(project: string): Promise<string> {
  await ensureInstalled(JDK);
  const sources = readdirSync(join(project, "src", "main"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  const built = await cachedBuild(basename(project), [join(project, "pom.xml"), ...sources.sort()], (copy) => {
    for (const name of ["pom.xml", "src/main"]) cpSync(join(project, name), join(copy, name), { recursive: true });
    return runMaven(["compile"], copy);
  });
  return [join(built, "target", "classes"), join(built, "target", "lib", "*")].join(delimiter);
}

// The result appears by a rename, so a build that is interrupted is never half there.
export async function cachedBuild(name: string, sources: string[], build: (into: string) => Promise<unknown>) {
  const hash = createHash("sha256");
  for (const source of sources) hash.update(basename(source)).update(readFileSync(source));
  const built = cachePath("built", `${name}-${hash.digest("hex").slice(0, 12)}`);
  await inTurn(`build-${name}`, async () => {
    if (existsSync(built)) return;
    mkdirSync(cachePath("built"), { recursive: true });
    const unfinished = mkdtempSync(`${built}.unfinished-`);
    try {
      await build(unfinished);
      renameSync(unfinished, built);
    } finally {
      rmSync(unfinished, { recursive: true, force: true });
    }
  });
  return built;
}
