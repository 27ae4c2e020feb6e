import { resolve } from "node:path";
import { expect, test } from "vitest";
import { commandHint, commandName } from "./command-hints.ts";

test.each([
  [resolve("bin/waybill.js"), { npm_command: "start" }, "node bin/waybill.js"],
  ["/opt/my tools/bin/waybill.js", {}, "node '/opt/my tools/bin/waybill.js'"],
  ["/usr/local/bin/waybill", { PATH: "/usr/bin:/usr/local/bin" }, "waybill"],
  [resolve("node_modules/.bin/waybill"), { npm_command: "exec" }, "npx waybill"],
  [resolve("node_modules/.bin/waybill"), { PATH: "/usr/bin" }, "./node_modules/.bin/waybill"],
])("run as %s with %j, the command is `%s`", (script, env, name) => expect(commandName(script, env)).toBe(name));

test("a hint names the data directory only when it is not the default, as one shell word", () => {
  expect(commandHint("start", "./data")).toMatch(/ start$/);
  expect(commandHint("start", "it's $HOME")).toBe(`${commandName()} start --data 'it'\\''s $HOME'`);
});
