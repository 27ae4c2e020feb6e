// A store that no broker has open, as the commands that check, mend or replace one need it.

import type { LogContents, ReadableLog } from "../store/log.ts";
import type { BackupReader } from "./restore.ts";

export interface RestingStore {
  read<Result>(use: (log: ReadableLog, contents: LogContents) => Promise<Result>): Promise<Result>;
  /** Makes a new store beside the old one, in place of any earlier draft. Without a backup it only removes that. */
  makeDraft(backup: BackupReader | undefined): Promise<void>;
  /** The draft, if there is one, takes the store's place. Returns where the old store is kept. */
  putAside(label: string): Promise<string>;
}
