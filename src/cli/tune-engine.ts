// Sets V8 up for a process that only runs a broker.

import { collectSpentBuffersWith } from "../base/spent-buffers.ts";

/** Not before the start, since with any flag changed Node compiles its own modules anew instead of using its cache. */
export async function tuneEngine(): Promise<void> {
  const [{ setFlagsFromString }, { runInNewContext }] = await Promise.all([import("node:v8"), import("node:vm")]);
  // A message passes through many small functions. Twice the usual budget for inlining saves about 6% of its time.
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=2000");
  // Only a context that is made after this has the function.
  setFlagsFromString("--expose-gc");
  let gc: NodeJS.GCFunction | undefined;
  collectSpentBuffersWith(() => {
    gc ??= runInNewContext("gc") as NodeJS.GCFunction;
    gc({ type: "minor" });
  });
}
