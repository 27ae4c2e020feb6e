import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { expectOneLineFailure, outputOf, waybill } from "./waybill-command.ts";

test("--version gives the package's version", async () => {
  expect(await outputOf(["--version"])).toBe(`${manifest.version}\n`);
});

test("the commands are listed on request, and when none is given", async () => {
  const help = await outputOf(["--help"]);
  expect(help).toMatch(/start.*send.*receive.*user/s);
  expect(await waybill([])).toMatchObject({ code: 2, stderr: help });
});

test("every command is listed under a heading", async () => {
  expect(await outputOf(["help"])).toMatch(/^(?!.*^Commands:).*^To begin with:\n {2}start /ms);
});

test("help goes as deep as the words that follow it", async () => {
  expect(await outputOf(["help", "queue", "create"])).toContain("Usage: waybill queue create [options] <name>");
});

test.each([
  [["status"], /did you mean broker show\?/],
  [["stop"], /did you mean broker stop\?/],
  [["queue", "list", "--bogus"], /See `.* help queue list`/],
  [["sned"], /unknown command 'sned' \(did you mean send\?\)/],
  [["\u001b[2J\n"], /unknown command '\\u001b\[2J\\u000a'/],
  [["send"], /missing required argument 'address'/],
  [["send", "orders", "two", "words"], /too many arguments/],
  [["send", "orders", "x", "--data", ""], /cannot be empty/],
  [["send", "orders", "x", "--data", "d", "--url", "u"], /cannot be used with/],
  [["send", "orders", "x", "--url", "no url"], /is malformed. Write amqp:/],
  [["send", "orders", "x", "--url", "amqp://user:secret@localhost/orders"], /^(?!.*secret).*must end after the port/],
  [["send", "orders", "x", "--lines"], /A body cannot be given with/],
  [["send", "orders", "--lines", "--message-id", "m"], /cannot share/],
  [["send", "orders", "x", "-p", "total"], /Write name=value/],
  [["send", "orders", "x", "-p", "total:integer=1"], /no type "integer"/],
  [["send", "orders", "x", "-p", "total:int=1.5"], /not of the type int/],
  [["receive", "orders", "--selector", " "], /cannot be empty/],
  [["receive", "orders", "--count", "0"], /at least 1/],
  [["receive", "orders", "--timeout", "5"], /with its unit/],
  [["user", "list", "--url", "u"], /is malformed.*WAYBILL_ADMIN_URL/],
  [["user", "add", "billing"], /no terminal.*--password-stdin/],
])("%j is bad usage", async (args, message) => expectOneLineFailure(await waybill(args), 2, message));

test("with --json a failure is a JSON object with a code", async () => {
  const { code, stdout, stderr } = await waybill(["send", "orders", "x", "--json"]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(JSON.parse(stderr)).toEqual({ error: { code: "CONNECTION_FAILED", message: expect.any(String) } });
});
