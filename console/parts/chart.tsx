// A live chart of a few figures over time. Its legend has the latest values, or those under the pointer.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { useCell } from "../state/cell.ts";
import type { Sample } from "../state/samples.ts";
import { theme } from "../state/theme.ts";
import { ageText, clockText, countText, rateText, shortText, sizeText } from "./figures.tsx";

const steps = (bases: number[], factors: number[]) => bases.flatMap((base) => factors.map((factor) => base * factor));
const DECIMAL = steps([1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9], [1, 2, 5]);
const BINARY = steps([2 ** 10, 2 ** 20, 2 ** 30, 2 ** 40], [1, 2, 5, 10, 20, 50, 100, 200, 512]);
const SPANS = [
  ...steps([1000, 60_000], [1, 2, 5, 10, 15, 20, 30]),
  ...steps([3_600_000], [1, 2, 6, 12, 24, 48, 240, 2400]),
];

/** `least` is the top of an axis on which everything is zero. */
const UNITS = {
  count: { text: countText, tick: shortText, ticks: DECIMAL, least: 4 },
  rate: { text: (rate: number) => `${rateText(rate)}/s`, tick: shortText, ticks: DECIMAL, least: 4 },
  bytes: { text: sizeText, tick: (bytes: number) => sizeText(bytes).replace(".0", ""), ticks: BINARY, least: 4096 },
  age: { text: ageText, tick: ageText, ticks: SPANS, least: 4000 },
};

/** Where samples are further apart than this, nobody was looking, and no line is drawn. */
const GAP_MS = 20_000;
const FONT = "11px Inter, system-ui, sans-serif";

export interface Line<Figures> {
  readonly label: string;
  readonly colour: "blue" | "green" | "amber" | "violet" | "red";
  value(sample: Sample<Figures>): number;
}

interface ChartProps<Figures> {
  readonly title: string;
  readonly unit: keyof typeof UNITS;
  readonly lines: readonly Line<Figures>[];
  readonly samples: readonly Sample<Figures>[];
  readonly spanMs: number;
  readonly badge?: ComponentChildren;
}

export function Chart<Figures>({ title, unit, lines, samples, spanMs, badge }: ChartProps<Figures>) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [pointedAt, setPointedAt] = useState<number | undefined>(undefined);
  const colours = useCell(theme);

  useLayoutEffect(() => {
    const element = box.current!;
    const made = new uPlot(optionsOf(element, unit, lines, setPointedAt), [[], ...lines.map(() => [])], element);
    const watcher = new ResizeObserver(() =>
      made.setSize({ width: element.clientWidth, height: element.clientHeight }),
    );
    watcher.observe(element);
    plot.current = made;
    return () => {
      watcher.disconnect();
      made.destroy();
    };
  }, [colours]);

  useLayoutEffect(() => {
    const max = samples.at(-1)?.now;
    if (max === undefined) return;
    const made = plot.current!;
    made.batch(() => {
      made.setData(columnsOf(samples, lines), false);
      made.setScale("x", { min: max - spanMs, max });
    });
  }, [samples, spanMs, colours]);

  const pointed = samples.find(({ now }) => now === pointedAt);
  const shown = pointed ?? samples.at(-1);
  return (
    <section class="card chart" aria-label={title}>
      <div class="chart-head">
        <h2>{title}</h2>
        {pointed ? <time>{clockText(pointed.now)}</time> : badge}
      </div>
      <ul class="legend">
        {lines.map(({ label, colour, value }) => (
          <li key={label} class={colour}>
            {label} <strong>{shown && UNITS[unit].text(value(shown))}</strong>
          </li>
        ))}
      </ul>
      <div ref={box} class="plot" aria-hidden />
    </section>
  );
}

function columnsOf<Figures>(samples: readonly Sample<Figures>[], lines: readonly Line<Figures>[]): uPlot.AlignedData {
  const points = samples.flatMap((sample, i) => {
    const point = { time: sample.now, sample };
    const isAfterGap = i > 0 && sample.now - samples[i - 1]!.now > GAP_MS;
    return isAfterGap ? [{ time: sample.now - 1, sample: undefined }, point] : [point];
  });
  const values = lines.map(({ value }) => points.map(({ sample }) => (sample ? value(sample) : null)));
  return [points.map(({ time }) => time), ...values];
}

function optionsOf<Figures>(
  element: HTMLElement,
  unit: keyof typeof UNITS,
  lines: readonly Line<Figures>[],
  onPoint: (time: number | undefined) => void,
): uPlot.Options {
  const style = getComputedStyle(element);
  const colourOf = (name: string) => style.getPropertyValue(`--${name}`).trim();
  const { tick, ticks, least } = UNITS[unit];
  const axis = { stroke: colourOf("muted"), font: FONT, ticks: { show: false } };
  const timeTicks: uPlot.Axis.Values = (_, times, __, ___, step) =>
    times.map((time) => clockText(time).slice(0, step < 60_000 ? undefined : -3));
  return {
    width: element.clientWidth,
    height: element.clientHeight,
    ms: 1,
    padding: [8, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: "time" }, points: { size: 6 } },
    scales: { y: { range: (_, __, max) => [0, Math.max(least, (max ?? 0) * 1.15)] } },
    axes: [
      { ...axis, size: 24, space: 60, incrs: SPANS, grid: { show: false }, values: timeTicks },
      {
        ...axis,
        size: unit === "bytes" || unit === "age" ? 64 : 44,
        space: 28,
        incrs: ticks,
        grid: { stroke: colourOf("line"), width: 1 },
        values: (_, values) => values.map((value) => (value === 0 ? "0" : tick(value))),
      },
    ],
    series: [
      {},
      ...lines.map(({ colour }) => ({
        stroke: colourOf(colour),
        fill: `${colourOf(colour)}14`,
        width: 1.75,
        // One sample makes no line.
        points: { show: ({ data }: uPlot) => data[0].length === 1, size: 5, fill: colourOf(colour) },
      })),
    ],
    hooks: { setCursor: [({ cursor: { idx }, data }) => onPoint(idx == null ? undefined : data[0][idx])] },
  };
}
