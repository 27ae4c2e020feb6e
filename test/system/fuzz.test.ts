import { expect, test } from "vitest";
import { run } from "../support/tools/child.ts";
import { projectRoot } from "../support/tools/paths.ts";

test("the guided fuzzer finds a bug that is planted in a parser", async () => {
  const options = ["header-chain", "--planted", "--seed", "1", "--inputs", "20000"];
  const said = await run(process.execPath, ["--import", "tsx", "test/fuzz/main.ts", ...options], { cwd: projectRoot });
  expect(said).toContain("caught");
});
