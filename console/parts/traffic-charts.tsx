// The charts that the broker and each destination have in common.

import type { ItemOf } from "../state/api.ts";
import type { Sample } from "../state/samples.ts";
import { Chart, type Line } from "./chart.tsx";
import { ageOf } from "./figures.tsx";

type Figures = ItemOf<"queue.list">;

interface Props<Keys extends keyof Figures, More = unknown> {
  readonly samples: readonly Sample<Pick<Figures, Keys> & More>[];
  readonly spanMs: number;
}

export function RateChart(props: Props<"inPerSecond" | "outPerSecond">) {
  return (
    <Chart
      {...props}
      title="Message rates"
      unit="rate"
      lines={[
        { label: "In", colour: "blue", value: (sample) => sample.inPerSecond },
        { label: "Out", colour: "green", value: (sample) => sample.outPerSecond },
      ]}
    />
  );
}

/** `part` is some of the messages. */
export function DepthChart<More>({ part, ...props }: Props<"messages", More> & { part: Line<More> }) {
  return (
    <Chart<Pick<Figures, "messages"> & More>
      {...props}
      title="Depth"
      unit="count"
      lines={[{ label: "Messages", colour: "violet", value: (sample) => sample.messages }, part]}
    />
  );
}

export function AgeChart(props: Props<"oldestSince">) {
  return (
    <Chart
      {...props}
      title="Oldest message"
      unit="age"
      lines={[{ label: "Age", colour: "amber", value: ({ oldestSince, now }) => ageOf(oldestSince, now) }]}
    />
  );
}
