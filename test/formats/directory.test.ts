// The committed data directory and backup of format 1. test/system/formats has the same for PostgreSQL.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { BlockKind, decodeArchive, encodeArchive } from "../../src/backup/archive.ts";
import { backUpAtRest, check, reset, restore, salvage } from "../../src/backup/at-rest.ts";
import { SIGNATURE } from "../../src/backup/data-files.ts";
import { copyVerified } from "../../src/backup/verify.ts";
import { startBroker } from "../../src/broker.ts";
import { FORMAT_VERSION } from "../../src/store/checkpoint.ts";
import { systemDisk } from "../../src/store/disk.ts";
import { FileLog } from "../../src/store/file-log.ts";
import { Row, RowFlag, UNSTORED_FLAGS } from "../../src/store/row.ts";
import { readAtRest } from "../../src/store/salvage/inspect.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectContents, open } from "./1/contents.ts";
import { pathOf, readFixture } from "./1/fixture.ts";
import { noteFields, recordTypes, tableTypes } from "./kinds.ts";
import { type Files, readFiles, unpack, writeFiles } from "./pack.ts";

const REMEDY = "Store one in test/formats/1/make.ts, check it in contents.ts, and run `npm run formats`";
const TOO_NEW = /has format version 2, and this Waybill reads up to 1\. Nothing was changed\. Use the newer Waybill/;
const files = unpack(readFileSync(pathOf("directory")));
const blocksOf = (backup: Buffer) => decodeArchive(Readable.from([backup]), "The backup");
const sorted = (items: Iterable<unknown>) => [...new Set(items)].map(String).sort();

function unpacked(): string {
  const directory = testDirectory();
  writeFiles(directory, files);
  return directory;
}

/** By the layout that src/store/records.ts describes, with none of the broker's code. */
function* recordTypesIn(segment: Buffer): Generator<number> {
  const FIXED_BYTES = { 1: 0, 2: 0, 3: 28, 4: 6, 5: 6, 6: 34, 7: 34 };
  const TEXTS = { 1: 1, 6: 1, 7: 2 };
  for (let batch = 0; segment.toString("latin1", batch, batch + 4) === "WBBT"; ) {
    let at = batch + 32 + segment.readUInt32BE(batch + 16);
    for (const end = at + segment.readUInt32BE(batch + 20); at < end; ) {
      const type = segment[at];
      yield type;
      at += 5 + FIXED_BYTES[type];
      for (let text = 0; text < (TEXTS[type] ?? 0); text++) at += 4 + segment.readUInt32BE(at);
    }
    batch = Math.ceil(at / 4096) * 4096;
  }
}

test("the fixture is of the format that is written today", () => {
  expect(files.get("journal/checkpoint")!.readUInt32BE(8), "Make a folder for the new format").toBe(FORMAT_VERSION);
});

test("the fixture has every kind of record, table, flag, note and block that the code has", async () => {
  const segments = [...files].filter(([name]) => name.endsWith(".log"));
  expect(sorted(segments.flatMap(([, bytes]) => [...recordTypesIn(bytes)])), REMEDY).toEqual(recordTypes());

  const log = new FileLog({ disk: systemDisk, directory: join(unpacked(), "journal"), durable: false });
  const { tables } = await readAtRest(log, await log.open()).finally(() => log.close());
  const [types, fields, row] = [[], [], new Row()];
  let flags = 0;
  for (const table of tables.values()) {
    const { type } = JSON.parse(table.definition || "{}");
    if (type === "prepared" || (type !== undefined && table.count > 0)) types.push(type);
    for (let next = 0; table.seek(next, row); next = row.sequence + 1) {
      flags |= row.flags;
      if (type === "queue" && row.note) fields.push(...Object.keys(JSON.parse(row.note.text)));
    }
  }
  expect(sorted(types), REMEDY).toEqual(tableTypes());
  expect(sorted(fields), REMEDY).toEqual(noteFields());
  expect(
    Object.keys(RowFlag).filter((name) => !(RowFlag[name] & (flags | UNSTORED_FLAGS))),
    REMEDY,
  ).toEqual([]);

  const kinds = [BlockKind.end];
  for (const name of ["backup", "cluster-backup"] as const)
    for await (const { kind } of blocksOf(readFixture(name))) kinds.push(kind);
  expect(sorted(kinds), REMEDY).toEqual(sorted(Object.values(BlockKind)));
});

test("a data directory of format 1 opens with all that it held", async () => {
  await expectContents(await open(unpacked()));
});

test("a backup of format 1 restores with all that it held", async () => {
  const directory = testDirectory();
  await restore({ directory }, blocksOf(readFixture("backup")));
  await expectContents(await open(directory));
});

/** The lock file says who has looked at the directory last. */
function storedIn(directory: string): Files {
  return new Map([...readFiles(directory)].filter(([name]) => name !== "broker.lock"));
}

test("a data directory of a newer format is refused untouched, by a start and by each command", async () => {
  const directory = unpacked();
  const checkpoint = Buffer.from(files.get("journal/checkpoint")!);
  checkpoint.writeUInt32BE(2, 8);
  writeFileSync(join(directory, "journal/checkpoint"), checkpoint);
  const before = storedIn(directory);
  const agree = async () => {};
  for (const attempt of [
    () => startBroker({ data: directory }),
    () => check({ directory }),
    () => salvage({ directory }, agree),
    () => reset({ directory }, "messages", agree),
    () => backUpAtRest({ directory }, (archive) => copyVerified(archive, "The backup", agree)),
  ]) {
    await expect(attempt()).rejects.toThrow(TOO_NEW);
  }
  const after = storedIn(directory);
  expect([...after].filter(([name, bytes]) => !before.get(name)?.equals(bytes))).toEqual([]);
  expect(after.size).toBe(before.size);
});

test("a backup of a newer format, or of a cluster that has one, is refused and leaves nothing", async () => {
  const newer = readFixture("backup");
  newer[SIGNATURE.length] = 2;
  async function* upgraded() {
    for await (const { kind, content } of blocksOf(readFixture("cluster-backup"))) {
      const isManifest = kind === BlockKind.manifest;
      yield { kind, content: isManifest ? Buffer.from(`${content}`.replace('"format":1', '"format":2')) : content };
    }
  }
  for (const backup of [newer, Buffer.concat(await Readable.from(encodeArchive(upgraded())).toArray())]) {
    const directory = testDirectory();
    await expect(restore({ directory }, blocksOf(backup))).rejects.toThrow(TOO_NEW);
    expect(storedIn(directory).size).toBe(0);
  }
});
