// The examples work as their READMEs say.

import { test } from "vitest";
import { follow, typeCheck } from "../support/readme.ts";
import { ensureInstalled, JDK, MAVEN, PYTHON_BUILD } from "../support/tools/system-packages.ts";

test("the ten-minute path has Python and Spring Boot exchange JSON both ways", async () => {
  for (const tool of [JDK, MAVEN, PYTHON_BUILD]) await ensureInstalled(tool);
  await follow("README.md", "The ten-minute path");
});

test("the TypeScript example has strict types, and runs with the objects that it looks up", async () => {
  await Promise.all([
    typeCheck("examples/typescript/billing.ts"),
    follow("examples/typescript/README.md", "TypeScript"),
  ]);
});

test("the outbox example takes sales while offline, and later delivers each once and in order", async () => {
  await Promise.all([typeCheck("examples/outbox/till.ts"), follow("examples/outbox/README.md", "An outbox")]);
});
