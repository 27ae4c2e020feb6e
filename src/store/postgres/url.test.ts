import { expect, test } from "vitest";
import { parseDatabaseUrl } from "./url.ts";

const sslModesOf = (url: string, variables = {}) =>
  parseDatabaseUrl(url, variables).connectionStrings.map((one) => /sslmode=([\w-]+)/.exec(one)![1]);

test("the place that messages name has no user, password or key", () => {
  const url = " PostgreSQL://ana:p@ss%2F@one:5432,[::1]/mq?password=other&sslkey=/keys/k&schema=eu_1\r\n";
  const { place, schema, connectionStrings } = parseDatabaseUrl(url, {});
  expect([place, schema]).toEqual(["postgres://one:5432,[::1]/mq?schema=eu_1", "eu_1"]);
  expect(connectionStrings.map((one) => one.split("?")[0])).toEqual([
    "postgres://ana:p@ss%2F@one:5432/mq",
    "postgres://ana:p@ss%2F@[::1]/mq",
  ]);
});

test("beyond this machine the server's certificate is checked, unless the URL or PGSSLMODE says otherwise", () => {
  expect(sslModesOf("postgres://db,localhost,127.0.0.2,[::1],%2Frun/mq")).toEqual([
    "verify-full",
    ...Array(4).fill("disable"),
  ]);
  expect(sslModesOf("postgres:///mq?host=/run/postgresql")).toEqual(["disable"]);
  expect(sslModesOf("postgres:///mq", { PGHOST: "db" })).toEqual(["verify-full"]);
  expect(sslModesOf("postgres://db/mq?sslmode=disable", { PGSSLMODE: "require" })).toEqual(["disable"]);
  expect(sslModesOf("postgres://db/mq", { PGSSLMODE: "require" })).toEqual(["require"]);
});

test.each([
  ["jdbc:postgresql://db/mq?password=hunter2", "must be like"],
  ["postgres://ana:hunter2/x@db/mq", "write / ? #"],
  ["postgres://ana:hunter2#x@db/mq", "write / ? #"],
  ["postgres://ana:hunter2/mq", "host or a port"],
  ["postgres://db/mq?password=x@hunter2", "write / ? #"],
  ["postgres://ana:hunter2@db:65536/mq", "host or a port"],
  ["postgres://ana:hunter2@db/mq?shema=eu", "not one of schema"],
  ['postgres://ana:hunter2@db/mq?schema=a";DROP', "lower-case letters"],
  ["postgres://ana:hunter2@db/mq?sslmode=prefer", "sslmode disable or"],
])("%s is refused, and is not repeated", (url, problem) => {
  expect(() => parseDatabaseUrl(url, {})).toThrow(problem);
  expect(() => parseDatabaseUrl(url, {})).not.toThrow("hunter2");
});
