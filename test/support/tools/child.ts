// A child process whose output is kept, and which is killed by its id if this process exits first.

import { type ChildProcessWithoutNullStreams, type StdioOptions, spawn } from "node:child_process";

export interface ChildOptions {
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  uid?: number;
  gid?: number;
  /** Pins the process, with all its threads and children, to this CPU (Linux only). */
  cpu?: number;
  /** Opens a channel to a Node child, for `send` and `nextMessage`. */
  ipc?: boolean;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

const POLL_MS = 25;
const running = new Set<ChildProcessWithoutNullStreams>();

// Ahead of other exit listeners, which may remove the directories that these processes write to.
process.prependListener("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

/** Without the machine's extra authorities. Loopback needs none, and reading them can triple the time that Node takes to start. */
export function loopbackEnvironment(): NodeJS.ProcessEnv {
  const { NODE_EXTRA_CA_CERTS: _, ...rest } = process.env;
  return rest;
}

export class Child {
  /** Resolves once the process has ended and all its output is here. Never rejects. */
  readonly exited: Promise<Exit>;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #name: string;
  readonly #messages: unknown[] = [];
  #wake = () => {};
  #stdout = "";
  #output = "";

  constructor(command: string, args: readonly string[], options: ChildOptions = {}) {
    const stdio: StdioOptions = options.ipc ? ["pipe", "pipe", "pipe", "ipc"] : "pipe";
    const { cwd, uid, gid } = options;
    const inherited = command === process.execPath ? loopbackEnvironment() : process.env;
    const spawnOptions = { cwd, uid, gid, env: { ...inherited, ...options.env }, stdio };
    // taskset replaces itself with the command, so the pid is the command's own.
    const child = (
      options.cpu === undefined
        ? spawn(command, args, spawnOptions)
        : spawn("taskset", ["--cpu-list", String(options.cpu), command, ...args], spawnOptions)
    ) as ChildProcessWithoutNullStreams;
    this.#process = child;
    this.#name = command;
    running.add(child);
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      this.#stdout += text;
      this.#output += text;
      this.#wake();
    });
    const record = (text: string | Error) => {
      this.#output += text;
      this.#wake();
    };
    child.stderr.setEncoding("utf8").on("data", record);
    child.on("error", record);
    child.on("message", (message) => {
      this.#messages.push(message);
      this.#wake();
    });
    child.stdin.end();
    this.exited = new Promise((resolve) => {
      child.on("close", (code, signal) => {
        running.delete(child);
        this.#wake();
        resolve({ code, signal });
      });
    });
  }

  get pid(): number {
    if (this.#process.pid === undefined) throw this.failure("could not be started");
    return this.#process.pid;
  }

  get running(): boolean {
    return running.has(this.#process);
  }

  get stdout(): string {
    return this.#stdout;
  }

  /** Standard output and standard error so far, in order of arrival. */
  get output(): string {
    return this.#output;
  }

  failure(what: string): Error {
    return new Error(`${this.#name} ${what}. Its last output:\n${this.#output.slice(-8000)}`);
  }

  /** Asks `probe` until it gives a value. If the process ends or time runs out first, kills it and throws. */
  async until<T>(goal: string, probe: () => T | undefined | false, timeoutMs = 60_000): Promise<T> {
    const deadline = performance.now() + timeoutMs;
    for (;;) {
      const value = probe();
      if (value !== undefined && value !== false) return value;
      if (!this.running) throw this.failure(`ended before it could ${goal}`);
      if (performance.now() > deadline) {
        await this.kill();
        throw this.failure(`did not ${goal} within ${timeoutMs} ms`);
      }
      // Output or a message ends the wait at once, so that what led to it can be timed.
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, POLL_MS);
      });
      clearTimeout(timer);
    }
  }

  send(message: object): void {
    this.#process.send(message);
  }

  nextMessage<T extends object>(goal: string, timeoutMs: number): Promise<T> {
    return this.until(goal, () => this.#messages.shift() as T | undefined, timeoutMs);
  }

  /** Waits for the process to end by itself. One that overstays is killed, and that is an error. */
  async finish(timeoutMs: number): Promise<Exit> {
    let overstayed = false;
    const timer = setTimeout(() => {
      overstayed = true;
      this.#process.kill("SIGKILL");
    }, timeoutMs);
    const exit = await this.exited;
    clearTimeout(timer);
    if (overstayed) throw this.failure(`did not end within ${timeoutMs} ms, and was killed`);
    return exit;
  }

  /** SIGTERM, then waits for the end. */
  stop(timeoutMs = 30_000): Promise<Exit> {
    this.#process.kill("SIGTERM");
    return this.finish(timeoutMs);
  }

  /** SIGKILL, then waits for the end. */
  kill(): Promise<Exit> {
    this.#process.kill("SIGKILL");
    return this.exited;
  }
}

/** Runs a command that must succeed, and gives its standard output. */
export async function run(
  command: string,
  args: readonly string[],
  options: ChildOptions & { timeoutMs?: number } = {},
): Promise<string> {
  const child = new Child(command, args, options);
  const { code, signal } = await child.finish(options.timeoutMs ?? 600_000);
  if (code !== 0) throw child.failure(`failed (${signal ?? `exit code ${code}`})`);
  return child.stdout;
}
