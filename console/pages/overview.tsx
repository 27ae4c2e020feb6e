// The broker at a glance.

import { CircleCheck, Send } from "lucide-preact";
import { useMemo } from "preact/hooks";
import { counted } from "../../src/base/text.ts";
import { openSend } from "../dialogs/send.tsx";
import { Badge, Button, Empty, Loading, State, Tile } from "../parts/basics.tsx";
import { Chart } from "../parts/chart.tsx";
import { ageOf, ageText, countText, rateText, sizeText } from "../parts/figures.tsx";
import { Card, Choices, Page } from "../parts/page.tsx";
import { Listing } from "../parts/table.tsx";
import { AgeChart, DepthChart, RateChart } from "../parts/traffic-charts.tsx";
import type { OutputOf } from "../state/api.ts";
import { type Totals, totals } from "../state/broker.ts";
import { useCell } from "../state/cell.ts";
import { linkTo, linkWith, useLocation } from "../state/location.ts";
import { isDeadMessages } from "../state/places.ts";
import { useList, useQuery } from "../state/query.ts";
import { useSamples } from "../state/samples.ts";
import { destinationColumns } from "./destinations.tsx";

type Figures = OutputOf<"broker.history">["samples"][number];

const SPANS = new Map([
  ["5min", 300_000],
  ["15min", 900_000],
  ["1h", 3_600_000],
]);
const PRESSURE_TONES = { green: "good", yellow: "warn", orange: "warn", red: "bad" } as const;
const MOST_WAITING = 5;
/** The history fills in what a hidden tab has missed. */
const HISTORY_MS = 30_000;

export function Overview() {
  const broker = useCell(totals);
  const { span = "" } = useLocation().parameters;
  const chosen = SPANS.has(span) ? span : "5min";
  const spans = [...SPANS.keys()].map((title) => ({
    title,
    href: linkWith({ span: title }),
    isCurrent: title === chosen,
  }));
  return (
    <Page
      title="Overview"
      badges={broker && <State is={broker.state} />}
      about={
        broker &&
        `Waybill ${broker.version}, ${broker.node === undefined ? "" : `the whole cluster. Node ${broker.node} is `}up for ${ageText(broker.now - broker.startedAt)}`
      }
      actions={[
        <Choices label="Time shown" kind="segments" of={spans} />,
        <Button icon={Send} onClick={() => openSend()}>
          Send a message
        </Button>,
      ]}
    >
      {broker ? [<Tiles broker={broker} />, <Charts broker={broker} spanMs={SPANS.get(chosen)!} />] : <Loading />}
      <LongestWaiting />
    </Page>
  );
}

function Tiles({ broker }: { broker: Totals }) {
  const queuesBy = (sort: string) => linkTo(["queues"], { sort });
  const dropped = Object.values(broker.discarded).reduce((sum, count) => sum + count, 0);
  return (
    <div class="tiles">
      <Tile
        label="Messages"
        value={countText(broker.messages)}
        note={sizeText(broker.bytes)}
        href={queuesBy("messages")}
      />
      <Tile
        label="In"
        value={`${rateText(broker.inPerSecond)}/s`}
        note={`${countText(broker.messagesIn)} in all`}
        href={queuesBy("rate")}
      />
      <Tile
        label="Out"
        value={`${rateText(broker.outPerSecond)}/s`}
        note={`${countText(broker.messagesOut)} in all`}
        href={queuesBy("rate")}
      />
      <Tile
        label="Oldest message"
        value={broker.oldestSince === undefined ? "–" : ageText(ageOf(broker.oldestSince))}
        note="not counting the dead"
        href={queuesBy("age")}
      />
      <Tile
        label="Dead letters"
        value={countText(broker.deadMessages)}
        note={`${countText(dropped)} discarded`}
        tone={broker.deadMessages > 0 && "bad"}
        href={linkTo(["dead-letters"])}
      />
      <Tile
        label="Connections"
        value={countText(broker.connections)}
        note={counted(broker.transactions, "transaction")}
        href={linkTo(["connections"])}
      />
    </div>
  );
}

function Charts({ broker, spanMs }: { broker: Totals; spanMs: number }) {
  const history = useQuery("broker.history", {}, HISTORY_MS).data?.samples;
  const seen = useSamples<Figures>("broker", broker);
  const samples = useMemo(() => {
    const lastKept = history?.at(-1)?.now ?? 0;
    return [...(history ?? []), ...seen.filter(({ now }) => now > lastKept)];
  }, [history, seen]);
  const shared = { samples, spanMs };
  const { pressure, memoryShare, diskFreeBytes } = broker;
  return (
    <div class="charts">
      <RateChart {...shared} />
      <DepthChart<Figures>
        {...shared}
        part={{ label: "Dead", colour: "red", value: (sample) => sample.deadMessages }}
      />
      <AgeChart {...shared} />
      <Chart
        {...shared}
        title="Memory"
        unit="bytes"
        badge={
          <Badge tone={PRESSURE_TONES[pressure]}>
            {pressure} · {Math.round(100 * memoryShare)}%
          </Badge>
        }
        lines={[{ label: "Used", colour: "blue", value: (sample) => sample.memoryUsedBytes }]}
      />
      <Chart
        {...shared}
        title="Disk"
        unit="bytes"
        badge={<Badge>{sizeText(diskFreeBytes)} free</Badge>}
        lines={[
          { label: "Used", colour: "blue", value: (sample) => sample.diskUsedBytes },
          { label: "By messages", colour: "violet", value: (sample) => sample.diskLiveBytes },
        ]}
      />
      <Chart
        {...shared}
        title="Connections"
        unit="count"
        lines={[{ label: "Open", colour: "green", value: (sample) => sample.connections }]}
      />
    </div>
  );
}

function LongestWaiting() {
  const list = useList("queue.list", { sort: "age", limit: MOST_WAITING + 1 });
  const items = list.data?.items
    .filter(({ name, oldestSince }) => oldestSince !== undefined && !isDeadMessages({ kind: "queue", name }))
    .slice(0, MOST_WAITING);
  return (
    <Card title="Waiting longest" actions={<a href={linkTo(["queues"], { sort: "age" })}>All queues</a>}>
      <Listing
        label="Waiting longest"
        list={{ ...list, data: items && { items }, forward: undefined }}
        columns={destinationColumns("queue")}
        keyOf={({ name }) => name}
        empty={<Empty icon={CircleCheck} title="No queue has a message waiting" />}
      />
    </Card>
  );
}
