// A log file that is renamed when it is large or old: `waybill.log` becomes `waybill.1.log`, and so on up to 9.
// Each line is written at once, so that the last words before a crash are not lost.

import {
  appendFileSync,
  closeSync,
  existsSync,
  fstatSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  statSync,
} from "node:fs";
import { dirname, join, parse } from "node:path";
import { OWNER_ONLY_DIRECTORY, OWNER_ONLY_FILE } from "../../base/files.ts";

const OLD_FILES_KEPT = 9;
const FIRST_TIME = /\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)/;

export interface RollingFileOptions {
  readonly path: string;
  /** 0 is never, for both. */
  readonly rollOverSize: number;
  readonly rollOverAge: number;
}

export class RollingFile {
  readonly #options: RollingFileOptions;
  #file: { readonly fd: number; readonly inode: number; readonly begunAt: number } | undefined;

  constructor(options: RollingFileOptions) {
    this.#options = options;
  }

  /** Throws if the file cannot be written, and tries afresh with the next line. */
  write(line: string, now: number): void {
    const { path, rollOverSize, rollOverAge } = this.#options;
    // Another program, such as logrotate, may have moved or emptied it.
    const facts = statSync(path, { throwIfNoEntry: false });
    if (facts?.ino !== this.#file?.inode) this.close();
    const { begunAt } = this.open(now);
    const isLarge = rollOverSize > 0 && (facts?.size ?? 0) + Buffer.byteLength(line) > rollOverSize;
    const isOld = rollOverAge > 0 && now - begunAt >= rollOverAge;
    if (facts?.isFile() && facts.size > 0 && (isLarge || isOld)) this.#rollOver();
    appendFileSync(this.open(now).fd, line);
  }

  open(now: number) {
    if (this.#file !== undefined) return this.#file;
    const { path } = this.#options;
    mkdirSync(dirname(path), { recursive: true, mode: OWNER_ONLY_DIRECTORY });
    const fd = openSync(path, "a+", OWNER_ONLY_FILE);
    const { ino, size } = fstatSync(fd);
    this.#file = { fd, inode: ino, begunAt: (size > 0 && timeOfFirstEntry(fd)) || now };
    return this.#file;
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file.fd);
    this.#file = undefined;
  }

  #rollOver(): void {
    this.close();
    const { dir, name, ext } = parse(this.#options.path);
    const numbered = (number: number) => (number === 0 ? this.#options.path : join(dir, `${name}.${number}${ext}`));
    for (let number = OLD_FILES_KEPT - 1; number >= 0; number--) {
      if (existsSync(numbered(number))) renameSync(numbered(number), numbered(number + 1));
    }
  }
}

/** A file's age has to outlast restarts, and not every file system knows when a file was made. */
function timeOfFirstEntry(fd: number): number {
  const start = Buffer.alloc(100);
  readSync(fd, start, 0, start.length, 0);
  return Date.parse(FIRST_TIME.exec(start.toString())?.[0] ?? "");
}
