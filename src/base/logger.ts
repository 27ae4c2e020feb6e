// What the broker needs of a logger. A pino logger fits as it is.

type Write = (fields: Record<string, unknown>, message: string) => void;

export interface Logger {
  debug: Write;
  info: Write;
  warn: Write;
  error: Write;
}

export const silentLogger: Logger = { debug() {}, info() {}, warn() {}, error() {} };
