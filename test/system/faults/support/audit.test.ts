import { expect, test } from "vitest";
import { Audit, bodyOf } from "./audit.ts";

test("the audit finds each kind of broken promise", () => {
  const audit = new Audit();
  const see = (id: string, body = bodyOf(id, 9)) =>
    audit.see({ id, body, isMarked: false, address: "q", subscription: "" });
  const [late, twice, refused, back, damaged] = Array.from({ length: 5 }, () => audit.issue("q", 9));
  audit.confirmed(audit.issue("q", 9));
  audit.voided(refused);
  audit.consumed(back);
  for (const id of [twice, twice, late, refused, back, "other#0"]) see(id);
  see(damaged, "x");
  expect(audit.findings()).toEqual([
    "q#1 from q came again unmarked",
    "q#0 from q came after #1",
    "q#2 from q came though it was void",
    "q#3 from q came though it was consumed",
    "other#0 from q was never sent",
    "q#4 from q is damaged",
    "q#5 is lost",
  ]);
});
