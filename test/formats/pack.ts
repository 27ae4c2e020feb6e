// Files as one compressed file. The zeros that are written ahead in a segment shrink to nothing.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";

/** By path within a directory. */
export type Files = Map<string, Buffer>;

export function readFiles(directory: string): Files {
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map((entry) => join(entry.parentPath, entry.name)).sort();
  return new Map(paths.map((path) => [relative(directory, path), readFileSync(path)]));
}

export function writeFiles(directory: string, files: Files): void {
  for (const [name, bytes] of files) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), bytes, { mode: 0o600 });
  }
}

/** A line of JSON with the names and sizes, and then the contents. */
export function pack(files: Files): Buffer {
  const list = JSON.stringify([...files].map(([name, bytes]) => [name, bytes.length]));
  return gzipSync(Buffer.concat([Buffer.from(`${list}\n`), ...files.values()]), { level: 9 });
}

export function unpack(packed: Buffer): Files {
  const bytes = gunzipSync(packed);
  let at = bytes.indexOf("\n") + 1;
  const list: [string, number][] = JSON.parse(bytes.toString("utf8", 0, at));
  const files: Files = new Map();
  for (const [name, size] of list) {
    files.set(name, bytes.subarray(at, at + size));
    at += size;
  }
  return files;
}
