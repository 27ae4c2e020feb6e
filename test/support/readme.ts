// Runs the commands in an example's README as they are written, in a copy, and looks for the output that it promises.

import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { expect } from "vitest";
import { startBrokerProcess } from "./broker-process.ts";
import { testDirectory } from "./test-directory.ts";
import { run } from "./tools/child.ts";
import { projectRoot } from "./tools/paths.ts";
import { SYSTEM_PYTHON } from "./tools/system-packages.ts";

const STOP_JOBS_ON_EXIT = "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT";

export async function follow(readme: string, heading: string, variables: NodeJS.ProcessEnv = {}): Promise<void> {
  const text = readFileSync(join(projectRoot, readme), "utf8").split(`# ${heading}\n`)[1];
  const block = (language: string) => new RegExp(`\`\`\`${language}\n(.+?)\n\`\`\``, "s").exec(text)![1];
  const cwd = testDirectory();
  const filter = (path: string) => !["target", ".venv", "node_modules"].includes(basename(path));
  cpSync(join(projectRoot, "examples"), join(cwd, "examples"), { recursive: true, filter });
  for (const name of ["bin", "dist", "node_modules", "package.json"])
    symlinkSync(join(projectRoot, name), join(cwd, name));

  await using broker = await startBrokerProcess({ dataDir: join(cwd, "data") });
  const env = {
    ...variables,
    AMQP_PORT: String(broker.ports.amqp),
    WAYBILL_OVERRIDE_URL: `amqp://127.0.0.1:${broker.ports.amqp}`,
    PATH: [dirname(process.execPath), dirname(SYSTEM_PYTHON), process.env.PATH].join(delimiter),
    LC_ALL: "C.UTF-8",
    // Halves the time that pip takes to compile Proton.
    CFLAGS: "-O0 -g0",
  };
  const script = `${STOP_JOBS_ON_EXIT}\n${block("sh")}`;
  const output = await run("bash", ["-ec", script], { cwd, env, timeoutMs: 280_000 });
  expect(output.split("\n")).toEqual(expect.arrayContaining(block("text").split("\n")));
}

export async function typeCheck(example: string): Promise<void> {
  const strict = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target esnext --types node";
  await run(join(projectRoot, "node_modules", ".bin", "tsc"), [...strict.split(" "), example], { cwd: projectRoot });
}
