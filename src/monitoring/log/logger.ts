// The broker's log: hands each entry to those of the console, the file and syslog that want its level.
// A channel that fails is reported on the console, and never fails the broker.

import { fstatSync } from "node:fs";
import { resolve } from "node:path";
import { destination, pino, stdSerializers } from "pino";
import { WaybillError } from "../../base/errors.ts";
import { describeFileFailure } from "../../base/files.ts";
import type { Logger } from "../../base/logger.ts";
import { quote } from "../../base/text.ts";
import { type Entry, entryOf, type Format, render, timeWriter } from "./entry.ts";
import { type Level, parseLevels, SEVERITIES } from "./levels.ts";
import { RollingFile, type RollingFileOptions } from "./rolling-file.ts";
import { Syslog, type SyslogOptions } from "./syslog.ts";

const COMPLAIN_EVERY_MS = 10 * 60_000;

interface ChannelOptions {
  readonly levels: string;
  readonly format?: Format | undefined;
}

export interface LogOptions {
  readonly level: Level;
  readonly format: Format;
  readonly timeZone?: string | undefined;
  readonly console: ChannelOptions & { readonly stream: "stdout" | "stderr" };
  readonly file: ChannelOptions & RollingFileOptions;
  readonly syslog: ChannelOptions &
    Omit<SyslogOptions, "address"> & { readonly address?: string | undefined; readonly consoleIfUnreachable: boolean };
}

export interface BrokerLog extends Logger {
  /** For what the console is told in other words, such as by the banner. */
  readonly offConsole: Logger;
  /** Takes effect with the next entry. */
  configure(options: LogOptions): void;
  /** Throws unless the file, if there is to be one, can be written. */
  checkFile(): void;
  close(): Promise<void>;
}

/** A relative path of the file starts at `directory`. `toConsole` stands in for the standard streams. */
export function createLogger(options: LogOptions, directory: string, toConsole?: (line: string) => void): BrokerLog {
  let channels = new Channels(options, directory, toConsole);
  const [everywhere, offConsole] = [true, false].map((mayUseConsole) =>
    pino(
      {
        level: options.level,
        base: undefined,
        timestamp: () => `,"time":"${channels.timeOf(new Date())}"`,
        formatters: { level: (label) => ({ level: label }) },
        serializers: { error: stdSerializers.err },
      },
      { write: (json) => channels.write(json, mayUseConsole) },
    ),
  );
  return Object.assign(everywhere!, {
    offConsole: offConsole!,
    configure(changed: LogOptions) {
      void channels.close();
      channels = new Channels(changed, directory, toConsole);
      for (const logger of [everywhere!, offConsole!]) logger.level = changed.level;
    },
    checkFile: () => channels.checkFile(),
    close: () => channels.close(),
  });
}

class Channels {
  readonly timeOf: (now: Date) => string;
  readonly #options: LogOptions;
  readonly #levels: Record<"console" | "file" | "syslog", readonly Level[]>;
  readonly #toConsole: (line: string) => void;
  readonly #isJournal: boolean;
  readonly #path: string;
  readonly #file: RollingFile;
  readonly #syslog: Syslog | undefined;
  readonly #complainedAt = new Map<string, number>();

  constructor(options: LogOptions, directory: string, toConsole: ((line: string) => void) | undefined) {
    const { console, file, syslog } = options;
    const { address } = syslog;
    const fd = console.stream === "stdout" ? 1 : 2;
    const stream = destination({ dest: fd, sync: true });
    const levelsOf = ({ levels }: ChannelOptions) => parseLevels(levels)!;
    this.timeOf = timeWriter(options.timeZone);
    this.#options = options;
    this.#levels = { console: levelsOf(console), file: levelsOf(file), syslog: levelsOf(syslog) };
    this.#toConsole = toConsole ?? ((line) => stream.write(line));
    this.#isJournal = toConsole === undefined && isJournal(fd);
    this.#path = resolve(directory, file.path);
    this.#file = new RollingFile({ ...file, path: this.#path });
    const onFailure = (problem: string) =>
      this.#complain("syslog", `Cannot reach syslog at ${address}: ${problem}. Check log.syslog.address.`);
    this.#syslog = address === undefined ? undefined : new Syslog({ ...syslog, address }, onFailure);
  }

  write(json: string, mayUseConsole: boolean): void {
    const entry = entryOf(json);
    const { format, file, syslog } = this.#options;
    const isShown = this.#levels.console.includes(entry.level);
    if (isShown && mayUseConsole) this.#show(entry);
    if (this.#levels.syslog.includes(entry.level)) {
      this.#syslog?.send(entry, render(entry, syslog.format ?? format, true), () => {
        if (syslog.consoleIfUnreachable && !isShown) this.#show(entry);
      });
    }
    if (!this.#levels.file.includes(entry.level)) return;
    try {
      this.#file.write(`${render(entry, file.format ?? format)}\n`, Date.now());
    } catch (error) {
      if (mayUseConsole) this.#complain("file", this.#fileProblem(error));
    }
  }

  checkFile(): void {
    try {
      if (this.#levels.file.length > 0) this.#file.open(Date.now());
    } catch (cause) {
      throw new WaybillError("SETTING_INVALID", this.#fileProblem(cause), { cause });
    }
  }

  async close(): Promise<void> {
    this.#file.close();
    await this.#syslog?.close();
  }

  #show(entry: Entry): void {
    const { format, console } = this.#options;
    const severity = this.#isJournal ? `<${SEVERITIES[entry.level]}>` : "";
    this.#toConsole(`${severity}${render(entry, console.format ?? format, this.#isJournal)}\n`);
  }

  #fileProblem(error: unknown): string {
    const remedy = "Change log.file.path, or set log.file.levels to none.";
    return `Cannot write the log file ${quote(this.#path)}: ${describeFileFailure(error)}. ${remedy}`;
  }

  #complain(channel: string, msg: string): void {
    const now = performance.now();
    if (now - (this.#complainedAt.get(channel) ?? Number.NEGATIVE_INFINITY) < COMPLAIN_EVERY_MS) return;
    this.#complainedAt.set(channel, now);
    this.#show({ level: "error", time: this.timeOf(new Date()), msg, event: "broker.log-failed" });
  }
}

/** systemd names the stream that leads to its journal, which then reads a severity at the start of each line. */
function isJournal(fd: number): boolean {
  if (process.env.JOURNAL_STREAM === undefined) return false;
  const { dev, ino } = fstatSync(fd);
  return process.env.JOURNAL_STREAM === `${dev}:${ino}`;
}
