import { expect, test } from "vitest";
import { findKey, variableName } from "./setting-keys.ts";
import { knownKeys, resolveSettings, type SettingsInput } from "./settings.ts";

test("by default the broker listens on loopback and lets no stranger in", () => {
  expect(resolveSettings()).toMatchObject({
    services: { amqp: { host: "127.0.0.1", port: 5672, allowAnonymous: false, allowPlainTextPasswords: false } },
    limits: { maxMessageSize: 70 * 2 ** 20 },
    delivery: { maxAttempts: 10 },
  });
});

test("resolved settings resolve to themselves", () => {
  const settings = resolveSettings({ services: { amqp: { idleTimeout: "2min" } }, store: { segmentSize: "64k" } });
  expect(settings.services.amqp.idleTimeout).toBe(120_000);
  expect(settings.store.segmentSize).toBe(65_536);
  expect(resolveSettings(settings)).toEqual(settings);
});

test("a key given as undefined takes its default", () => {
  expect(resolveSettings({ log: undefined, store: { cacheSize: undefined } })).toEqual(resolveSettings());
});

test.each([
  [{ services: { amqp: { prot: 1 } } }, 'no setting "services.amqp.prot". Did you mean services.amqp.port?'],
  [{ services: { amqp: { port: 65536 } } }, 'port is "65536", but must be a whole number from 0 to 65535'],
  [{ services: { amqp: { host: "localhost:5672" } } }, "without a port"],
  [{ services: { amqp: { host: "" } } }, "host is empty"],
  [{ services: { amqp: { handshakeTimeout: 0 } } }, "more than 0"],
  [{ services: { amqp: { allowAnonymous: "maybe" } } }, "must be true or false"],
  [{ store: { segmentSize: "63k" } }, "a size from 64KiB to 1GiB"],
  [{ store: { cacheSize: "1m" } }, "a size of at least 8MiB"],
  [{ log: { level: "loud" } }, "debug, info, warn or error"],
  [{ delivery: { maxAttempts: 2001 } }, "from 1 to 2000"],
  [{ destinations: [{ nme: "a" }] }, 'destinations entry 1: there is no setting "nme". Did you mean name?'],
  [{ destinations: [null] }, "destinations entry 1: the entry must be an object"],
  [{ profiles: { name: "a" } }, "profiles must be a list"],
  [{ log: "debug" }, "log must be an object"],
])("%j is refused with its cause", (input, message) => {
  expect(() => resolveSettings(input as SettingsInput)).toThrow(message);
});

test("no two keys are alike once case and separators are set aside", () => {
  for (const known of knownKeys) {
    expect(findKey(knownKeys, variableName(known.key).replace("WAYBILL_", ""))).toBe(known);
  }
});
