// A part of the simulation: something that clients do, something that the model checks, or both.
// Each file in rules/ and features/ exports one as its default, and is found by being there.

import type { Backlog, ConsumerRequest, Delivery, Destination, Message, Moment } from "./records.ts";
import type { Simulation } from "./simulation.ts";

export interface Part {
  /** Left out of some seeds, so that the others meet in every mix and no excuse covers every run. */
  optional?: boolean;
  /** What it reports through `reach`. The test fails unless the seeds reach all of it. */
  reaches?: string[];
  /** Chooses the settings of a destination, before the first start. */
  configure?(destination: Destination): void;
  /** What a step may do, each with its weight. */
  actions?: [weight: number, act: () => unknown][];
  shapeMessage?(message: Message): void;
  /** Called once every part has shaped the message. */
  completeMessage?(message: Message): void;
  shapeConsumer?(request: ConsumerRequest, backlog: Backlog): void;
  onAnswer?(message: Message): void;
  /** A message reached a consumer or a browser. */
  onSight?(delivery: Delivery): void;
  /** A message reached a consumer. It is not yet in the records. */
  onDelivery?(delivery: Delivery): void;
  /** Called after each step's action, before the broker has had time for it. */
  afterStep?(): void;
  afterRestart?(): unknown;
  /** Whether the broker may refuse a send or a link to this destination in this way. */
  explainsRefusal?(condition: string, destination: Destination | undefined): boolean;
  /** Whether the broker may have taken the delivery back without telling the consumer. */
  mayHaveLapsed?(delivery: Delivery): boolean;
  /** Whether the backlog may have been keeping waiting messages from its consumers at that moment. */
  mayHaveHidden?(backlog: Backlog, moment: Moment): boolean;
  /** Why the message need not come from this backlog: the reason in the broker's count of discards, if it has one. */
  excuse?(message: Message, backlog: Backlog): string | undefined;
  /** Ends whatever would keep messages from being drained. */
  calmDown?(): unknown;
  /** Called once nothing moves any more, before the last consumers attach. */
  beforeDraining?(): unknown;
  /** Attaches diligent consumers to its backlogs, or frees more for them. Called until nothing more arrives. */
  drain?(): unknown;
  /** Judges the whole history, once everything has been drained. */
  audit?(): unknown;
  /** Removes what the part has made, so that the broker can fall idle. */
  cleanUp?(): unknown;
  /** Called last, when the clients have long gone. */
  whenIdle?(): unknown;
}

export type PartMaker = (simulation: Simulation) => Part;

export const partMakers = Object.values<PartMaker>(
  import.meta.glob(["./features/*.ts", "./rules/*.ts"], { eager: true, import: "default" }),
);
