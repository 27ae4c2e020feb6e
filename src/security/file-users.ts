// The users file as a running broker sees it. A login never misses an edit that was finished before it.

import { messageOf, WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { saslPrep } from "../base/scram.ts";
import { type Identity, identityOf, type ProofKind } from "./authenticator.ts";
import { fileState } from "./file-watcher.ts";
import { openMqHash } from "./openmq-digest.ts";
import { fingerprintOf, PasswordChecks } from "./password-checks.ts";
import { parseUsers, readUsersText, type User, Users } from "./users-file.ts";
import { decoyVerifier, isSameSecret, matchesVerifier, type ScramVerifier } from "./verifier.ts";

/** File times can be this coarse, so a file that changed more recently may change again and look the same. */
const COARSEST_FILE_TIME_MS = 2000;

export class FileUsers {
  readonly #path: string | undefined;
  readonly #logger: Logger;
  readonly #checks = new PasswordChecks<boolean>();
  /** Spares a client the slow hash for a password that it has proved. An entry ends with its verifier. */
  readonly #proved = new WeakMap<ScramVerifier, string>();
  #trustedStamp: string | undefined;
  #text: string | undefined;
  /** The last that could be read. */
  #users = new Users();
  #byCertificate = new Map<string | undefined, User>();
  #allPassScram = true;
  #problem: string | undefined;

  /** Without a path there are no users. */
  constructor(path: string | undefined, logger: Logger) {
    this.#path = path;
    this.#logger = logger;
    this.refresh();
  }

  refresh(): void {
    if (this.#path === undefined) return;
    const { stamp, changedAt } = fileState(this.#path);
    if (stamp === this.#trustedStamp) return;
    const isSettled = Date.now() - changedAt > COARSEST_FILE_TIME_MS;
    try {
      const text = readUsersText(this.#path);
      if (text !== this.#text) this.#adopt(parseUsers(text, this.#path));
      this.#text = text;
      this.#trustedStamp = isSettled ? stamp : undefined;
      if (this.#problem)
        this.#logger.info({ event: "security.users-mended" }, "The users file is mended, and users can log in again");
      this.#problem = undefined;
    } catch (cause) {
      if (messageOf(cause) !== this.#problem)
        this.#logger.error({ event: "security.users-invalid" }, `No user can log in. ${messageOf(cause)}`);
      this.#problem = messageOf(cause);
    }
  }

  /** Whether a user has this name, active or not, in any letter case. */
  reserves(name: string): boolean {
    return this.#readable().alike(name) !== undefined;
  }

  findVerifier(name: string): { verifier: ScramVerifier; identity: Identity | undefined } {
    const users = this.#readable();
    const verifier = users.get(name)?.scramSha256;
    return { verifier: verifier ?? this.decoy(name), identity: verifier && this.find(name, "password") };
  }

  decoy(name: string): ScramVerifier {
    return decoyVerifier(name, this.#users.secret);
  }

  /** An unknown name takes the same steps as a wrong password, so timing does not tell which names exist. */
  async verifyPassword(name: string, password: string, host: string): Promise<Identity | undefined> {
    const { verifier, identity } = this.findVerifier(name);
    const imported = this.verifyImported(name, (hash) => isSameSecret(hash, openMqHash(name, password)));
    if (imported !== undefined) return imported;
    const fingerprint = fingerprintOf(name, saslPrep(password), verifier.storedKey);
    const proved = identity && this.#proved.get(verifier);
    if (proved === fingerprint) return identity;
    const checking = this.#checks.run(host, name, fingerprint, () => matchesVerifier(password, verifier));
    // The right password would have passed above, so "too busy" would answer a guess without counting it.
    if (!(await (proved === undefined ? checking : checking.catch(() => false)))) return undefined;
    this.#proved.set(verifier, fingerprint);
    return identity;
  }

  /** For a user who has a hash from Open MQ. */
  verifyImported(name: string, isProved: (hash: string) => boolean): Identity | undefined {
    const hash = this.#readable().get(name)?.openMqHash;
    return isProved(hash ?? "") && hash !== undefined ? this.find(name, "password") : undefined;
  }

  findByCertificate(commonName: string): Identity | undefined {
    this.#readable();
    const user = this.#byCertificate.get(commonName);
    return user && this.find(user.name, "certificate");
  }

  allPassScram(): boolean {
    this.refresh();
    return this.#allPassScram;
  }

  /** As of the last good read, so that a slip in the file throws nobody out. */
  find(name: string, kind: ProofKind): Identity | undefined {
    const user = this.#users.get(name);
    if (!user?.active) return undefined;
    // Each password has a salt of its own. An imported hash is a secret, so it is hashed again.
    const imported = user.openMqHash && fingerprintOf(name, user.openMqHash);
    const stamp = kind === "password" ? (user.scramSha256?.salt ?? imported) : user.certificate;
    return { ...identityOf(name, user.groups, "file"), proof: { kind, stamp } };
  }

  #adopt(users: Users): void {
    const all = [...users.values()];
    // A verifier that has not changed stays the same object, and so keeps what has been proved against it.
    for (const user of all) {
      const known = this.#users.get(user.name)?.scramSha256;
      if (known && known.storedKey === user.scramSha256?.storedKey)
        users.set(user.name, { ...user, scramSha256: known });
    }
    this.#users = users;
    this.#byCertificate = new Map(all.map((user) => [user.certificate, user]));
    this.#allPassScram = !all.some(
      (user) => user.active && (user.needsPlain || (user.openMqHash && !user.scramSha256)),
    );
  }

  #readable(): Users {
    this.refresh();
    if (this.#problem === undefined) return this.#users;
    // A client that has not logged in may be shown this, so it names no path and no user.
    throw new WaybillError("USERS_FILE_INVALID", "The broker cannot read its users. See its log.");
  }
}
