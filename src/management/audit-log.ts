// The record of every change that an operator has made: `audit.log` in the data directory, one JSON object to a line.
// The file is opened anew for each entry, so it may be rotated or shipped at any time.

import { open } from "node:fs/promises";
import { join } from "node:path";
import { KIB } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import { OWNER_ONLY_FILE, unlessMissing } from "../base/files.ts";
import { printable } from "../base/text.ts";
import { schemaOf } from "./table/check-input.ts";
import { type OperationName, type OutputOf, operations } from "./table/index.ts";

type Page = OutputOf<"audit.list">;
type Entry = Page["items"][number];

const LONGEST_FIELD = 2000;
const PAGE_BYTES = 256 * KIB;
const NEWLINE = 0x0a;

/** Bytes that are only ever added to. */
interface Medium {
  append(line: string): Promise<void>;
  /** Up to PAGE_BYTES before `end`, or before the end of all. */
  readBefore(end: number): Promise<{ readonly start: number; readonly bytes: Buffer }>;
}

export class AuditLog {
  readonly #medium: Medium;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(medium: Medium) {
    this.#medium = medium;
  }

  /** Resolves once it is on the disk. */
  append({ time, ...entry }: Omit<Entry, "node">): Promise<void> {
    const bounded = Object.entries(entry).map(([key, value]) => [key, value.slice(0, LONGEST_FIELD)]);
    const line = printable(JSON.stringify({ time: new Date(time), ...Object.fromEntries(bounded) }));
    const written = this.#writing.then(() => this.#medium.append(`${line}\n`));
    this.#writing = written.catch(() => {});
    return written;
  }

  /** What `after` takes for the entries that there are now. */
  async end(): Promise<string> {
    const { start, bytes } = await this.#medium.readBefore(Number.POSITIVE_INFINITY);
    return String(start + bytes.length);
  }

  async list({ limit, after, search = "" }: { limit: number; after?: string; search?: string }): Promise<Page> {
    if (after !== undefined && !/^\d+$/.test(after)) throw badCursor();
    const { start, bytes } = await this.#medium.readBefore(Number(after ?? Number.POSITIVE_INFINITY));
    const items: Entry[] = [];
    let end = bytes.length;
    while (end > 0 && items.length < limit) {
      const from = end < 2 ? 0 : bytes.lastIndexOf(NEWLINE, end - 2) + 1;
      // The first line may be only the end of one. The next page has all of it, unless it fills this one.
      if (from === 0 && start > 0 && end < bytes.length) break;
      const entry = parseEntry(bytes.toString("utf8", from, end));
      if (entry && Object.values(entry).join().toLowerCase().includes(search.toLowerCase())) items.push(entry);
      end = from;
    }
    return { items, next: start + end > 0 ? String(start + end) : undefined };
  }
}

export function badCursor(): WaybillError {
  return new WaybillError("USAGE", "`after` is not the `next` of a page of this list. Start again without it.");
}

export function openAuditLog(directory: string | undefined): AuditLog {
  return new AuditLog(directory === undefined ? inMemory() : inFile(join(directory, "audit.log")));
}

export function auditedInput(name: OperationName, { confirm, ...input }: Record<string, unknown>): string {
  const fields = schemaOf(name, "input").properties!;
  const hide = (value: unknown) => (value instanceof Object ? Object.keys(value) : "(hidden)");
  const shown = Object.entries(input).map(([key, value]) => [key, fields[key]?.writeOnly ? hide(value) : value]);
  return JSON.stringify(Object.fromEntries(shown));
}

/** Undefined for a line that a crash has torn. */
function parseEntry(line: string): Entry | undefined {
  try {
    const entry = JSON.parse(line);
    return operations["audit.list"].output.shape.items.element.parse({ ...entry, time: Date.parse(entry.time) });
  } catch {
    return undefined;
  }
}

function inFile(path: string): Medium {
  return {
    async append(line) {
      const file = await open(path, "a+", OWNER_ONLY_FILE);
      try {
        const { size } = await file.stat();
        const isTorn = size > 0 && (await file.read(Buffer.alloc(1), 0, 1, size - 1)).buffer[0] !== NEWLINE;
        await file.appendFile(isTorn ? `\n${line}` : line);
        await file.datasync();
      } finally {
        await file.close();
      }
    },
    async readBefore(before) {
      const file = await unlessMissing(open(path));
      if (file === undefined) return { start: 0, bytes: Buffer.alloc(0) };
      try {
        const end = Math.min(before, (await file.stat()).size);
        const start = Math.max(0, end - PAGE_BYTES);
        return { start, bytes: (await file.read(Buffer.alloc(end - start), 0, end - start, start)).buffer };
      } finally {
        await file.close();
      }
    },
  };
}

/** Keeps only the latest entries. */
function inMemory(): Medium {
  let kept = Buffer.alloc(0);
  return {
    async append(line) {
      kept = Buffer.concat([kept, Buffer.from(line)]).subarray(-PAGE_BYTES);
    },
    readBefore: async (end) => ({ start: 0, bytes: kept.subarray(0, Math.min(end, kept.length)) }),
  };
}
