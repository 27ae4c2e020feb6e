// Hands entries to syslog: as RFC 5424 messages over UDP or TCP, or through a local socket.
// It never makes the broker wait. What cannot be handed over is given back to the caller.

import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { connect, isIPv6, type Socket } from "node:net";
import { hostname } from "node:os";
import type { Writable } from "node:stream";
import { KIB, MIB } from "../../base/bytes.ts";
import type { Task } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { withoutBrackets } from "../../base/host-and-port.ts";
import type { Entry } from "./entry.ts";
import { FACILITIES, SEVERITIES } from "./levels.ts";

const STANDARD_PORT = 514;
/** Leaves room for the header within the 8 KiB that rsyslog takes by default. */
const LONGEST_TEXT_BYTES = 7 * KIB;
const MOST_WAITING_BYTES = MIB;
const RETRY_MS = 1000;
const CLOSE_PATIENCE_MS = 1000;

export interface SyslogOptions {
  readonly address: string;
  readonly facility: keyof typeof FACILITIES;
  readonly identity: string;
  readonly includePid: boolean;
}

type Done = (error?: Error | null) => void;

/** One socket or helper process. It is given up at its first failure. */
interface Line {
  send(priority: number, time: string, text: string, done: Done): void;
  close(): void;
}

export class Syslog {
  readonly #options: SyslogOptions;
  readonly #onFailure: (problem: string) => void;
  #line: Line | undefined;
  #retryAt = 0;
  #waitingBytes = 0;
  #onIdle: Task = () => {};

  constructor(options: SyslogOptions, onFailure: (problem: string) => void) {
    this.#options = options;
    this.#onFailure = onFailure;
  }

  send({ level, time }: Entry, whole: string, onUnsent: Task): void {
    if (performance.now() < this.#retryAt || this.#waitingBytes > MOST_WAITING_BYTES) {
      onUnsent();
      return;
    }
    const text = Buffer.from(whole).toString("utf8", 0, LONGEST_TEXT_BYTES);
    const cost = text.length + 1;
    this.#line ??= this.#open();
    this.#waitingBytes += cost;
    this.#line.send(8 * FACILITIES[this.#options.facility] + SEVERITIES[level], time, text, (error) => {
      if (error) onUnsent();
      this.#waitingBytes -= cost;
      if (this.#waitingBytes === 0) this.#onIdle();
    });
  }

  /** Waits a moment for what is on its way. */
  async close(): Promise<void> {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, this.#waitingBytes === 0 ? 0 : CLOSE_PATIENCE_MS);
      this.#onIdle = () => resolve(clearTimeout(timer));
    });
    const line = this.#line;
    this.#line = undefined;
    line?.close();
  }

  #open(): Line {
    const fail = (error: unknown): void => {
      if (this.#line !== line) return;
      this.#line = undefined;
      this.#retryAt = performance.now() + RETRY_MS;
      line.close();
      this.#onFailure(messageOf(error));
    };
    const { address } = this.#options;
    const line = (address.startsWith("/") ? localLine : address.startsWith("udp") ? udpLine : tcpLine)(
      this.#options,
      fail,
    );
    return line;
  }
}

function networkParts({ address, identity, includePid }: SyslogOptions) {
  const url = new URL(address);
  const origin = `${hostname()} ${identity} ${includePid ? process.pid : "-"} - -`;
  return {
    host: withoutBrackets(url.hostname),
    port: Number(url.port || STANDARD_PORT),
    message: (priority: number, time: string, text: string) => `<${priority}>1 ${time} ${origin} ${text}`,
  };
}

function udpLine(options: SyslogOptions, fail: (error: unknown) => void): Line {
  const { host, port, message } = networkParts(options);
  const socket = createSocket(isIPv6(host) ? "udp6" : "udp4")
    .on("error", fail)
    .unref();
  return {
    send: (priority, time, text, done) =>
      socket.send(message(priority, time, text), port, host, (error) => {
        done(error);
        if (error) fail(error);
      }),
    // Later, so that the sends under way still get their answers.
    close: () => void setTimeout(() => socket.close(), CLOSE_PATIENCE_MS).unref(),
  };
}

/** An entry is one line, so a line break frames it, which every receiver understands. */
function tcpLine(options: SyslogOptions, fail: (error: unknown) => void): Line {
  const { host, port, message } = networkParts(options);
  const socket = connect({ host, port, keepAlive: true }).on("error", fail).unref();
  socket.on("end", () => fail("it closed the connection")).resume();
  return {
    send: (priority, time, text, done) => socket.write(`${message(priority, time, text)}\n`, done),
    close: () => socket.destroy(),
  };
}

/** Node has no datagram sockets for a path, so util-linux's `logger` carries the entries. */
function localLine({ address, identity, includePid }: SyslogOptions, fail: (error: unknown) => void): Line {
  const flags = [
    `--socket=${address}`,
    "--socket-errors=on",
    "--prio-prefix",
    `--size=${8 * KIB}`,
    `--tag=${identity}`,
  ];
  // Detached, so that Ctrl-C does not end it before the last entries. It ends with its input.
  const child = spawn("logger", includePid ? [...flags, `--id=${process.pid}`] : flags, {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  child.on("error", () => fail("util-linux's logger is not installed"));
  child.on("exit", () => fail("logger could not write to it")).unref();
  const input: Writable = (child.stdin as Socket).on("error", () => {}).unref();
  return {
    send: (priority, _, text, done) => input.write(`<${priority}>${text}\n`, done),
    close: () => input.end(),
  };
}
