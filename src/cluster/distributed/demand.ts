// What the nodes tell each other so that producers choose well: which members have consumers, and which stores are full.
// It may be a moment out of date. That costs some balance and never a message, since consumers reach every member.

import { coalesce, type Task } from "../../base/clock.ts";
import type { MirroredSpace } from "../database/registry.ts";
import type { FrontOptions } from "../front/context.ts";
import type { Place } from "../front/place.ts";

/** One node's. */
interface Notice {
  /** By address, the members that its consumers count for. */
  readonly homes: Readonly<Record<string, readonly string[]>>;
  readonly full: readonly string[];
}

export class Demand {
  readonly stop: Task;
  readonly #options: FrontOptions;
  readonly #space: MirroredSpace<Notice>;
  readonly #places: ReadonlySet<Place>;
  readonly #onChange: (place: Place) => void;
  readonly #publishSoon: Task;
  #isWriting = false;

  constructor(options: FrontOptions, places: ReadonlySet<Place>, onChange: (place: Place) => void) {
    this.#options = options;
    this.#space = options.registry.space("demand");
    this.#places = places;
    this.#onChange = onChange;
    this.#publishSoon = coalesce(options.clock, () => this.publish());
    this.stop = this.#space.watch((_, fact, before) => {
      const differ = (part: (notice: Notice) => unknown) =>
        JSON.stringify(fact && part(fact.value)) !== JSON.stringify(before && part(before.value));
      const affectsAll = differ(({ full }) => full);
      for (const place of [...places]) if (affectsAll || differ(({ homes }) => homes[place.address])) onChange(place);
    });
  }

  /** The members that have consumers. */
  of(place: Place): Set<string> {
    const shards = homesOf(place);
    for (const { key, value } of this.#space.entries()) {
      if (key !== this.#options.view.self) for (const shard of value.homes[place.address] ?? []) shards.add(shard);
    }
    return shards;
  }

  isFull(shard: string): boolean {
    const owner = this.#options.view.shards.get(shard)?.owner;
    return owner !== undefined && (this.#space.peek(owner)?.value.full.includes(shard) ?? false);
  }

  /** A consumer of this node has come, gone or moved. */
  review(place: Place): void {
    const wanted = this.of(place);
    if (place.candidates.some(({ shard, hasConsumer }) => hasConsumer !== wanted.has(shard))) this.#onChange(place);
    this.#publishSoon();
  }

  publish(): void {
    if (this.#isWriting) return;
    const { self, local } = this.#options.view;
    const homes = Array.from(this.#places, (place) => [place.address, [...homesOf(place)].sort()] as const);
    const full = [...local.values()].filter(({ router: { store } }) => store.pressure.refusal !== undefined);
    const notice: Notice = {
      homes: Object.fromEntries(homes.filter(([, shards]) => shards.length > 0)),
      full: full.map(({ name }) => name),
    };
    const fact = this.#space.peek(self);
    if (textOf(notice) === textOf(fact?.value ?? { homes: {}, full: [] })) return;
    const tie = { onLost() {} };
    const done = (): void => {
      this.#isWriting = false;
    };
    this.#isWriting = true;
    if (fact === undefined) this.#space.claim(self, notice, done, tie);
    else this.#space.replace(self, fact.version, notice, done, tie);
  }
}

function homesOf({ links }: Place): Set<string> {
  const shards = new Set<string>();
  for (const { home } of links) if (home !== undefined) shards.add(home);
  return shards;
}

/** The database may give keys back in another order. */
function textOf({ homes, full }: Notice): string {
  return JSON.stringify([Object.entries(homes).sort(), full]);
}
