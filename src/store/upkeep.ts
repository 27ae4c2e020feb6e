// Keeps disk use in step with live data: compacts, checkpoints and drops segments, one job at a time.
// Each job waits until it will free more than it costs, so that its work is spread thin over the traffic.

import { MIB } from "../base/bytes.ts";
import type { Clock } from "../base/clock.ts";
import type { Area, Segment } from "./area.ts";
import type { BatchFormat, Position } from "./batch-format.ts";
import { checkpointBlocks, declaredTables } from "./checkpoint.ts";
import { Compaction, type CompactionContext, chooseVictims, isThin } from "./compaction.ts";
import type { Journal } from "./journal.ts";
import { keepSpilled } from "./keep-spilled.ts";
import type { Pressure } from "./pressure.ts";
import { PUT_ROW_BYTES } from "./records.ts";
import type { Table } from "./table.ts";

/** A quiet store tidies up for as little as this. */
const QUIET_WASTE_BYTES = MIB;
const MAX_BYTES_PER_COMPACTION = 256 * MIB;

export interface UpkeepOptions extends Omit<CompactionContext, "pause"> {
  readonly clock: Clock;
  readonly format: BatchFormat;
  readonly journal: Journal;
  readonly spill: Area;
  readonly pressure: Pressure;
  readonly segmentBytes: number;
  readonly checkpoint: Position;
}

export class Upkeep {
  readonly #options: UpkeepOptions;
  /** Replay begins in this segment, so it and all later ones are needed whatever they hold. */
  #replayFrom: number;
  #replayCostAtCheckpoint = 0;

  constructor(options: UpkeepOptions) {
    this.#options = options;
    this.#replayFrom = options.checkpoint.segment;
  }

  /** `thorough` is for a store that is quiet or short of space. */
  async run(thorough: boolean): Promise<void> {
    const { journal, spill, segmentBytes, tables } = this.#options;
    // Both jobs walk every row.
    const walkCost = tables.rowCount * PUT_ROW_BYTES;
    const worthwhile = Math.max(walkCost, thorough ? Math.min(segmentBytes, QUIET_WASTE_BYTES) : 2 * segmentBytes);

    // Under load the rest of a reused file is about to be written.
    const spaceOf = ({ log }: Area, { id, size }: Segment): number =>
      size + (thorough ? (log.slackBytes?.(id, size) ?? 0) : 0);

    await this.#dropUnused();
    for (const area of [journal, spill]) {
      const { size, liveBytes } = area.tail;
      if (thorough && spaceOf(area, area.tail) >= worthwhile / 2 && liveBytes * 2 < size) area.roll();
    }
    if (thorough) await this.#synced();
    for (const area of [journal, spill]) await this.#compact(area, worthwhile);

    const freed = sum(sealed(journal), (segment) =>
      segment.id >= this.#replayFrom && segment.liveRows === 0 ? spaceOf(journal, segment) : 0,
    );
    const replayCost = journal.replayCost - this.#replayCostAtCheckpoint;
    if (freed >= worthwhile || replayCost >= Math.max(walkCost, segmentBytes)) await this.#checkpoint();
    await this.#dropUnused();
    if (thorough) await journal.log.trim();
  }

  async keepSpilled(tables: readonly Table[]): Promise<void> {
    await this.#nextTurn();
    if (!(await keepSpilled({ ...this.#options, pause: this.#pause }, tables))) return;
    await this.#nextTurn();
    await this.#checkpoint();
  }

  async #compact(area: Area, worthwhile: number): Promise<void> {
    const thin = sealed(area).filter(isThin);
    if (sum(thin, ({ writtenBytes, liveBytes }) => writtenBytes - liveBytes) < worthwhile) return;
    const victims = chooseVictims(thin, Math.min(MAX_BYTES_PER_COMPACTION, this.#options.pressure.freeBytes / 2));
    if (victims.length > 0) await new Compaction({ ...this.#options, pause: this.#pause }, area, victims).run();
  }

  readonly #pause = async (): Promise<void> => {
    await this.#synced();
    await this.#nextTurn();
    while (this.#options.spill.backlogBytes > 0) await this.#options.wait((done) => this.#options.clock.after(1, done));
  };

  async #checkpoint(): Promise<void> {
    const { format, journal, tables } = this.#options;
    const position = journal.cut();
    const { replayCost } = journal;
    await journal.log.replaceCheckpoint(
      checkpointBlocks({
        salt: format.salt,
        position,
        tables: declaredTables(tables.byId),
        pause: () => this.#nextTurn(),
        synced: () => this.#synced(),
      }),
    );
    this.#replayFrom = position.segment;
    this.#replayCostAtCheckpoint = replayCost;
  }

  async #dropUnused(): Promise<void> {
    const { journal, spill } = this.#options;
    await this.#drop(spill, sealed(spill).filter(isUnused));
    const unused = sealed(journal).filter((segment) => segment.id < this.#replayFrom && isUnused(segment));
    if (unused.length === 0) return;
    // Until the removals are durable, a crash would bring their rows back.
    await this.#synced();
    await this.#drop(journal, unused);
  }

  async #drop(area: Area, segments: readonly Segment[]): Promise<void> {
    for (const segment of segments) if (area.segments.get(segment.id) === segment) await area.drop(segment);
  }

  #synced(): Promise<void> {
    return this.#options.wait((onSynced) => this.#options.journal.whenSynced({ onSynced }, 0));
  }

  #nextTurn(): Promise<void> {
    return this.#options.wait((done) => this.#options.clock.nextTurn(done));
  }
}

function sealed(area: Area): Segment[] {
  return [...area.segments.values()].filter((segment) => segment !== area.tail);
}

function isUnused(segment: Segment): boolean {
  return segment.liveRows === 0 && segment.holds === 0;
}

function sum(segments: readonly Segment[], measure: (segment: Segment) => number): number {
  return segments.reduce((total, segment) => total + measure(segment), 0);
}
