import fc from "fast-check";
import { expect, test } from "vitest";
import { matchesPattern } from "../base/name-pattern.ts";
import { parseAccessFile } from "./access-file.ts";
import { identityOf } from "./authenticator.ts";
import { Rights } from "./rights.ts";

const USERS = [
  identityOf("ana", ["ops", "dev"], "file"),
  identityOf("bo", ["ops"], "file"),
  identityOf("cy", [], "file"),
];

const rulesOf = (lines: string[]) =>
  parseAccessFile(["version=JMQFileAccessControlModel/100", ...lines].join("\n"), "");

// biome-ignore format: a table
test.each([
  ["B93: a named group beats all users", "produce queue jobs", "bo cy", ["queue.jobs.produce.allow.user=*", "queue.jobs.produce.deny.group=dev"]],
  ["B94: a named user beats a group", "consume queue jobs", "bo", ["queue.jobs.consume.deny.group=ops", "queue.jobs.consume.allow.user=bo"]],
  ["B95: all users beat all groups", "produce topic news", "ana bo cy", ["topic.news.produce.deny.group=*", "topic.news.produce.allow.user=*"]],
  ["B96: the resource is weighed before the user", "consume queue jobs", "ana bo cy", ["queue.*.consume.deny.user=bo", "queue.jobs.consume.allow.user=*"]],
  ["B97: of two groups that disagree, deny wins", "browse queue jobs", "bo cy", ["queue.jobs.browse.allow.group=ops", "queue.jobs.browse.deny.group=dev", "queue.*.browse.allow.user=*"]],
  ["B98: a later line replaces one with its key", "browse queue jobs", "bo", ["queue.jobs.browse.allow.user=ana", "queue.jobs.browse.allow.user=bo"]],
  ["B89: all groups leave out a user with none", "produce queue jobs", "ana bo", ["queue.*.produce.allow.group=*"]],
  ["B89: what no rule allows is denied", "produce queue jobs", "", ["topic.jobs.produce.allow.user=*", "queue.jobs.consume.allow.user=*"]],
  ["B91: temporary destinations are exempt", "produce queue $temp.1", "ana bo cy", ["queue.*.produce.deny.user=*"]],
  ["* stands for names with dots too", "produce queue a.b.c", "cy", ["queue.*.produce.allow.user=cy"]],
  ["a name outranks a pattern", "produce queue a.b", "ana", ["queue.a.*.produce.deny.user=*", "queue.a.b.produce.allow.user=ana"]],
  ["a pattern outranks a wider one", "produce queue a.b", "bo cy", ["queue.a.>.produce.allow.user=*", "queue.a.*.produce.deny.user=ana"]],
  ["a pattern is weighed from the left", "produce queue a.b.c", "bo", ["queue.*.b.c.produce.allow.user=ana", "queue.a.>.produce.deny.user=ana", "queue.>.produce.allow.group=ops"]],
  ["a right to create can be for a pattern", "create queue a.b", "ana bo", ["queue.a.>.create.allow.user=ana", "queue.create.allow.user=bo"]],
  ["a wildcard needs all that it can match", "consume topic a.>", "bo cy", ["topic.*.consume.allow.user=*", "topic.a.secret.consume.deny.user=ana"]],
  ["a wildcard may lie within a pattern", "consume topic a.*.c", "ana", ["topic.a.>.consume.allow.user=ana", "topic.a.b.c.consume.allow.user=bo"]],
  ["no wildcard rule reaches the broker's own", "consume queue mq.sys.dmq", "", ["queue.*.consume.allow.user=*", "queue.>.consume.allow.user=*"]],
  ["a rule that names one of those does", "browse queue mq.sys.dmq", "ana", ["queue.mq.sys.dmq.browse.allow.group=dev"]],
  ["letter case is ignored in users and groups", "produce queue jobs", "cy", ["queue.*.produce.allow.user=*", "queue.jobs.produce.deny.group=OPS"]],
])("%s", (_, question, allowed, lines) => {
  const [action, kind, name] = question.split(" ");
  const admitted = USERS.filter((user) => new Rights(user, rulesOf(lines)).to(action, kind, name).allowed);
  expect(admitted.map((user) => user.name).join(" ")).toBe(allowed);
});

test("B87: the two types of service have their own rules, and one for * is the fallback", () => {
  const rights = new Rights(USERS[0], rulesOf(["connection.*.allow.user=*", "connection.ADMIN.deny.group=dev"]));
  expect([rights.toConnect("NORMAL").allowed, rights.toConnect("ADMIN").allowed]).toEqual([true, false]);
});

test("F47: under any rules, a wildcard is allowed only if each name that it matches is", () => {
  const levels = fc.array(fc.constantFrom("a", "b", "*"), { minLength: 1, maxLength: 2 });
  const pattern = fc.tuple(levels, fc.constantFrom("", ".>", ".*")).map(([parts, end]) => parts.join(".") + end);
  const rule = fc
    .tuple(pattern, fc.constantFrom("allow", "allow", "deny"), fc.constantFrom("user=ana", "user=*", "group=ops"))
    .map(([resource, access, who]) => `topic.${resource}.consume.${access}.${who}`);
  const namesOf = (depth: number): string[] =>
    ["a", "b", "c"].flatMap((level) => [
      level,
      ...(depth > 1 ? namesOf(depth - 1).map((rest) => `${level}.${rest}`) : []),
    ]);
  const names = namesOf(4);
  let allowedPatterns = 0;
  fc.assert(
    fc.property(fc.array(rule, { maxLength: 6 }), pattern, (lines, wanted) => {
      const rights = new Rights(USERS[0], rulesOf(lines));
      const isAllowed = (name: string) => rights.to("consume", "topic", name).allowed;
      if (!isAllowed(wanted)) return;
      allowedPatterns++;
      expect(names.filter((name) => matchesPattern(wanted, name) && !isAllowed(name))).toEqual([]);
    }),
    { numRuns: 2000 },
  );
  expect(allowedPatterns).toBeGreaterThan(100);
});
