import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testDirectory } from "../../../test/support/test-directory.ts";
import { openFileSite } from "./file-site.ts";

const shardAt = (epoch: number) => ({
  name: "s",
  epoch,
  version: 1,
  placement: {
    preferred: "a",
    log: "shared",
    failedOn: [],
    served: epoch > 1 ? { node: "a", epoch: epoch - 1 } : undefined,
  },
});

function script(directory: string, name: string, exitCode = 0): string {
  const path = join(directory, name);
  const note = `require("fs").appendFileSync(__dirname + "/calls", ["${name}", ...process.argv.slice(2)] + "\\n")`;
  writeFileSync(path, `#!${process.execPath}\n${note}; console.error("no disk"); process.exit(${exitCode})`, {
    mode: 0o700,
  });
  return path;
}

test("D83: one node at a time has the files, between its two scripts", async () => {
  const directory = testDirectory();
  const parent = join(directory, "a $name; 'here'");
  const options = { parent, beforeOpen: script(directory, "before"), afterClose: script(directory, "after") };
  const first = await openFileSite(shardAt(1), options);
  await expect(openFileSite(shardAt(2), { parent })).rejects.toMatchObject({ code: "DATA_DIRECTORY_LOCKED" });
  await first.leave();
  await (await openFileSite(shardAt(2), options)).leave();
  const calls = ["before,s,$,", "after,s,$,", "before,s,$,a", "after,s,$,a"];
  expect(readFileSync(join(directory, "calls"), "utf8").replaceAll(join(parent, "s"), "$$").split("\n", 4)).toEqual(
    calls,
  );
});

test("D84: a script that fails is named, with what it said", async () => {
  const parent = testDirectory();
  const failing = script(parent, "failing", 1);
  await expect(openFileSite(shardAt(1), { parent, beforeOpen: failing })).rejects.toThrow(
    /beforeOpen failed.*no disk/s,
  );
  const site = await openFileSite(shardAt(1), { parent, afterClose: failing });
  await expect(site.leave()).rejects.toThrow(/afterClose failed.*cluster migrate s NODE/s);
});

test("files that are missing or out of date are refused untouched, unless the operator accepts them", async () => {
  const [parent, copy] = [testDirectory(), testDirectory()];
  await (await openFileSite(shardAt(1), { parent })).leave();
  cpSync(parent, copy, { recursive: true });
  await (await openFileSite(shardAt(2), { parent })).leave();
  await expect(openFileSite(shardAt(3), { parent: copy })).rejects.toThrow("as node a left it");
  rmSync(join(parent, "s"), { recursive: true });
  await expect(openFileSite(shardAt(3), { parent })).rejects.toThrow("acceptOlderJournal");
  expect(existsSync(join(parent, "s"))).toBe(false);
  await (await openFileSite(shardAt(3), { parent, acceptOlderJournal: true })).leave();
});
