import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testDirectory } from "../../test/support/test-directory.ts";
import { silentLogger } from "../base/logger.ts";
import { readAccessFile } from "./access-file.ts";
import { LiveAccess } from "./live-access.ts";

const VERSION = "version=JMQFileAccessControlModel/100";
const CLEAN = `${VERSION}\n# Who may do what\nconnection.NORMAL.allow.user=*\nqueue.größe.produce.deny.group=dev,\\\n  night shift\n`;

function read(content: string | Buffer) {
  const path = join(testDirectory(), "rules");
  writeFileSync(path, content);
  return readAccessFile(path);
}

function meaningOf(content: string | Buffer) {
  return [...read(content).tables].flatMap(([heading, { byResource }]) =>
    [...byResource].flatMap(([resource, rules]) =>
      rules.map(({ line, allows, about, names }) => [line, heading, resource, allows, about, ...names]),
    ),
  );
}

test.each<[string, string | Buffer]>([
  ["as it should be", CLEAN],
  ["with a byte-order mark and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
  ["with CR alone", CLEAN.replaceAll("\n", "\r")],
  ["with no last line break", CLEAN.trim()],
  ["with stray spaces and tabs", CLEAN.replaceAll("\n", " \t\n  ").replaceAll("=", " =\t").replace(",", " , ")],
  ["with no-break spaces", CLEAN.replaceAll("=", "\u00a0=\u00a0")],
  ["in other letter case", CLEAN.replace("NORMAL", "normal").replace("deny.group=dev", "Deny.GROUP=Dev")],
  ["with Java's escapes", CLEAN.replace("öß", "\\u00f6\\u00df").replace("user=", "user: ")],
])("a file saved %s reads the same", (_, content) => {
  expect(meaningOf(content)).toEqual([
    [3, "connection.", "NORMAL", true, "user", "*"],
    [4, "queue.produce", "größe", false, "group", "dev", "night shift"],
  ]);
});

test.each([
  ["queue.jobs.prodcue.deny.user=bo", "is not a rule"],
  ["queue.produce.deny.user=bo", "is not a rule"],
  ["queue.jobs*.produce.deny.user=bo", "a whole dot-separated level"],
  ["topic.news.browse.deny.user=bo", "only a queue"],
  ["queue.mq.>.consume.allow.user=bo", "name one in full"],
  ["queue.jobs.produce.deny.user=bo # for now", "a comment cannot follow"],
  ["queue.jobs.produce.deny.user=ana bo", "Separate names with commas"],
  ["queue.jobs.produce.deny.user=ana;bo", "Separate names with commas"],
  ['queue.jobs.produce.deny.user="bo"', "use no quotes"],
  ["queue.jobs.produce.deny.user=b*", "let * stand alone"],
  ["version=2", "the version must be"],
])("%s is refused by its line, since it would deny nobody", (line, problem) => {
  const reading = () => read(`${VERSION}\r\n\r\n${line}\r\n`);
  expect(reading).toThrow("line 3: ");
  expect(reading).toThrow(problem);
});

test("B86: a file needs its version, and must be UTF-8", () => {
  expect(() => read("")).toThrow(`${VERSION} is missing`);
  expect(() => read(Buffer.from(CLEAN, "latin1"))).toThrow("line 4: this is not UTF-8");
  expect(() => read(Buffer.from(CLEAN, "utf16le"))).toThrow("not UTF-8");
});

test("only a file that is really absent means that there are no rules", () => {
  const path = join(testDirectory(), "rules");
  expect(new LiveAccess(path, false, silentLogger).rules).toBeUndefined();
  expect(() => new LiveAccess(path, true, silentLogger)).toThrow("Cannot read the access file");
  symlinkSync(`${path}-elsewhere`, path);
  expect(() => new LiveAccess(path, false, silentLogger)).toThrow("Cannot read the access file");
});
