import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testDirectory } from "../../test/support/test-directory.ts";
import { readConnectionFile, removeConnectionFile, writeConnectionFile } from "./connection-file.ts";

test("the file is owner-only even where an open one stood, reads back, and leaves nothing behind", async () => {
  const directory = testDirectory();
  const path = join(directory, "connection.json");
  const details = { pid: 7, user: "someone", password: "secret", ports: { amqp: 5672 } };
  writeFileSync(path, "old", { mode: 0o666 });
  await writeConnectionFile(directory, details);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(await readConnectionFile(directory)).toEqual(details);
  await removeConnectionFile(directory);
  expect(await readConnectionFile(directory)).toBeUndefined();
  expect(readdirSync(directory)).toEqual([]);
});

test.each(["", "null", '{"password": secret}', '{"pid": 7}'])("the damaged file %j is reported", async (text) => {
  const directory = testDirectory();
  writeFileSync(join(directory, "connection.json"), text);
  await expect(readConnectionFile(directory)).rejects.toThrow(/connection.json" is damaged. Restart the broker/);
});
