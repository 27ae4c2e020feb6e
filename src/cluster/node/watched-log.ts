// A log that knows how long it has kept its caller waiting, so that a hung disk does not keep a shard for ever (F19).

import type { Clock } from "../../base/clock.ts";
import type { Log } from "../../store/log.ts";

interface Wait {
  since: number;
}

export interface WatchedLog {
  readonly log: Log;
  /** When the oldest unanswered call was made. Infinity if there is none. */
  waitingSince(): number;
}

const WATCHED = new Set<PropertyKey>(["open", "append", "read", "drop"] satisfies (keyof Log)[]);

export function watchLog(inner: Log, clock: Clock): WatchedLog {
  const waits = new Set<Wait>();
  const watch = <Answer>(start: (wait: Wait) => Promise<Answer>): Promise<Answer> => {
    const wait = { since: clock.elapsed() };
    waits.add(wait);
    return start(wait).finally(() => waits.delete(wait));
  };
  /** A checkpoint may be long, so each block has its own time. */
  async function* paced(blocks: AsyncIterable<Uint8Array>, wait: Wait): AsyncIterable<Uint8Array> {
    for await (const block of blocks) {
      wait.since = clock.elapsed();
      yield block;
    }
  }
  const replaceCheckpoint: Log["replaceCheckpoint"] = (blocks) =>
    watch((wait) => inner.replaceCheckpoint(paced(blocks, wait)));
  const log = new Proxy(inner, {
    get(_, name) {
      const member = Reflect.get(inner, name);
      if (name === "replaceCheckpoint") return replaceCheckpoint;
      if (WATCHED.has(name)) return (...values: unknown[]) => watch(() => member.apply(inner, values));
      return typeof member === "function" ? member.bind(inner) : member;
    },
  });
  return { log, waitingSince: () => Math.min(...Array.from(waits, ({ since }) => since)) };
}
