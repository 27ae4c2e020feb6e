// Runs the tests in stomp/, which use stomp.py, against a Waybill process.

import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Child } from "../support/tools/child.ts";
import { ensureInstalled, STOMP_PYTHON, SYSTEM_PYTHON } from "../support/tools/system-packages.ts";
import { loginEnvironment } from "./clients/programs.ts";
import { sharedBroker } from "./shared-broker.ts";

const broker = sharedBroker();

beforeAll(() => ensureInstalled(STOMP_PYTHON));

test.each(["Stomp10", "Stomp11", "Stomp12"])("stomp.py passes %s", async (name) => {
  const python = new Child(SYSTEM_PYTHON, ["-B", "-m", "unittest", `test_stomp.${name}`], {
    cwd: join(import.meta.dirname, "stomp"),
    env: { ...loginEnvironment(broker), STOMP_PORT: String(broker.ports.stomp) },
  });
  await python.finish(240_000);
  expect(python.output).toMatch(/^Ran [1-9]\d* tests .*\n\nOK$/m);
});
