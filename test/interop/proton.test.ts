// Runs each test in proton/test_*.py against a Waybill process.

import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Child } from "../support/tools/child.ts";
import { SYSTEM_PYTHON } from "../support/tools/system-packages.ts";
import { loginEnvironment, PROTON_DIRECTORY, protonPython } from "./clients/programs.ts";
import { sharedBroker } from "./shared-broker.ts";

const broker = sharedBroker();
const names = readdirSync(PROTON_DIRECTORY)
  .filter((file) => /^test_\w+\.py$/.test(file))
  .flatMap(testsIn);

beforeAll(protonPython.install);

/** Their names as unittest takes them. A file has one class. */
function testsIn(file: string): string[] {
  const source = readFileSync(join(PROTON_DIRECTORY, file), "utf8");
  const prefix = `${basename(file, ".py")}.${/^class (\w+)\(BrokerCase\)/m.exec(source)![1]}`;
  return source.match(/(?<=def )test_\w+/g)!.map((name) => `${prefix}.${name}`);
}

test.each(names)("%s", async (name) => {
  const python = new Child(SYSTEM_PYTHON, ["-m", "unittest", name], {
    cwd: PROTON_DIRECTORY,
    env: loginEnvironment(broker),
  });
  await python.finish(120_000);
  expect(python.output).toMatch(/^Ran 1 test .*\n\nOK$/m);
});
