import { expect, test } from "vitest";
import { parseBrokerUrl } from "./find-broker.ts";

test.each([
  ["amqp://localhost", { host: "localhost", port: 5672 }],
  ["AMQP://[::1]:5673/", { host: "::1", port: 5673 }],
  ["amqp://a%40b:p%2Fw@rd@localhost:1", { host: "localhost", port: 1, user: "a@b", password: "p/w@rd" }],
])("%s is understood", (url, address) => expect(parseBrokerUrl(url)).toEqual(address));

test.each([
  "localhost:5672",
  "amqps://user:secret@localhost",
  "amqp://user:secret@localhost/orders",
  "amqp://user:secret/1@localhost",
  "amqp://user:12#secret@localhost",
  "amqp://user:secret%@localhost",
])("%s is refused without repeating its password", (url) => {
  expect(() => parseBrokerUrl(url)).toThrow(
    expect.objectContaining({ code: "USAGE", message: expect.not.stringContaining("secret") }),
  );
});
