// Where a page is followed: a scratch checkout, a terminal in it, and the brokers that were started from there.
//
// A command is changed only as it must be to run unattended beside other tests. A broker takes free ports, which
// then replace the usual ones; a password is piped in; and a page's made-up hosts have stand-ins on loopback.

import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { expect } from "vitest";
import { waybillCommand } from "../support/broker-process.ts";
import { testDirectory } from "../support/test-directory.ts";
import { loopbackEnvironment } from "../support/tools/child.ts";
import { QUICK_MAVEN } from "../support/tools/java.ts";
import { projectRoot } from "../support/tools/paths.ts";
import { SYSTEM_PYTHON } from "../support/tools/system-packages.ts";
import { Terminal } from "./terminal.ts";

const USUAL_PORTS = { 5672: "amqp", 61613: "stomp", 7675: "web", 7676: "portmapper", 7677: "jms", 8672: "admin" };
const START = /^(\w+=\S* )*(waybill|node bin\/waybill\.js|npm) start\b/;
const ASKS_FOR_PASSWORD = /^(waybill|node bin\/waybill\.js) user (add|passwd) (?!.*--(password-stdin|certificate))/;
const ADDRESS = /\b[a-z+]+:\/\/(?:[^\s/@'"]+@)?([^\s/,'"]+)/g;

export class Desk implements AsyncDisposable {
  readonly directory = testDirectory();
  readonly terminal: Terminal;
  readonly #standIns = new Map<string | RegExp, string>();
  /** By data directory. */
  readonly #brokers = new Map<string, () => number | undefined>();

  constructor() {
    const filter = (path: string) => !["target", ".venv", "node_modules"].includes(basename(path));
    cpSync(join(projectRoot, "examples"), this.path("examples"), { recursive: true, filter });
    for (const name of ["bin", "deploy", "dist", "node_modules", "package.json"]) {
      symlinkSync(join(projectRoot, name), this.path(name));
    }
    const bin = testDirectory();
    symlinkSync(waybillCommand, join(bin, "waybill"));
    const inherited = Object.entries(loopbackEnvironment()).filter(
      ([name]) => !/^(npm_command$|WAYBILL_|PG|BROWSER$|(WAYLAND_)?DISPLAY$)/.test(name),
    );
    this.terminal = new Terminal(this.directory, {
      ...Object.fromEntries(inherited),
      PATH: [bin, dirname(process.execPath), dirname(SYSTEM_PYTHON), process.env.PATH].join(delimiter),
      ...QUICK_MAVEN,
      LC_ALL: "C.UTF-8",
      no_proxy: ["127.0.0.1", "localhost", process.env.no_proxy].filter(Boolean).join(),
      // Halves the time that pip takes to compile Proton.
      CFLAGS: "-O0 -g0",
    });
  }

  path(name: string): string {
    return join(this.directory, name);
  }

  write(name: string, content: string | Uint8Array): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
  }

  standIn(written: string | RegExp, real: string): void {
    this.#standIns.set(written, real);
  }

  /** What the broker in that directory has written of itself, if it runs. */
  broker(data = "data") {
    const file = this.path(join(data, "connection.json"));
    return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
  }

  /** With stand-ins and real ports. Throws if it would still reach anything that the test did not start. */
  adapted(written: string): string {
    let text = written;
    for (const [from, to] of this.#standIns) text = text.replaceAll(from, to);
    text = text.replace(/(?<![\w-])\d{4,5}\b/g, (port) => this.broker()?.ports[USUAL_PORTS[port]] ?? port);
    for (const [address, host] of text.matchAll(ADDRESS)) {
      const isOurs = /^(127\.0\.0\.1|localhost):(\d{5}$|\$\{AMQP_PORT)/.test(host);
      if (!isOurs) throw new Error(`${address} is no server of this test. Give it a stand-in in the page's plan.`);
    }
    return text;
  }

  /** A broker is left running, as in a terminal of its own. */
  async type(written: string, exitCode = 0): Promise<void> {
    const line = this.adapted(written) + (ASKS_FOR_PASSWORD.test(written) ? " --password-stdin" : "");
    const from = this.terminal.screen.length;
    const code = await (START.test(line) ? this.#start(line) : this.terminal.run(line));
    expect(code, `The exit code of \`${line}\`, which printed:\n${this.terminal.screen.slice(from)}`).toBe(exitCode);
  }

  async stop(data = "data"): Promise<void> {
    const { pid } = this.broker(data) ?? {};
    if (pid === undefined) return;
    process.kill(pid, "SIGTERM");
    expect(await this.terminal.until("the broker to stop", this.#brokers.get(data)!)).toBe(0);
  }

  async #start(line: string): Promise<number> {
    // Further nodes are meant for other machines.
    const [, node] = /--node (\S+)/.exec(line) ?? [];
    const data = /--data (\S+)/.exec(line)?.[1] ?? (node && this.#brokers.has("data") ? `data-${node}` : "data");
    await this.stop(data);
    const from = this.terminal.screen.length;
    const flags = line.startsWith("npm") ? "-- --random-ports" : "--random-ports";
    const exitCode = this.terminal.start(`WAYBILL_DATA=${data} ${line} ${flags}`);
    this.#brokers.set(data, exitCode);
    const isReady = () => this.terminal.screen.includes("Ctrl-C stops the broker.", from);
    const code = await this.terminal.until("the broker to start", () => (isReady() ? 0 : exitCode()));
    const port = this.broker()?.ports.amqp;
    if (port) await this.terminal.run(`export AMQP_PORT=${port} WAYBILL_OVERRIDE_URL=amqp://127.0.0.1:${port}`);
    return code;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.terminal[Symbol.asyncDispose]();
  }
}
