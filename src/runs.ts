// The successive runs of one embedded broker. Requests take turns, so that none meets a run half started or stopped.

import { WaybillError } from "./base/errors.ts";
import { type LaunchOptions, launch, type Run } from "./launch.ts";

export class Runs {
  latest!: Run;
  readonly #options: LaunchOptions;
  #isRunning = false;
  #turn: Promise<unknown> = Promise.resolve();
  /** A crash leaves a flush unanswered. */
  #endFlush = (): void => {};

  static async start(options: LaunchOptions): Promise<Runs> {
    const runs = new Runs(options);
    await runs.#launch(undefined);
    return runs;
  }

  private constructor(options: LaunchOptions) {
    this.#options = options;
  }

  get running(): Run {
    if (this.#isRunning) return this.latest;
    throw new WaybillError("USAGE", "The broker is not running. Call restart() first.");
  }

  stop(): Promise<void> {
    return this.#inTurn(() => this.latest.stop());
  }

  crash(): Promise<void> {
    // At once, since a test chooses the moment. The turn is for a run that is still starting.
    this.#isRunning = false;
    void this.latest.crash();
    return this.#inTurn(() => this.latest.crash());
  }

  restart(): Promise<void> {
    return this.#inTurn(async () => {
      await this.latest.stop();
      await this.#launch(this.latest);
    });
  }

  /** Time also passes while the broker is down. */
  advance(ms: number): Promise<void> {
    return this.#inTurn(async () => {
      const { core, routerClock } = this.latest;
      if (!this.#isRunning) {
        routerClock.aheadMs += ms;
        return;
      }
      const flush = (): Promise<void> =>
        new Promise((resolve) => {
          this.#endFlush = resolve;
          if (this.#isRunning) core.router.flush(resolve);
          else resolve();
        });
      await routerClock.advance(ms, flush);
      if (this.#isRunning) core.router.sweep();
      await routerClock.rest(flush);
    });
  }

  async #launch(previous: Run | undefined): Promise<void> {
    this.latest = await launch({ ...this.#options, previous });
    this.#isRunning = true;
    void this.latest.stopped.then(() => {
      this.#isRunning = false;
      this.#endFlush();
    });
  }

  #inTurn(step: () => Promise<void>): Promise<void> {
    const done = this.#turn.then(step);
    this.#turn = done.catch(() => {});
    return done;
  }
}
