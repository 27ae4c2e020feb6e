// Takes backups of simulated brokers, and starts others from them.

import { Readable } from "node:stream";
import { decodeArchive } from "../../src/backup/archive.ts";
import { BackupReader } from "../../src/backup/restore.ts";
import { backUp } from "../../src/backup/take.ts";
import type { Clock } from "../../src/base/clock.ts";
import { FileLog } from "../../src/store/file-log.ts";
import type { Log } from "../../src/store/log.ts";
import { Random } from "./random.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { SimulatedClock } from "./simulated-clock.ts";
import { SimulatedDisk } from "./simulated-disk.ts";

export async function collect(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const parts: Buffer[] = [];
  for await (const chunk of chunks) parts.push(chunk);
  return Buffer.concat(parts);
}

export const backupOf = (broker: SimulatedBroker) => broker.clock.finish(collect(backUp(broker.core.store, undefined)));

export const blocksOf = (archive: Buffer) => decodeArchive(Readable.from([archive]), "The backup");

export const journalOn = (disk: SimulatedDisk) => new FileLog({ disk, directory: "/journal", durable: true });

/** On a disk of its own, whose power is cut as soon as the restore has ended. */
export async function brokerFrom(blocks, settings = {}): Promise<SimulatedBroker> {
  const clock = new SimulatedClock();
  const disk = new SimulatedDisk(clock, new Random(1));
  await clock.finish(restoreInto(journalOn(disk), blocks, clock));
  return SimulatedBroker.start({ settings, disk: (newClock, random) => disk.afterPowerCut(newClock, random) });
}

export function restoreInto(log: Log, blocks: AsyncIterable<Block>, clock?: Clock): Promise<void> {
  return BackupReader.read(blocks, (backup) => backup.restoreInto(log, clock));
}
