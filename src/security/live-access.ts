// An access file as a running broker sees it: the last good rules stay in force until there are better ones.

import { lstatSync } from "node:fs";
import { messageOf } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { type AccessRules, readAccessFile } from "./access-file.ts";

export class LiveAccess {
  rules: AccessRules | undefined;
  readonly #path: string;
  readonly #logger: Logger;

  /** Throws if the file is broken, or is required and missing. */
  constructor(path: string, isRequired: boolean, logger: Logger) {
    this.#path = path;
    this.#logger = logger;
    // A link that leads nowhere stands for rules that were meant, and must not leave the broker open.
    if (isRequired || lstatSync(path, { throwIfNoEntry: false })) this.#read();
  }

  reload(): void {
    try {
      this.#read();
      this.#logger.info({ event: "security.rules-reloaded", file: this.#path }, "The new access rules are in force.");
    } catch (error) {
      this.#logger.error(
        { event: "security.rules-invalid" },
        `The access rules stay as they were. ${messageOf(error)}`,
      );
    }
  }

  #read(): void {
    this.rules = readAccessFile(this.#path);
    const lines = this.rules.replacedLines;
    if (lines.length === 0) return;
    const message = "Some access rules do not count, as later lines have the same keys. Merge their lists.";
    this.#logger.warn({ event: "security.rules-overridden", file: this.#path, lines }, message);
  }
}
