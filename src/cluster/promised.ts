import { WaybillError } from "../base/errors.ts";
import type { Reply } from "../router/shard.ts";

/** For an operator's work, which may wait where a client's may not. */
export function promised<Result>(call: (reply: Reply<Result>) => void): Promise<Result> {
  return new Promise((resolve, reject) =>
    call((result) => (result instanceof WaybillError ? reject(result) : resolve(result))),
  );
}
