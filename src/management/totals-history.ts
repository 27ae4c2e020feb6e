// The broker's totals over the last hour, so that a chart shows how an incident began to whoever opens it later.

import type { Clock, Timer } from "../base/clock.ts";
import { sample } from "./table/broker.ts";
import type { OutputOf } from "./table/index.ts";

type Sample = OutputOf<"broker.history">["samples"][number];

const EVERY_MS = 5000;
const MOST_KEPT = 3_600_000 / EVERY_MS;

export class TotalsHistory {
  readonly #read: () => Promise<OutputOf<"broker.show">>;
  readonly #samples: Sample[] = [];

  constructor(read: () => Promise<OutputOf<"broker.show">>) {
    this.#read = read;
  }

  samples(): Sample[] {
    return [...this.#samples];
  }

  keep(clock: Clock, until: Promise<unknown>): void {
    let timer: Timer;
    const take = (): void => {
      timer = clock.after(EVERY_MS, take);
      // A broker that is stopping may not be able to say. That leaves a gap.
      this.#read()
        .then((totals) => this.#add(sample.parse(totals)))
        .catch(() => {});
    };
    take();
    until.then(() => timer.cancel());
  }

  #add(latest: Sample): void {
    // The clock may have been set back, and the samples must stay in order.
    while ((this.#samples.at(-1)?.now ?? Number.NEGATIVE_INFINITY) >= latest.now) this.#samples.pop();
    if (this.#samples.push(latest) > MOST_KEPT) this.#samples.shift();
  }
}
