// Objects in one YAML file, which is read afresh for each look-up. Writers take turns and replace it as a whole.

import type { Stats } from "node:fs";
import { chmod, chown, realpath, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { makeDirectory, unlessMissing, writeFileAtomically } from "../base/files.ts";
import { bare, quote } from "../base/text.ts";
import { lockFile } from "../store/file-lock.ts";
import type { ObjectsFile } from "./objects-file.ts";
import type { Edit, Entry, Place } from "./place.ts";
import { readText, rememberingReader, usingFile } from "./text-file.ts";

const LOCK_WAIT_MS = 30_000;
const [OWNER, GROUP, OTHERS] = [0o700, 0o070, 0o007];

const load = rememberingReader(parse);

export class FilePlace implements Place {
  readonly label: string;
  readonly folder: string;
  readonly #path: string;

  constructor(path: string) {
    this.#path = resolve(path);
    this.folder = dirname(this.#path);
    this.label = quote(this.#path);
  }

  async read(name: string): Promise<Entry | undefined> {
    const file = await load(this.#path);
    if (file) return file.entry(name);
    throw new WaybillError("NOT_FOUND", `There is no file ${this.label}. Check its path, or add an object to make it.`);
  }

  async list(): Promise<Entry[]> {
    return (await load(this.#path))?.entries() ?? [];
  }

  change(name: string, edit: Edit): Promise<void> {
    return usingFile(this.#path, "change", async () => {
      // Replacing a link would leave the file that it points to, and others read, as it was.
      const path = (await unlessMissing(realpath(this.#path))) ?? this.#path;
      const before = await unlessMissing(stat(path));
      // An edit that is refused leaves no new directory or lock file.
      if (!before) edit(undefined);
      await makeDirectory(dirname(path));
      const lock = await lockFile(`${path}.lock`, LOCK_WAIT_MS);
      if (!lock) throw new Error("another command is changing it");
      try {
        const file = await parse((await readText(path)) ?? "", this.#path);
        const attributes = edit(file.entry(name));
        const hasPassword = [...(attributes?.keys() ?? [])].some((key) => bare(key) === "password");
        await writeFileAtomically(path, file.textWith(new Map([[name, attributes]])));
        if (before) await restoreAccess(path, before, hasPassword);
        if (before && process.geteuid?.() === 0) await lock.chown(before.uid, before.gid);
      } finally {
        await lock.close();
      }
    });
  }
}

async function parse(text: string, path: string): Promise<ObjectsFile> {
  const { ObjectsFile } = await import("./objects-file.ts");
  return new ObjectsFile(text, path);
}

/** A change, even under `sudo`, must not take the file from the programs that read it, nor show everyone a password. */
async function restoreAccess(path: string, { uid, gid, mode }: Stats, hasPassword: boolean): Promise<void> {
  const sameGroup = await chown(path, process.geteuid?.() === 0 ? uid : -1, gid).then(
    () => true,
    () => false,
  );
  await chmod(path, mode & (OWNER | (sameGroup ? GROUP : 0) | (hasPassword ? 0 : OTHERS)));
}
