// The settings of `log`.

import { z } from "zod";
import { KIB } from "../base/bytes.ts";
import { FACILITIES, LEVELS, type Level, parseLevels } from "../monitoring/log/levels.ts";
import { boolean, duration, filePath, name, oneOf, optional, setting, size, type ValueType } from "./value-types.ts";

const level: ValueType<Level> = { ...oneOf(...LEVELS), fromText: (text) => onlyOne(parseLevels(text)) };
const onlyOne = (levels: readonly Level[] | undefined) => (levels?.length === 1 ? levels[0] : undefined);

const levels: ValueType<string> = {
  form: "all, none, or some of debug, info, warn and error, with commas between",
  jsonSchema: { type: "string" },
  fromText: (text) => text.toLowerCase(),
  accepts: (value): value is string => typeof value === "string" && parseLevels(value) !== undefined,
};

const timeZone: ValueType<string> = {
  ...name,
  form: "a time zone, such as UTC or Asia/Tokyo",
  accepts(value): value is string {
    try {
      return name.accepts(value) && Boolean(new Intl.DateTimeFormat("en", { timeZone: value }));
    } catch {
      return false;
    }
  },
};

const syslogAddress: ValueType<string> = {
  ...name,
  form: "udp://HOST:PORT, tcp://HOST:PORT, or the path of a socket such as /dev/log",
  fromText: (text) => (text.startsWith("/") ? text : text.toLowerCase()),
  accepts: (value): value is string =>
    name.accepts(value) &&
    (value.startsWith("/") || (/^(udp|tcp):\/\/[^\s/@?#]+\/?$/.test(value) && URL.canParse(value))),
};

const identity: ValueType<string> = {
  ...name,
  form: "up to 48 letters, digits, dots, _ and -",
  accepts: (value): value is string => typeof value === "string" && /^\w[\w.-]{0,47}$/.test(value),
};

const facilities = oneOf(...(Object.keys(FACILITIES) as (keyof typeof FACILITIES)[]));
const facility: typeof facilities = {
  ...facilities,
  fromText: (text) => facilities.fromText(text.replace(/^log_/i, "")),
};

const sizeFromKib = size(KIB);
const sizeOrNever: ValueType<number> = {
  ...sizeFromKib,
  form: `0, or ${sizeFromKib.form}`,
  jsonSchema: { type: ["integer", "string"] },
  accepts: (value): value is number => value === 0 || sizeFromKib.accepts(value),
};

const format = oneOf("text", "json");
const channel = (defaultLevels: string) => ({
  levels: setting(levels, defaultLevels, "Exactly which levels it gets, of those that `log.level` admits."),
  format: optional(format, { whenUnset: "`log.format`" }, "The form of its entries."),
});

const consoleChannel = z.strictObject({
  ...channel("all"),
  stream: setting(oneOf("stderr", "stdout"), "stderr", "Where the console is."),
});

const file = z.strictObject({
  ...channel("all"),
  path: setting(filePath, "log/waybill.log", "The file. A relative path starts at the data directory."),
  rollOverSize: setting(sizeOrNever, "16MiB", "A new file is begun before one grows past this. 0 is never."),
  rollOverAge: setting(duration({ zero: true }), "7d", "A new file is begun when one is this old. 0 is never."),
});

const syslog = z.strictObject({
  address: optional(syslogAddress, { whenUnset: "no syslog" }, "Where syslog listens."),
  ...channel("error"),
  facility: setting(facility, "daemon", "The facility of its entries."),
  identity: setting(identity, "waybill", "The program's name in its entries."),
  includePid: setting(boolean, true, "Whether its entries hold the process id."),
  consoleIfUnreachable: setting(boolean, false, "Whether what syslog cannot be given goes to the console."),
});

export const log = z.strictObject({
  level: setting(level, "info", "The least severe entries that are written."),
  format: setting(format, "text", "One readable line, or one JSON object, for each entry."),
  timeZone: optional(timeZone, { whenUnset: "the host's" }, "The zone of the entries' times."),
  metricsEvery: setting(duration({ zero: true }), "0", "How often the broker's figures are logged. 0 is never."),
  console: consoleChannel.prefault({}),
  file: file.prefault({}),
  syslog: syslog.prefault({}),
});
