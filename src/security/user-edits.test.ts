import { chownSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { testDirectory } from "../../test/support/test-directory.ts";
import { LOCAL_USER } from "./local-login.ts";
import { addUser, changeUser, removeUser } from "./user-edits.ts";
import { readUsers, usersFilePath } from "./users-file.ts";

test("the file is owner-only and holds no password", async () => {
  const directory = testDirectory();
  await addUser(directory, "billing", { password: "a password to look for" });
  expect(statSync(usersFilePath(directory)).mode & 0o777).toBe(0o600);
  expect(readFileSync(usersFilePath(directory), "utf8")).not.toContain("a password to look for");
});

test("edits made at the same time are all kept", async () => {
  const directory = testDirectory();
  const names = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(names.map((name) => addUser(directory, name, { password: "secret" })));
  await Promise.all(names.slice(1).map((name) => removeUser(directory, name)));
  expect([...readUsers(directory).keys()]).toEqual(["a"]);
});

test("a new password keeps the user's groups", async () => {
  const directory = testDirectory();
  await addUser(directory, "ops", { password: "old", join: ["admin"] });
  await changeUser(directory, "ops", { password: "new" });
  expect(readUsers(directory).get("ops")?.groups).toEqual(["admin"]);
});

test("a user is neither added twice nor changed when absent", async () => {
  const directory = testDirectory();
  await addUser(directory, "billing", { password: "secret" });
  await expect(addUser(directory, "billing", { password: "other" })).rejects.toThrow("already a user");
  await expect(changeUser(directory, "nobody", { password: "secret" })).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expect(removeUser(directory, "nobody")).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test.each([LOCAL_USER, "Anonymous", "", " padded", "-flag", "a\u001b[2J", "a:b", "x".repeat(129)])(
  "the name %j is refused",
  (name) =>
    expect(addUser(testDirectory(), name, { password: "secret" })).rejects.toMatchObject({ code: "USER_INVALID" }),
);

test.each(["", "\u00ad", "two\nlines", "nul\0", "x".repeat(256)])("the password %j is refused", (password) =>
  expect(addUser(testDirectory(), "billing", { password })).rejects.toMatchObject({ code: "USER_INVALID" }),
);

test("a broken file is not written over", async () => {
  const directory = testDirectory();
  writeFileSync(usersFilePath(directory), "{broken");
  await expect(addUser(directory, "billing", { password: "secret" })).rejects.toMatchObject({
    code: "USERS_FILE_INVALID",
  });
  expect(readFileSync(usersFilePath(directory), "utf8")).toBe("{broken");
});

test("root may not write a users file that the broker's own user could not read", async () => {
  const directory = testDirectory();
  const lock = join(directory, "broker.lock");
  const brokerUser = process.geteuid!() || 65534;
  writeFileSync(lock, "");
  chownSync(lock, brokerUser, -1);
  const asRoot = vi.spyOn(process, "geteuid").mockReturnValue(0);
  onTestFinished(() => asRoot.mockRestore());
  await expect(addUser(directory, "billing", { password: "secret" })).rejects.toThrow(`sudo -u '#${brokerUser}'`);
});

test("names that differ only in letter case are one name, and so are groups", async () => {
  const directory = testDirectory();
  await addUser(directory, "Ana", { join: ["ops", "dev"] });
  await expect(addUser(directory, "ana", {})).rejects.toThrow('already a user "Ana"');
  expect((await changeUser(directory, "Ana", { join: ["OPS"], leave: ["Dev"] })).groups).toEqual(["OPS"]);
  await expect(changeUser(directory, "Ana", { leave: ["dev"] })).rejects.toThrow("is not in the group");
  await expect(changeUser(directory, "Ana", { join: ["a,b"] })).rejects.toThrow("The group name");
});

test("a certificate stands for one user at most", async () => {
  const directory = testDirectory();
  await addUser(directory, "one", { certificate: "till-1" });
  await expect(addUser(directory, "two", { certificate: "till-1" })).rejects.toThrow('stands for "one"');
  await changeUser(directory, "one", { certificate: "" });
  expect(await addUser(directory, "two", { certificate: "till-1" })).toMatchObject({ certificate: "till-1" });
});
