import { expect, test } from "vitest";
import { waybillCommand } from "../support/broker-process.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, runningBroker, waybill } from "./waybill-command.ts";

const sendAs = (login: string, port: number) =>
  waybill(["send", "orders", "x", "--url", `amqp://${login}@127.0.0.1:${port}`]);

test("users are added, changed and removed, with or without a running broker", async () => {
  const env = { WAYBILL_DATA: testDirectory() };
  await outputOf(["user", "add", "billing", "--password-stdin"], { env, input: "first secret\r\n" });
  const broker = await runningBroker(env.WAYBILL_DATA);
  const { amqp } = broker.ports;
  expect((await sendAs("billing:first%20secret", amqp)).code).toBe(0);

  await outputOf(["user", "passwd", "billing", "--password-stdin"], { env, input: "second-secret" });
  expectOneLineFailure(await sendAs("billing:first%20secret", amqp), 1, /password/);
  const byVariable = { WAYBILL_URL: `amqp://billing:second-secret@127.0.0.1:${amqp}` };
  expect(await outputOf(["receive", "orders"], { env: byVariable })).toBe("x");

  await outputOf(["user", "remove", "billing"], { env });
  expectOneLineFailure(await sendAs("billing:second-secret", amqp), 1, /password/);
  expect(broker.output()).not.toContain("secret");
});

test("a new broker accepts no well-known login, and no missing one", async () => {
  const { ports } = await runningBroker();
  for (const login of ["guest:guest", "admin:admin", ""]) {
    expectOneLineFailure(await sendAs(login, ports.amqp), 1, /password|log ?in/i);
  }
});

test("users added by several processes at once are all listed", async () => {
  const env = { WAYBILL_DATA: testDirectory() };
  expect(await waybill(["user", "list"], { env })).toMatchObject({ code: 0, stdout: "" });
  const add = (...args: string[]) => outputOf(["user", "add", ...args, "--password-stdin"], { env, input: "secret" });
  await Promise.all([add("shop"), add("ops", "--admin"), add("billing")]);
  expect(await outputOf(["user", "list"], { env })).toBe("billing\nops      admin\nshop\n");
  expect(JSON.parse(await outputOf(["user", "list", "--json"], { env })).users).toEqual([
    { name: "billing", groups: [], active: true },
    { name: "ops", groups: ["admin"], active: true },
    { name: "shop", groups: [], active: true },
  ]);
});

test("on a terminal the password is asked for twice and never shown", async () => {
  const env = { WAYBILL_DATA: testDirectory() };
  const launch = ["--import", "data:text/javascript,process.stdin.isTTY=true", waybillCommand];
  const add = (input: string) => waybill(["user", "add", "billing"], { env, launch, input });
  expect(await add("secret\rother\r")).toMatchObject({ code: 1, stderr: expect.stringContaining("differ") });
  expect(await add("sec\u0003")).toMatchObject({ code: 1, stderr: expect.stringContaining("nothing was changed") });
  expect(await add("secrex\u007ft\rsecret\r")).toMatchObject({
    code: 0,
    stdout: expect.not.stringContaining("secre"),
    stderr: "Password: \nPassword again: \n",
  });
  const { ports } = await runningBroker(env.WAYBILL_DATA);
  expect((await sendAs("billing:secret", ports.amqp)).code).toBe(0);
});

test.each([
  [["add", "mq.local", "--password-stdin"], /kept for the broker's own use/],
  [["add", "billing", "--password-stdin"], /A password must be one line of 1 to/],
  [["passwd", "nobody", "--password-stdin"], /no user "nobody"/],
  [["remove", "nobody"], /no user "nobody"/],
])("user %j fails with one line", async (args, message) => {
  expectOneLineFailure(await waybill(["user", ...args]), 1, message);
});
