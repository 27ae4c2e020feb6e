// The store in a data directory. A new journal is made beside its place and renamed into it.

import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { syncDirectory } from "../base/files.ts";
import { quote } from "../base/text.ts";
import { JOURNAL, JOURNAL_DRAFT, refuseStoreElsewhere } from "../store/data-directory.ts";
import { systemDisk } from "../store/disk.ts";
import { FileLog } from "../store/file-log.ts";
import type { Log, LogContents, ReadableLog } from "../store/log.ts";
import type { RestingStore } from "./resting-store.ts";
import type { BackupReader } from "./restore.ts";

export class StoreInFiles implements RestingStore {
  readonly #directory: string;
  #log: Log | undefined;

  constructor(directory: string) {
    this.#directory = directory;
  }

  checkExists(): void {
    if (existsSync(this.#path(JOURNAL))) return;
    refuseStoreElsewhere(this.#directory);
    const message = `There is no store in ${quote(this.#path("."))}. Name a broker's data directory with --data.`;
    throw new WaybillError("NOT_FOUND", message);
  }

  checkAbsent(): void {
    if (!existsSync(this.#path(JOURNAL))) return;
    const remedy = `Name a new directory with --data, or move ${quote(this.#path(JOURNAL))} out of the way.`;
    throw new WaybillError(
      "IN_USE",
      `${quote(this.#path("."))} has a store, which a restore never replaces. ${remedy}`,
    );
  }

  async read<Result>(use: (log: ReadableLog, contents: LogContents) => Promise<Result>): Promise<Result> {
    const log = this.#logIn(JOURNAL);
    this.#log = log;
    try {
      return await use(log, await log.open());
    } finally {
      await log.close();
    }
  }

  async makeDraft(backup: BackupReader | undefined): Promise<void> {
    await rm(this.#path(JOURNAL_DRAFT), { recursive: true, force: true });
    try {
      await backup?.restoreInto(this.#logIn(JOURNAL_DRAFT));
    } catch (error) {
      await this.makeDraft(undefined);
      throw error;
    }
  }

  async putAside(label: string): Promise<string> {
    await this.#log?.close();
    await this.#move(JOURNAL, `${JOURNAL}.${label}`);
    if (existsSync(this.#path(JOURNAL_DRAFT))) await this.useDraft();
    return this.#path(`${JOURNAL}.${label}`);
  }

  useDraft(): Promise<void> {
    return this.#move(JOURNAL_DRAFT, JOURNAL);
  }

  async #move(from: string, to: string): Promise<void> {
    await rename(this.#path(from), this.#path(to));
    await syncDirectory(this.#directory);
  }

  #logIn(name: string): Log {
    return new FileLog({ disk: systemDisk, directory: this.#path(name), durable: true });
  }

  #path(name: string): string {
    return resolve(join(this.#directory, name));
  }
}
