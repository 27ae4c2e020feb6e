import { describe } from "vitest";
import { testLogContract } from "../../test/support/log-contract.ts";
import { testDirectory } from "../../test/support/test-directory.ts";
import { systemDisk } from "./disk.ts";
import { FileLog } from "./file-log.ts";
import { MemoryLog } from "./memory-log.ts";

describe("the file log", () => {
  testLogContract(async () => {
    const directory = testDirectory();
    return () => new FileLog({ disk: systemDisk, directory, durable: true });
  });
});

describe("the memory log", () => {
  testLogContract(async () => {
    const log = new MemoryLog({ usedBytes: 0, capacityBytes: 2 ** 30 });
    return () => log;
  });
});
