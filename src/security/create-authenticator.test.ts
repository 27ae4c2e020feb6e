import crypto from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { expect, test, vi } from "vitest";
import { testDirectory } from "../../test/support/test-directory.ts";
import { silentLogger } from "../base/logger.ts";
import { createAuthenticator } from "./create-authenticator.ts";
import { FileUsers } from "./file-users.ts";
import { createLocalLogin } from "./local-login.ts";
import { digestAnswer, openMqHash } from "./openmq-digest.ts";
import { addUser, changeUser, removeUser } from "./user-edits.ts";
import { readUsers, usersFilePath, writeUsers } from "./users-file.ts";

async function setUp() {
  const directory = testDirectory();
  await addUser(directory, "billing", { password: "secret" });
  const localLogin = createLocalLogin();
  const errors: string[] = [];
  const logger = { ...silentLogger, error: (_: object, message: string) => errors.push(message) };
  const authenticator = createAuthenticator({
    localLogin,
    fileUsers: new FileUsers(usersFilePath(directory), logger),
    admitsFileUsers: true,
  });
  const logIn = (name: string, password: string, loopback = true) =>
    authenticator.verifyPassword(name, password, { address: "peer", loopback });
  return { directory, localLogin, errors, logIn, authenticator };
}

/** The iteration count of each slow hash that the action causes. */
async function hashesOf(action: () => Promise<unknown>): Promise<number[]> {
  const pbkdf2 = vi.spyOn(crypto, "pbkdf2");
  syncBuiltinESMExports();
  try {
    await action();
    return pbkdf2.mock.calls.map((call) => call[2]);
  } finally {
    pbkdf2.mockRestore();
    syncBuiltinESMExports();
  }
}

test("the local login is an administrator, from loopback only, and is new each time", async () => {
  const { localLogin, logIn } = await setUp();
  const { user, password } = localLogin;
  expect(await logIn(user, password)).toMatchObject({ name: user, admin: true });
  expect(await logIn(user, password, false)).toBeUndefined();
  expect(await logIn(user, createLocalLogin().password)).toBeUndefined();
  expect(await hashesOf(() => logIn(user, password))).toEqual([]);
  expect(encodeURIComponent(user + password)).toBe(user + password);
});

test("without a directory nobody else gets in", async () => {
  const authenticator = createAuthenticator({
    localLogin: createLocalLogin(),
    fileUsers: new FileUsers(undefined, silentLogger),
    admitsFileUsers: true,
  });
  expect(await authenticator.verifyPassword("guest", "guest", { address: "peer", loopback: true })).toBeUndefined();
});

test("an edit applies to the next login, even when the old password was remembered", async () => {
  const { directory, logIn } = await setUp();
  expect(await logIn("billing", "secret", false)).toMatchObject({ name: "billing", admin: false });
  await changeUser(directory, "billing", { password: "changed" });
  expect(await logIn("billing", "secret")).toBeUndefined();
  expect(await logIn("billing", "changed")).toBeDefined();
  await removeUser(directory, "billing");
  expect(await logIn("billing", "changed")).toBeUndefined();
  await addUser(directory, "__proto__", { password: "secret", join: ["admin"] });
  expect(await logIn("__proto__", "secret")).toMatchObject({ name: "__proto__", admin: true });
});

test("a thousand logins with the right password cost one hash, and later ones none", async () => {
  const { logIn } = await setUp();
  const storm = async () => {
    const identities = await Promise.all(Array.from({ length: 1000 }, () => logIn("billing", "secret")));
    expect(identities).not.toContain(undefined);
  };
  expect(await hashesOf(storm)).toHaveLength(1);
  expect(await hashesOf(storm)).toHaveLength(0);
});

test("an unknown name costs what a wrong password costs, every time", async () => {
  const { logIn } = await setUp();
  await logIn("billing", "secret");
  const refusal = (name: string) => hashesOf(async () => expect(await logIn(name, "wrong")).toBeUndefined());
  const cost = await refusal("billing");
  expect(cost).toHaveLength(1);
  expect([await refusal("billing"), await refusal("nobody"), await refusal("nobody")]).toEqual([cost, cost, cost]);
});

test("a file saved with a byte-order mark, CRLF and stray spaces reads the same", async () => {
  const { directory, logIn } = await setUp();
  const path = usersFilePath(directory);
  writeFileSync(path, `\ufeff${readFileSync(path, "utf8").replaceAll("\n", " \r\n").replace("billing", " billing ")}`);
  expect(await logIn("billing", "secret")).toBeDefined();
});

test.each<[string, string | RegExp, string]>([
  ["not valid JSON", /.*/s, ""],
  ["not valid JSON in UTF-8 at line 3", "1,", "1"],
  ["reads only format 1", '"version": 1', '"version": 2'],
  ["storedKey: must be 32 bytes", /"storedKey": ".*"/, '"storedKey": ""'],
  ["users[0].groups", '"groups": []', '"groups": "not admin"'],
  ["kept for the broker's own use", '"billing"', '"mq.local"'],
  ["appears twice", /"users": \[(.*)\]/s, '"users": [$1,$1]'],
])("a broken file (%s) admits no user until it is mended, and is logged once", async (cause, good, bad) => {
  const { directory, localLogin, errors, logIn } = await setUp();
  const path = usersFilePath(directory);
  const text = readFileSync(path, "utf8");
  await logIn("billing", "secret");

  writeFileSync(path, text.replace(good, bad));
  await expect(logIn("billing", "secret")).rejects.toMatchObject({ code: "USERS_FILE_INVALID" });
  await expect(logIn("billing", "secret")).rejects.toMatchObject({ message: expect.not.stringContaining(directory) });
  expect(errors).toEqual([expect.stringContaining(cause)]);
  expect(await logIn(localLogin.user, localLogin.password)).toBeDefined();

  writeFileSync(path, text);
  expect(await logIn("billing", "secret")).toBeDefined();
});

test("an inactive user is refused like a stranger, even with a remembered password, until activated", async () => {
  const { directory, logIn } = await setUp();
  await logIn("billing", "secret");
  await changeUser(directory, "billing", { active: false });
  expect(await hashesOf(async () => expect(await logIn("billing", "secret")).toBeUndefined())).toHaveLength(1);
  await changeUser(directory, "billing", { active: true });
  expect(await logIn("billing", "secret")).toBeDefined();
});

test("under SCRAM an unknown name has a salt of its own, which outlasts edits and restarts", async () => {
  const { directory, authenticator } = await setUp();
  const shown = async (name) => (await authenticator.findVerifier(name, { loopback: false })).verifier;
  const [real, unknown] = [await shown("billing"), await shown("nobody")];
  expect([unknown.iterations, unknown.salt.length]).toEqual([real.iterations, real.salt.length]);
  expect((await shown("other")).salt).not.toBe(unknown.salt);
  expect((await shown("mq.local")).iterations).toBe(real.iterations);
  await addUser(directory, "shop", {});
  expect(new FileUsers(usersFilePath(directory), silentLogger).findVerifier("nobody").verifier).toEqual(unknown);
});

test("a guesser holds only a few places in the queue of hashes, so others get their turn", async () => {
  const { authenticator } = await setUp();
  const from = (host, password) => authenticator.verifyPassword("billing", password, { host });
  const guesses = Promise.allSettled(Array.from({ length: 1000 }, (_, i) => from("guesser", `guess ${i}`)));
  expect(await from("elsewhere", "secret")).toBeDefined();
  expect((await guesses).filter(({ status }) => status === "fulfilled")).toHaveLength(8);
});

test("a guess that is not hashed counts as wrong, if the right password would have been let in at once", async () => {
  const { logIn } = await setUp();
  await logIn("billing", "secret");
  const guesses = Promise.all(Array.from({ length: 100 }, (_, i) => logIn("billing", `guess ${i}`)));
  expect(await logIn("billing", "secret")).toBeDefined();
  expect(new Set(await guesses)).toEqual(new Set([undefined]));
});

test("A3: SCRAM is not for all while an active user has a password that is not ASCII", async () => {
  const { directory, authenticator } = await setUp();
  expect(authenticator.allPassScram()).toBe(true);
  await changeUser(directory, "billing", { password: "s\u00e9cret" });
  expect(authenticator.allPassScram()).toBe(false);
  await changeUser(directory, "billing", { active: false });
  expect(authenticator.allPassScram()).toBe(true);
});

test("a hash from Open MQ admits its password and its digest, until the password is changed", async () => {
  const { directory, localLogin, logIn, authenticator } = await setUp();
  const guest = { name: "guest", groups: [], active: true, openMqHash: "-2c3c4a34aa2c392f39edd112333c230d" };
  await writeUsers(directory, readUsers(directory).set("guest", guest));
  const nonce = "634cf9963c9c400e363893fa408b81c4";
  const byDigest = (name, answer, loopback = true) =>
    authenticator.verifyDigest(name, nonce, answer, { loopback })?.name;
  const answer = "-6326790120339c292d3c52513ef7fc1c";
  const identity = await logIn("guest", "guest");
  expect([identity.name, await logIn("guest", guest.openMqHash), byDigest("guest", answer)]).toEqual([
    "guest",
    undefined,
    "guest",
  ]);
  expect([authenticator.allPassScram(), byDigest("billing", digestAnswer("", nonce))]).toEqual([false, undefined]);
  const local = digestAnswer(openMqHash(localLogin.user, localLogin.password), nonce);
  expect([true, false].map((loopback) => byDigest(localLogin.user, local, loopback))).toEqual([
    localLogin.user,
    undefined,
  ]);

  await changeUser(directory, "guest", { password: "new" });
  expect([await logIn("guest", "guest"), byDigest("guest", answer)]).toEqual([undefined, undefined]);
  expect(authenticator.current(identity).proof.stamp).not.toBe(identity.proof.stamp);
});
