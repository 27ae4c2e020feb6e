// Gives orders to saboteur.c, which sits between a broker and the kernel.

import { closeSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { cachedBuild } from "../../../support/tools/build.ts";
import { run } from "../../../support/tools/child.ts";
import { ensureInstalled, PROTON_C } from "../../../support/tools/system-packages.ts";

const ACTIONS = { kill: -1, hold: -2, EIO: constants.errno.EIO, EROFS: constants.errno.EROFS };
const At = { action: 0, matchesLeft: 4, writesSince: 8, clockShift: 12, steadyShift: 16, text: 20, end: 128 };

export class Saboteur {
  /** For the process that is to be sabotaged. */
  readonly env: NodeJS.ProcessEnv;
  readonly #orders: string;

  static async in(directory: string): Promise<Saboteur> {
    const source = join(import.meta.dirname, "saboteur.c");
    const built = await cachedBuild("saboteur", [source], async (into) => {
      await ensureInstalled(PROTON_C);
      await run("cc", ["-O1", "-shared", "-fPIC", "-o", join(into, "saboteur.so"), source, "-ldl"]);
    });
    return new Saboteur(join(built, "saboteur.so"), join(directory, "orders"));
  }

  private constructor(library: string, orders: string) {
    writeFileSync(orders, Buffer.alloc(At.end));
    this.#orders = orders;
    // Writes that went through io_uring would pass it by.
    this.env = { LD_PRELOAD: library, SABOTEUR_ORDERS: orders, UV_USE_IO_URING: "0" };
  }

  /** At the nth change to the journal that has the text in its bytes, or in "write NAME", "rename NAME" or "unlink NAME". */
  arm(action: keyof typeof ACTIONS, text: string, nth = 1): void {
    this.disarm();
    this.#put(At.text, Buffer.from(`${text}\0`));
    this.#put(At.matchesLeft, Int32Array.of(nth, 0));
    this.#put(At.action, Int32Array.of(ACTIONS[action]));
  }

  /** Also lets a held change go on. */
  disarm(): void {
    this.#put(At.action, Int32Array.of(0));
  }

  get hasStruck(): boolean {
    return readFileSync(this.#orders).readInt32LE(At.matchesLeft) <= 0;
  }

  get writesSinceStrike(): number {
    return readFileSync(this.#orders).readInt32LE(At.writesSince);
  }

  shiftClock(seconds: number): void {
    this.#put(At.clockShift, Int32Array.of(seconds));
  }

  /** As if so much time had passed. It must not go back while the process runs. */
  shiftSteadyClock(seconds: number): void {
    this.#put(At.steadyShift, Int32Array.of(seconds));
  }

  #put(position: number, bytes: NodeJS.ArrayBufferView): void {
    const fd = openSync(this.#orders, "r+");
    writeSync(fd, bytes, 0, bytes.byteLength, position);
    closeSync(fd);
  }
}
