// One bash that is given a line at a time, so that variables and jobs last from each to the next.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { vi } from "vitest";

/** What is typed whenever a command reads its standard input. */
export const PASSWORD = "PASSWORD";

export class Terminal implements AsyncDisposable {
  readonly #bash;
  #screen = "";

  constructor(cwd: string, env: NodeJS.ProcessEnv) {
    // A process group of its own, so that its jobs can be ended with it.
    this.#bash = spawn("bash", ["-o", "pipefail"], { cwd, env, detached: true, stdio: ["pipe", "pipe", "ignore"] });
    this.#bash.stdout.setEncoding("utf8").on("data", (text) => {
      this.#screen += text;
    });
    this.#bash.stdin.write("exec 2>&1\n");
  }

  /** Everything that has been printed. */
  get screen(): string {
    return this.#screen;
  }

  /** Resolves with the exit code. */
  run(line: string): Promise<number> {
    const exitCode = this.start(line, "");
    return this.until(`\`${line}\` to end`, exitCode);
  }

  /** What it returns gives the exit code, once there is one. */
  start(line: string, how: "&" | "" = "&"): () => number | undefined {
    const mark = randomUUID();
    this.#bash.stdin.write(`{ ${line}\nprintf '\\n${mark} %d\\n' $?; } <<< ${PASSWORD} ${how}\n`);
    return () => {
      const [, code] = new RegExp(`${mark} (\\d+)\\n`).exec(this.#screen) ?? [];
      return code === undefined ? undefined : Number(code);
    };
  }

  async until<T>(goal: string, probe: () => T | undefined): Promise<T> {
    const isOver = () => probe() !== undefined || this.#bash.exitCode !== null;
    await vi.waitUntil(isOver, { timeout: 280_000, interval: 10 }).catch(() => {});
    const value = probe();
    if (value === undefined) throw new Error(`Waited in vain for ${goal}, after:\n${this.#screen.slice(-4000)}`);
    return value;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.#bash.stdout.closed) return;
    process.kill(-this.#bash.pid, "SIGKILL");
    await once(this.#bash, "close");
  }
}
