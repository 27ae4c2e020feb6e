import { expect, test } from "vitest";
import { createLogger, type LoggerOptions } from "./logger.ts";

const HOSTILE = "a\nb\u001b[2J\u009b\u202e %s";

function capture(options: LoggerOptions) {
  const lines: string[] = [];
  return { lines, logger: createLogger(options, { write: (line) => lines.push(line) }) };
}

test("a text entry is the time, the level, the message and its fields", () => {
  const { lines, logger } = capture({ level: "info", format: "text" });
  logger.debug({}, "Below the level");
  logger.warn({ peer: "127.0.0.1:4000", user: "x admin=true", count: 3 }, "Login refused");
  expect(lines).toEqual([
    expect.stringMatching(/^\d{4}-\S+Z WARN {2}Login refused peer=127.0.0.1:4000 user="x admin=true" count=3\n$/),
  ]);
});

test.each(["text", "json"] as const)(
  "a %s entry is one printable line, with errors and without passwords",
  (format) => {
    const { lines, logger } = capture({ level: "info", format });
    logger.error({ queue: HOSTILE, error: new Error("the disk is gone"), password: "secret" }, HOSTILE);
    expect(lines).toEqual([expect.stringMatching(/^[ -~]+\n$/)]);
    expect(lines[0]).toContain("the disk is gone");
    expect(lines[0]).not.toContain("secret");
  },
);

test("a JSON entry keeps its text exactly", () => {
  const { lines, logger } = capture({ level: "debug", format: "json" });
  logger.debug({ queue: HOSTILE }, HOSTILE);
  expect(JSON.parse(lines[0]!)).toEqual({ level: "debug", time: expect.any(String), queue: HOSTILE, msg: HOSTILE });
});
