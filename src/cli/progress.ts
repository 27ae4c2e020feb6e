// A progress bar on standard error. It appears only on a terminal, and only once the work has lasted a while.

import type { SingleBar } from "cli-progress";

const SHOW_AFTER_MS = 500;
const REDRAW_MS = 100;

export interface Progress {
  readonly messages: number;
  /** From 0 to 1, when the end is known. */
  readonly share?: number;
}

/** Asks `measure` from time to time, so that the work itself pays nothing. */
export async function withProgress<Result>(
  verb: string,
  measure: () => Progress,
  work: () => Promise<Result>,
): Promise<Result> {
  if (!process.stderr.isTTY || process.env.TERM === "dumb") return work();
  const { SingleBar, Presets } = await import("cli-progress");
  const started = performance.now();
  let bar: SingleBar | undefined;
  const draw = (): void => {
    const { messages, share } = measure();
    const elapsedMs = performance.now() - started;
    if (elapsedMs < SHOW_AFTER_MS || (messages === 0 && !bar)) return;
    const text = `${verb} ${grouped(messages)} (${grouped((messages * 1000) / elapsedMs)} a second)`;
    if (!bar) {
      const format = share === undefined ? "{text}" : "{bar} {percentage}% {text}";
      // Cut to the line's width, since turning off the terminal's wrapping would outlast a killed process.
      bar = new SingleBar({ format, barsize: 24, clearOnComplete: true, linewrap: true }, Presets.shades_classic);
      bar.start(1, 0, { text });
    }
    bar.update(share ?? 0, { text });
  };
  const timer = setInterval(draw, REDRAW_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    bar?.stop();
  }
}

function grouped(count: number): string {
  return Math.round(count).toLocaleString("en");
}
