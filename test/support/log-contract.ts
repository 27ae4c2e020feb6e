// What every log must do.

import { expect, test } from "vitest";
import { CHECKPOINT, type Log } from "../../src/store/log.ts";

export async function* blocks(...texts: (string | Error)[]) {
  for (const text of texts) {
    if (text instanceof Error) throw text;
    yield Buffer.from(text);
  }
}

export async function read(log: Log, segment: number, offset: number, count: number): Promise<string> {
  const target = Buffer.alloc(count);
  return target.toString("latin1", 0, await log.read(segment, offset, target));
}

/** `storage` makes a new place, and returns a function that gives a log on it each time. */
export function testLogContract(storage: () => Promise<() => Log | Promise<Log>>): void {
  test("reads across appends, and still has them when opened again", async () => {
    const open = await storage();
    const log = await open();
    expect(await log.open()).toEqual({ sizes: new Map(), newest: 0 });
    await log.append(1, 0, [Buffer.alloc(log.alignment - 2, "a"), Buffer.from("bc")]);
    await log.append(1, log.alignment, [Buffer.alloc(log.alignment, "d")]);
    await log.append(2, 0, [Buffer.alloc(log.alignment, "e")]);
    await log.close();

    const again = await open();
    const { sizes, newest } = await again.open();
    expect([[...sizes.keys()].sort(), newest]).toEqual([[1, 2], 2]);
    expect(await read(again, 1, log.alignment - 3, 5)).toBe("abcdd");
    expect(await read(again, 2, sizes.get(2)! - 1, 5)).toHaveLength(1);
    await again.close();
  });

  test("forgets a dropped segment", async () => {
    const open = await storage();
    const log = await open();
    await log.open();
    for (const segment of [1, 2]) await log.append(segment, 0, [Buffer.alloc(log.alignment, "old")]);
    await log.drop(1);
    await log.append(3, 0, [Buffer.alloc(log.alignment, "new")]);
    expect(await read(log, 3, 0, 3)).toBe("new");
    await log.close();
    const again = await open();
    expect([...(await again.open()).sizes.keys()].sort()).toEqual([2, 3]);
    await again.close();
  });

  test("replaces its checkpoint whole or not at all", async () => {
    const log = await (await storage())();
    await log.open();
    await log.replaceCheckpoint(blocks("a long ", "first one"));
    expect(await read(log, CHECKPOINT, 0, 100)).toBe("a long first one");
    await expect(log.replaceCheckpoint(blocks("half", new Error("stopped")))).rejects.toThrow("stopped");
    expect(await read(log, CHECKPOINT, 0, 100)).toBe("a long first one");
    await log.replaceCheckpoint(blocks("second"));
    expect(await read(log, CHECKPOINT, 0, 100)).toBe("second");
    await log.close();
  });
}
