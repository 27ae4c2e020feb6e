// Runs the JUnit suite in jms/ once against a Waybill process, and reports each of its classes as a test.

import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join, sep } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Child } from "../support/tools/child.ts";
import { QUICK_MAVEN } from "../support/tools/java.ts";
import { ensureInstalled, JDK, MAVEN } from "../support/tools/system-packages.ts";
import { JMS_PROJECT } from "./clients/programs.ts";
import { type RestartableBroker, startRestartableBroker } from "./restartable-broker.ts";

const REPORTS = join(JMS_PROJECT, "target", "surefire-reports");
const classNames = readdirSync(join(JMS_PROJECT, "src", "test", "java"), { recursive: true, encoding: "utf8" })
  .filter((path) => path.endsWith("Test.java"))
  .map((path) => path.slice(0, -".java".length).replaceAll(sep, "."))
  .sort();

let broker: RestartableBroker | undefined;
let maven: Child;

beforeAll(async () => {
  await Promise.all([ensureInstalled(JDK), ensureInstalled(MAVEN)]);
  broker = await startRestartableBroker(join(JMS_PROJECT, "waybill.yaml"), { services: ["admin"] });
  rmSync(REPORTS, { recursive: true, force: true });
  const env = { ...broker.environment, ...QUICK_MAVEN };
  maven = new Child("mvn", ["--batch-mode", "--no-transfer-progress", "test"], { cwd: JMS_PROJECT, env });
  await maven.finish(540_000);
});

afterAll(async () => {
  await using stopping = broker;
  await stopping?.stop();
});

test.each(classNames)("%s", (name) => {
  const file = join(REPORTS, `${name}.txt`);
  if (!existsSync(file)) throw maven.failure(`did not run ${name}`);
  const report = readFileSync(file, "utf8");
  expect(/^Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0,/m.test(report), report).toBe(true);
});
