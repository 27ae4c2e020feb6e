// Looks through a queue without changing it.

import { check } from "./checks.ts";
import type { ConsumerOptions } from "./consumer-types.ts";
import { type Destination, requireDestination } from "./destination.ts";
import { aborted, closed } from "./failures.ts";
import { Inbox } from "./inbox.ts";
import type { Line } from "./line.ts";
import type { MessageContent } from "./message-types.ts";
import { CONSUMER_RULES } from "./source.ts";
import { ignore } from "./waiting.ts";

export type BrowseOptions = Pick<ConsumerOptions, "selector" | "limit" | "signal">;

const { selector, limit, signal } = CONSUMER_RULES;
const RULES = { selector, limit, signal };
const ONLOOKER = { isWaiting: false, decide: () => false, onArrival: ignore, onEnded: ignore };

export async function* browse(line: Line, queue: Destination, options: BrowseOptions): AsyncGenerator<MessageContent> {
  requireDestination(queue);
  check(options, RULES, "The browser");
  const inbox = new Inbox(line, queue, { ...options, browse: true }, ONLOOKER);
  await inbox.open(options.signal);
  try {
    while (inbox.left > 0) {
      if (!inbox.hasMessage) await inbox.fetch();
      if (options.signal?.aborted) throw aborted(options.signal);
      if (inbox.failure !== undefined) throw inbox.failure;
      if (!inbox.hasMessage) return;
      const message = inbox.take();
      if (message !== undefined) yield message;
    }
  } finally {
    await inbox.end(closed("browser")).catch(ignore);
  }
}
