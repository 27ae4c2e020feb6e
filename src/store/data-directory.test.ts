import { mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { testDirectory } from "../../test/support/test-directory.ts";
import { isDataDirectoryInUse, openDataDirectory } from "./data-directory.ts";

const modeOf = (...path: string[]) => statSync(join(...path)).mode & 0o777;

test("a new directory, its new parents and its files are owner-only", async () => {
  const path = join(testDirectory(), "a", "b");
  const directory = await openDataDirectory(relative(".", path));
  expect(directory.path).toBe(path);
  expect([modeOf(path, ".."), modeOf(path)]).toEqual([0o700, 0o700]);
  expect(readdirSync(path).map((name) => modeOf(path, name))).toEqual([0o600]);
  await directory.close();
});

test("a second owner is refused with the first one's process id, until the first lets go", async () => {
  const path = testDirectory();
  expect(await isDataDirectoryInUse(path)).toBe(false);
  const first = await openDataDirectory(path);
  await expect(openDataDirectory(path)).rejects.toMatchObject({
    code: "DATA_DIRECTORY_LOCKED",
    message: expect.stringContaining(`process ${process.pid}`),
  });
  // Neither the refusal nor the question, which both open and close the lock file, may release the lock.
  expect([await isDataDirectoryInUse(path), await isDataDirectoryInUse(path)]).toEqual([true, true]);
  await first.close();
  expect(await isDataDirectoryInUse(path)).toBe(false);
  await (await openDataDirectory(path)).close();
});

test("a lock file that nobody holds does not block, even when a live process has its id", async () => {
  const path = testDirectory();
  writeFileSync(join(path, "broker.lock"), `${process.ppid}\n`);
  const directory = await openDataDirectory(path);
  expect(await isDataDirectoryInUse(path)).toBe(true);
  await directory.close();
});

test.each(["file", "file/below"])("a file in the way of %s is named as the cause", async (name) => {
  const parent = testDirectory();
  writeFileSync(join(parent, "file"), "");
  await expect(openDataDirectory(join(parent, name))).rejects.toThrow(/not a directory. Move the file/);
});

test("any other failure is given in the system's words", async () => {
  const path = testDirectory();
  mkdirSync(join(path, "broker.lock"));
  await expect(openDataDirectory(path)).rejects.toMatchObject({
    code: "DATA_DIRECTORY_UNUSABLE",
    message: expect.stringContaining("illegal operation on a directory"),
  });
});
