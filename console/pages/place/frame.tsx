// What the pages of a queue, a topic and a subscription share: their tabs, and the figures on the first of them.

import type { ComponentChildren, VNode } from "preact";
import { capitalised } from "../../../src/management/words.ts";
import { NoData, Tile } from "../../parts/basics.tsx";
import { ageOf, ageText, countText, shortText, sizeText } from "../../parts/figures.tsx";
import { Choices, Page } from "../../parts/page.tsx";
import type { ItemOf } from "../../state/api.ts";
import { linkTo } from "../../state/location.ts";
import { linkToPlace, type Place } from "../../state/places.ts";
import type { Sample } from "../../state/samples.ts";

type Holdings = Pick<
  ItemOf<"queue.list">,
  "messages" | "bytes" | "unsettled" | "parked" | "consumers" | "backupConsumers" | "oldestSince"
>;

export interface Tab {
  /** Empty for the first. */
  readonly path: string;
  readonly count?: number;
  readonly content: VNode;
}

interface FrameProps {
  readonly place: Place;
  readonly title: string;
  readonly error: Error | undefined;
  readonly current: string | undefined;
  /** Undefined until the broker has described the place. */
  readonly tabs: readonly Tab[] | undefined;
  readonly about?: ComponentChildren;
  readonly badges?: ComponentChildren;
  readonly actions?: ComponentChildren;
}

export function Frame({ place, error, current, tabs, ...page }: FrameProps) {
  const parent = { title: `${capitalised(place.kind)}s`, href: linkTo([`${place.kind}s`]) };
  const shown = tabs?.find(({ path }) => path === current) ?? tabs?.[0];
  const choices = tabs?.map((tab) => ({
    title: capitalised(tab.path || "status"),
    href: linkToPlace(place, tab.path),
    isCurrent: tab === shown,
    count: tab.count ? shortText(tab.count) : undefined,
  }));
  return (
    <Page {...page} parent={parent}>
      {choices && <Choices label="Tabs" kind="tabs" of={choices} />}
      {shown?.content ?? <NoData error={error} />}
    </Page>
  );
}

export function HoldingTiles({ of, children }: { of: Holdings; children?: ComponentChildren }) {
  return (
    <div class="tiles">
      <Tile label="Messages" value={countText(of.messages)} note={sizeText(of.bytes)} />
      <Tile label="Unsettled" value={countText(of.unsettled)} note="out with consumers" />
      <Tile
        label="Oldest message"
        value={of.oldestSince === undefined ? "–" : ageText(ageOf(of.oldestSince))}
        note="of those that are due"
      />
      <Tile label="Consumers" value={countText(of.consumers)} note={`${countText(of.backupConsumers)} as backup`} />
      {children}
    </div>
  );
}

/** The broker keeps no history of single places, so their charts begin short and widen as they fill. */
export function spanOf(samples: readonly Sample<unknown>[]): number {
  const covered = samples.length === 0 ? 0 : samples.at(-1)!.now - samples[0]!.now;
  return [60_000, 120_000, 300_000].find((span) => span >= covered) ?? 900_000;
}

export const UNSETTLED = { label: "Unsettled", colour: "blue", value: (sample: Holdings) => sample.unsettled } as const;
