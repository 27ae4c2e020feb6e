// How tests run Java and Maven.

import { run } from "./child.ts";
import { ensureInstalled, MAVEN } from "./system-packages.ts";
import { inTurn } from "./turns.ts";

/** For programs that live for seconds, which the optimising compiler and a concurrent collector only lengthen. */
export const QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

export const QUICK_MAVEN = { MAVEN_OPTS: [process.env.MAVEN_OPTS ?? "", ...QUICK_JVM].join(" ") };

/** One at a time, since two that fetch the same file can spoil it. */
export async function runMaven(args: readonly string[], cwd: string): Promise<void> {
  await ensureInstalled(MAVEN);
  await inTurn("maven", () => run("mvn", ["--batch-mode", "--quiet", ...args], { cwd, env: QUICK_MAVEN }));
}
