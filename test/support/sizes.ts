// System tests are small by default. FULL_SIZE=1 gives them their full sizes, and prints what they measure.

export const IS_FULL = process.env.FULL_SIZE === "1";
export const KIB = 1024;
export const MIB = 1024 * KIB;

export function sized<T>(small: T, full: T): T {
  return IS_FULL ? full : small;
}

export function report(what: string, figures: object): void {
  if (IS_FULL) process.stdout.write(`${what}: ${JSON.stringify(figures)}\n`);
}
