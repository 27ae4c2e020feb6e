// Runs each test in proton/test_behaviour.py against a Waybill process.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Child } from "../support/tools/child.ts";
import { SYSTEM_PYTHON } from "../support/tools/system-packages.ts";
import { loginEnvironment, PROTON_DIRECTORY, protonPython } from "./clients/programs.ts";
import { sharedBroker } from "./shared-broker.ts";

const broker = sharedBroker();
const names = readFileSync(join(PROTON_DIRECTORY, "test_behaviour.py"), "utf8").match(/(?<=def )test_\w+/g) ?? [];

beforeAll(protonPython.install);

test.each(names)("%s", async (name) => {
  const python = new Child(SYSTEM_PYTHON, ["-m", "unittest", `test_behaviour.Behaviour.${name}`], {
    cwd: PROTON_DIRECTORY,
    env: loginEnvironment(broker),
  });
  await python.finish(120_000);
  expect(python.output).toMatch(/^Ran 1 test .*\n\nOK$/m);
});
