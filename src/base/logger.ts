// What the broker needs of a logger. A pino logger fits as it is.

type Fields = Record<string, unknown>;
/** The message may be reworded. The `event` is what operators match on, so it stays, and the manual lists it. */
type Write = (fields: Fields & { readonly event: string }, message: string) => void;

export interface Logger {
  debug: (fields: Fields, message: string) => void;
  info: Write;
  warn: Write;
  error: Write;
}

export const silentLogger: Logger = { debug() {}, info() {}, warn() {}, error() {} };
