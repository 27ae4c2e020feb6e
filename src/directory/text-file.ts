// Reads the file that a place keeps its objects in, and parses it again only when it has changed.

import { readFile, stat } from "node:fs/promises";
import { WaybillError } from "../base/errors.ts";
import { describeFileFailure, unlessMissing } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { invalidObject } from "./place.ts";

const LARGEST_FILE_MIB = 4;
const MOST_REMEMBERED = 8;

/** Undefined if there is no such file. */
export async function readText(path: string): Promise<string | undefined> {
  const found = await unlessMissing(stat(path));
  if (!found) return undefined;
  if (!found.isFile() || found.size > LARGEST_FILE_MIB * 2 ** 20) {
    const problem = found.isFile() ? `is over ${LARGEST_FILE_MIB} MiB` : "is no ordinary file";
    throw invalidObject(quote(path), `this ${problem}. Check that it is the file of objects.`);
  }
  const text = new TextDecoder().decode(await readFile(path));
  if (/[\0\ufffd]/.test(text)) throw invalidObject(quote(path), "this is not UTF-8 text. Save the file as UTF-8.");
  return text;
}

/** A broker reads for each of its clients, and parsing a large file each time would hold up its deliveries. */
export function rememberingReader<Parsed>(parse: (text: string, path: string) => Promise<Parsed>) {
  const remembered = new Map<string, { text: string; parsed: Promise<Parsed> }>();
  return (path: string): Promise<Parsed | undefined> =>
    usingFile(path, "read", async () => {
      const text = await readText(path);
      if (text === undefined) return undefined;
      if (remembered.get(path)?.text !== text) {
        if (remembered.size === MOST_REMEMBERED) remembered.delete(remembered.keys().next().value!);
        remembered.set(path, { text, parsed: parse(text, path) });
      }
      return remembered.get(path)!.parsed;
    });
}

export async function usingFile<Result>(path: string, verb: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (cause) {
    if (cause instanceof WaybillError) throw cause;
    const message = `Cannot ${verb} ${quote(path)}: ${describeFileFailure(cause)}. Check its path and permissions.`;
    throw new WaybillError("DIRECTORY_UNAVAILABLE", message, { cause });
  }
}
