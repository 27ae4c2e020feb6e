import { X509Certificate } from "node:crypto";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { addUser, changeUser } from "../../src/security/user-edits.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, runningBroker, waybill } from "./waybill-command.ts";

test("access check names the line that decides, and its exit code is the verdict", async () => {
  const data = testDirectory();
  await addUser(data, "ana", { join: ["dev"] });
  await addUser(data, "bo", {});
  const rules = [
    "version=JMQFileAccessControlModel/100",
    "connection.NORMAL.allow.user=*",
    "queue.create.allow.user=ana",
    "queue.create.allow.user=*",
    "queue.*.produce.allow.user=*",
    "queue.jobs.>.produce.deny.group=dev",
  ];
  writeFileSync(join(data, "accesscontrol.properties"), rules.join("\n"));
  const check = (...args: string[]) => waybill(["access", "check", ...args, "--data", data]);
  const [denied, allowed, stranger] = await Promise.all([
    check("ana", "produce", "jobs.eu"),
    check("bo", "produce", "jobs.eu", "--json"),
    check("cy", "connect"),
  ]);
  expect([denied.code, allowed.code]).toEqual([1, 0]);
  expect(denied.stdout).toMatch(/^Denied for "ana".*\n.*denied.* line 6: queue.jobs.>.produce.deny.group=dev\n/);
  expect(denied.stdout).toContain("Line 3 does not count");
  expect(JSON.parse(allowed.stdout).steps.map(({ rule }) => rule.line)).toEqual([5, 4, 2]);
  expectOneLineFailure(stranger, 1, /no user "cy"/);
  await changeUser(data, "bo", { active: false });
  expect((await check("bo", "connect")).stdout).toContain("the user is inactive");
});

test("access check knows the admin service, and the destinations that an operator has made", async () => {
  const data = testDirectory();
  await addUser(data, "ana", {});
  const rules = ["version=JMQFileAccessControlModel/100", "connection.*.allow.user=*", "topic.*.produce.allow.user=*"];
  writeFileSync(join(data, "accesscontrol.properties"), rules.join("\n"));
  await runningBroker(data);
  await outputOf(["topic", "create", "made", "--data", data]);
  const questions = ["produce made", "produce /topic/not-made", "connect", "connect --service admin"];
  const answers = questions.map((text) => waybill(["access", "check", "ana", ...text.split(" "), "--data", data]));
  expect((await Promise.all(answers)).map(({ code }) => code)).toEqual([0, 1, 0, 1]);
});

test("cert create names every host, keeps the key private, and replaces a pair only when told to", async () => {
  const data = testDirectory();
  const create = ["cert", "create", "--data", data, "--host", "Bücher.example", "--host", "::1"];
  const files = JSON.parse(await outputOf([...create, "--json"]));
  const certificate = new X509Certificate(readFileSync(files.certificate));
  expect([certificate.checkHost("xn--bcher-kva.example"), certificate.checkIP("::1")]).not.toContain(undefined);
  expect([certificate.ca, statSync(files.key).mode & 0o077]).toEqual([false, 0]);
  expectOneLineFailure(await waybill(create), 1, /already a certificate.*--force/);
  expectOneLineFailure(await waybill([...create, "--host", "amqps://a:5671"]), 2, /without a scheme/);
  await outputOf([...create, "--force"]);
  expect(new X509Certificate(readFileSync(files.certificate)).fingerprint).not.toBe(certificate.fingerprint);
});
