// Runs the JUnit suite in jms/ against a Waybill process.

import { beforeAll, expect, test } from "vitest";
import { run } from "../support/tools/child.ts";
import { ensureInstalled, JDK, MAVEN } from "../support/tools/system-packages.ts";
import { JMS_PROJECT, loginEnvironment } from "./clients/programs.ts";
import { sharedBroker } from "./shared-broker.ts";

const broker = sharedBroker();

beforeAll(() => Promise.all([ensureInstalled(JDK), ensureInstalled(MAVEN)]));

test("Qpid JMS passes its whole suite", async () => {
  const env = { ...loginEnvironment(broker), MAVEN_OPTS: `${process.env.MAVEN_OPTS ?? ""} -XX:TieredStopAtLevel=1` };
  const output = await run("mvn", ["--batch-mode", "--no-transfer-progress", "test"], { cwd: JMS_PROJECT, env });
  expect(output).toMatch(/Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0$/m);
});
