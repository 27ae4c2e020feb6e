// Keeps the users, the access rules and the administered objects the same in every node's data directory.
//
// The cluster's copy of each file is a fact. A node remembers what it last agreed on, and so can tell an edit of its
// own, which it passes on, from a copy that is merely old. Where both have changed the same thing, the cluster's
// stands and the node's is set aside. A file that is broken or missing is never passed on.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Clock } from "../../base/clock.ts";
import { messageOf, systemCode, WaybillError } from "../../base/errors.ts";
import { describeFileFailure, writeFileAtomically } from "../../base/files.ts";
import type { Logger } from "../../base/logger.ts";
import { StoppableClock } from "../../base/stoppable-clock.ts";
import { quote } from "../../base/text.ts";
import { FileWatcher } from "../../security/file-watcher.ts";
import type { Registry, Written } from "../database/registry.ts";
import { promised } from "../promised.ts";
import { KINDS } from "./kinds.ts";
import { AGREED_FILE, SHARED_FILES } from "./names.ts";
import type { FileRelay } from "./relay.ts";

type Name = (typeof SHARED_FILES)[number];

const RETRY_MS = 1000;

export interface SharedFilesOptions {
  readonly directory: string;
  readonly registry: Pick<Registry, "catchUp">;
  readonly relay: Pick<FileRelay, "peek" | "write" | "watch">;
  readonly clock: Clock;
  readonly logger: Logger;
}

export class SharedFiles {
  readonly #options: SharedFilesOptions;
  readonly #clock: StoppableClock;
  readonly #watcher = new FileWatcher();
  #unwatch = (): void => {};
  /** Undefined until this directory has first been in step with the cluster. */
  #agreed: Partial<Record<Name, string>> | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #isDue = false;
  #isStopped = false;
  #lastProblem: string | undefined;

  constructor(options: SharedFilesOptions) {
    this.#options = options;
    this.#clock = new StoppableClock(options.clock);
  }

  /** Resolves once the directory has the cluster's files. */
  async start(): Promise<void> {
    const soon = () => this.#syncSoon();
    this.#unwatch = this.#options.relay.watch(soon);
    this.#watcher.watch(
      SHARED_FILES.map((name) => this.#pathOf(name)),
      soon,
    );
    await this.#inTurn(async () => {
      const agreed = await readText(this.#pathOf(AGREED_FILE));
      this.#agreed = agreed === undefined ? undefined : JSON.parse(agreed);
      await this.#syncAll();
    });
  }

  /** Resolves once the directory has all that the cluster had at the call, and the cluster all that it had. */
  async sync(): Promise<unknown> {
    await this.#catchUp();
    return this.#inTurn(() => this.#syncAll());
  }

  /** Lets the work edit the latest files, and passes the result on. Rejects if that had to be set aside. */
  async edit<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    await this.#catchUp();
    return this.#inTurn(async () => {
      await this.#syncAll();
      const result = await work();
      const setAside = await this.#syncAll().catch((cause) => {
        const message = `The change is made on this node, and reaches the others once it can. ${messageOf(cause)}`;
        throw new WaybillError("CLUSTER_UNAVAILABLE", message, { cause });
      });
      if (setAside.length === 0) return result;
      throw new WaybillError(
        "IN_USE",
        "Another node changed the same thing at that moment, and its change stands. Try again.",
      );
    });
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#unwatch();
    this.#watcher.stop();
    this.#clock.stop();
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    return result;
  }

  /** Out of turn, since what other nodes relay must not wait for the database. */
  #catchUp(): Promise<unknown> {
    return promised((reply) => this.#options.registry.catchUp(reply));
  }

  #syncSoon(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    const synced = this.#inTurn(() => {
      this.#isDue = false;
      return this.#syncAll();
    });
    synced.catch((error) => this.#complain(`The shared files are out of step. ${messageOf(error)}`));
  }

  /** Resolves to the names of those that were set aside. After a failure it tries again by itself. */
  async #syncAll(): Promise<Name[]> {
    const setAside: Name[] = [];
    const isNew = this.#agreed === undefined;
    const failures = [];
    this.#agreed ??= {};
    for (const name of SHARED_FILES) {
      try {
        if (await this.#syncOne(name, isNew)) setAside.push(name);
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) {
      this.#clock.after(RETRY_MS, () => this.#syncSoon());
      throw failures[0];
    }
    if (isNew) await this.#write(AGREED_FILE, JSON.stringify(this.#agreed));
    return setAside;
  }

  /** Resolves to whether this node's was set aside. */
  async #syncOne(name: Name, isNew: boolean): Promise<boolean> {
    const { relay } = this.#options;
    const path = this.#pathOf(name);
    for (;;) {
      const ours = await readText(path);
      const fact = relay.peek(name);
      const base = this.#agreed![name];
      const theirs = fact?.value;
      const isEdited = ours !== undefined && ours !== theirs && (ours !== base || theirs === undefined);
      const isFirst = theirs === undefined || theirs === base;
      if (isEdited && !(await this.#isSound(name, ours)) && isFirst) return false;
      // What a directory brings along may be long out of date, such as a user who has since been removed.
      const wanted = !isEdited
        ? undefined
        : isFirst
          ? ours
          : isNew
            ? undefined
            : await merged(name, path, base, ours, theirs);
      if (wanted !== undefined && !isFirst) {
        // The cluster's change takes effect here first, since this node may be unable to pass its own on.
        if (await this.#replace(name, ours, wanted, false)) await this.#agree(name, theirs, isNew);
        continue;
      }
      if (wanted !== undefined) {
        const { isDone } = await promised<Written<string>>((reply) => relay.write(name, fact, wanted, reply));
        if (!isDone) continue;
      }
      const latest = wanted ?? theirs;
      const isSetAside = isEdited && wanted === undefined;
      if (latest !== undefined && latest !== ours && !(await this.#replace(name, ours, latest, isSetAside))) continue;
      await this.#agree(name, latest, isNew);
      return isSetAside;
    }
  }

  async #isSound(name: Name, text: string): Promise<boolean> {
    try {
      await KINDS[name].check(text, this.#pathOf(name));
      return true;
    } catch (error) {
      this.#complain(`The other nodes are not given this node's ${name}. ${messageOf(error)}`);
      return false;
    }
  }

  /** False, with nothing changed, if the file has been edited again meanwhile. */
  #replace(name: Name, seen: string | undefined, text: string, setsAside: boolean): Promise<boolean> {
    const { directory, logger } = this.#options;
    return KINDS[name].locked(directory, async () => {
      if ((await readText(this.#pathOf(name))) !== seen) return false;
      if (setsAside) {
        await this.#write(`${name}.set-aside`, seen!);
        const message = `This node's ${name} clashes with the cluster's, which takes its place. Make the change again.`;
        logger.warn({ event: "node.file-set-aside", keptIn: this.#pathOf(`${name}.set-aside`) }, message);
      }
      await this.#write(name, text);
      return true;
    });
  }

  /** A new directory is noted only once all its files are in step. */
  async #agree(name: Name, text: string | undefined, isNew: boolean): Promise<void> {
    if (this.#agreed![name] === text) return;
    const agreed = { ...this.#agreed, [name]: text };
    if (!isNew) await this.#write(AGREED_FILE, JSON.stringify(agreed));
    this.#agreed = agreed;
  }

  async #write(name: string, text: string): Promise<void> {
    // The directory may be another run's by now.
    if (this.#isStopped) throw new WaybillError("CLOSED", "The node has stopped.");
    await writeFileAtomically(this.#pathOf(name), text).catch((cause) => {
      throw unusable("write", this.#pathOf(name), cause);
    });
  }

  #complain(problem: string): void {
    if (problem !== this.#lastProblem && !this.#isStopped)
      this.#options.logger.error({ event: "node.files-failed" }, problem);
    this.#lastProblem = problem;
  }

  #pathOf(name: string): string {
    return join(this.#options.directory, name);
  }
}

/** Undefined if the two clash, or would make a broken file. */
async function merged(name: Name, path: string, base: string | undefined, ours: string, theirs: string) {
  try {
    const text = await KINDS[name].merge({ base, ours, theirs }, path);
    if (text !== undefined) await KINDS[name].check(text, path);
    return text;
  } catch {
    return undefined;
  }
}

async function readText(path: string): Promise<string | undefined> {
  try {
    return new TextDecoder("utf-8").decode(await readFile(path));
  } catch (cause) {
    if (systemCode(cause) === "ENOENT") return undefined;
    throw unusable("read", path, cause);
  }
}

function unusable(verb: string, path: string, cause: unknown): WaybillError {
  const message = `Cannot ${verb} ${quote(path)}, which a node keeps the same as the cluster's: ${describeFileFailure(cause)}.`;
  return new WaybillError("DATA_DIRECTORY_UNUSABLE", `${message} Check its owner and permissions.`, { cause });
}
