// The users file as a running broker sees it.
// Invariant: an answer comes from a read that began after the question, so a finished edit is never missed.

import { messageOf, WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { parseUsers, readUsersText, type Users, usersFilePath } from "./users-file.ts";

export class LiveUsers {
  readonly #path: string;
  readonly #logger: Logger;
  #text: string | undefined;
  #users: Users = new Map();
  #loggedProblem: string | undefined;
  #lastRead: Promise<unknown> = Promise.resolve();
  #nextRead: Promise<Users> | undefined;

  constructor(directory: string, logger: Logger) {
    this.#path = usersFilePath(directory);
    this.#logger = logger;
  }

  /** All who ask during one read share the next, so a storm of logins uses one I/O thread. */
  current(): Promise<Users> {
    this.#nextRead ??= this.#lastRead.then(this.#read, this.#read);
    this.#lastRead = this.#nextRead;
    return this.#nextRead;
  }

  readonly #read = async (): Promise<Users> => {
    this.#nextRead = undefined;
    try {
      const text = await readUsersText(this.#path);
      if (text !== this.#text) this.#users = parseUsers(text, this.#path);
      this.#text = text;
    } catch (cause) {
      const problem = messageOf(cause);
      if (problem !== this.#loggedProblem) this.#logger.error({}, `No user can log in. ${problem}`);
      this.#loggedProblem = problem;
      // A client that has not logged in may be shown this, so it names no path and no user.
      throw new WaybillError("USERS_FILE_INVALID", "The broker cannot read its users. See its log.", { cause });
    }
    if (this.#loggedProblem) this.#logger.info({}, "The users file is mended, and users can log in again");
    this.#loggedProblem = undefined;
    return this.#users;
  };
}
