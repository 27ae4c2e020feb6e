// What every place of look-up must do.

import { expect, test } from "vitest";
import type { Directory, DirectoryOptions } from "../../src/directory/index.ts";

/** Makes an empty place, and gives a way to open it any number of times. */
type NewPlace = () => Promise<(options?: DirectoryOptions) => Directory>;

const URL = "amqp://127.0.0.1:5672";
const failure = (code: string, text = /./) => ({ code, message: expect.stringMatching(text) });

export function testDirectoryContract(newPlace: NewPlace): void {
  test("what one program adds, another finds, lists and removes", async () => {
    const open = await newPlace();
    expect(await open().list()).toEqual([]);
    await open().add("jms/Orders", { type: "queue", name: "orders", description: "New orders" });
    await open().add("prices", { type: "topic", name: "prices.>" });
    await open().add("broker", { type: "factory", url: [URL, "amqps://[::1]"], defaults: { priority: 7 } });

    expect(await open().destination("jms/Orders")).toMatchObject({
      kind: "queue",
      name: "orders",
      description: "New orders",
    });
    expect(await open().destination("prices")).toMatchObject({ kind: "topic", name: "prices.>" });
    expect((await open().factory("broker")).options).toEqual({
      urls: [URL, "amqps://[::1]"],
      defaults: { priority: 7 },
    });
    await open().remove("prices");
    expect((await open().list()).map(({ name }) => name)).toEqual(["broker", "jms/Orders"]);
  });

  test("a name that is missing, taken or of another type is refused", async () => {
    const directory = (await newPlace())();
    await directory.add("Orders", { type: "queue", name: "orders" });
    for (const attempt of [directory.lookup("*"), directory.update("x", { name: "x" }), directory.remove("x")].map(
      (p) => p.catch((e) => e),
    )) {
      expect(await attempt).toMatchObject(failure("NOT_FOUND"));
    }
    await expect(directory.add("ORDERS", { type: "topic", name: "x" })).rejects.toMatchObject(failure("IN_USE"));
    await expect(directory.add("a  b", { type: "topic", name: "x" })).rejects.toMatchObject(failure("OBJECT_INVALID"));
    await expect(directory.factory("orders")).rejects.toMatchObject(failure("OBJECT_INVALID", /is a queue/));
  });

  test.each(['#a*(b)\\,+"<ü>;=', "null", "- x: [y]", "__proto__", "007", "日本 語"])("%s stays text", async (text) => {
    const directory = (await newPlace())();
    await directory.add(text, { type: "factory", url: URL, user: text, password: ` ${text} ` });
    expect(await directory.list({ passwords: true })).toEqual([
      { name: text, type: "factory", readOnly: false, attributes: { urls: [URL], user: text, password: ` ${text} ` } },
    ]);
    await directory.remove(text);
    expect(await directory.list()).toEqual([]);
  });

  test("an update changes what it names and nothing else, and an invalid one changes nothing", async () => {
    const directory = (await newPlace())();
    const attributes = async () => (await directory.describe("f", { passwords: true })).attributes;
    await directory.add("f", { type: "factory", url: URL, user: "a", clientId: "c" });
    await directory.update("f", { user: "A", password: "p", clientId: null });
    await expect(directory.update("f", { user: "b", url: null })).rejects.toMatchObject(failure("OBJECT_INVALID"));
    expect(await attributes()).toEqual({ urls: [URL], user: "A", password: "p" });
    await directory.update("f", { password: null });
    expect(await attributes()).toEqual({ urls: [URL], user: "A" });
  });

  test("writers at the same moment lose none of each other's changes", async () => {
    const open = await newPlace();
    const adds = await Promise.allSettled([1, 2, 3].map(() => open().add("f", { type: "factory", url: URL })));
    expect(adds.map((add) => (add.status === "rejected" ? add.reason.code : "")).sort()).toEqual([
      "",
      "IN_USE",
      "IN_USE",
    ]);
    const changes = { user: "u", password: "p", clientId: "c", description: "d", "defaults.priority": 1 };
    await Promise.all(Object.entries(changes).map(([key, value]) => open().update("f", { [key]: value })));
    expect((await open().describe("f", { passwords: true })).attributes).toEqual({ urls: [URL], ...changes });
  });

  test("B173, B174: overrides change an object that is looked up, unless it is read-only", async () => {
    const open = await newPlace();
    const directory = open({ env: { WAYBILL_OVERRIDE_USER: "env" }, overrides: { "*": { clientId: "code" } } });
    await directory.add("open", { type: "factory", url: URL, user: "stored" });
    await directory.add("fixed", { type: "factory", url: URL, user: "stored", readOnly: true });
    expect((await directory.factory("open")).options).toEqual({ urls: [URL], user: "env", clientId: "code" });
    expect((await directory.describe("open")).attributes.user).toBe("stored");
    expect((await directory.factory("fixed")).options).toEqual({ urls: [URL], user: "stored" });

    await expect(directory.update("fixed", { readOnly: false })).rejects.toMatchObject(failure("OBJECT_READ_ONLY"));
    await expect(directory.remove("fixed")).rejects.toMatchObject(failure("OBJECT_READ_ONLY"));
    await directory.update("fixed", { readOnly: false }, { force: true });
    expect((await directory.factory("fixed")).options.user).toBe("env");
  });
}
