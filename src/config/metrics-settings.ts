// The settings of `metrics`.

import { resolve } from "node:path";
import { z } from "zod";
import { WaybillError } from "../base/errors.ts";
import { readNamedText } from "../security/named-files.ts";
import { boolean, duration, filePath, NONE, optional, setting } from "./value-types.ts";

const topics = z.strictObject({
  enabled: setting(boolean, true, "Whether the `mq.metrics` topics can be subscribed to."),
  interval: setting(duration({ zero: false }), "60s", "How often each of them that has a subscriber gets a message."),
  persistent: setting(boolean, false, "Whether those messages are persistent."),
  timeToLive: setting(duration({ zero: true }), "5min", "How long they live. 0 is for ever."),
});

export const metrics = z.strictObject({
  allowAnonymous: setting(boolean, false, "Whether `/metrics`, which names every destination, needs no login."),
  tokenFile: optional(filePath, NONE, "A file with a bearer token that opens `/metrics` and nothing else."),
  topics: topics.prefault({}),
});

/** A relative path starts at the data directory. */
export function scrapersOf({ allowAnonymous, tokenFile }: z.output<typeof metrics>, directory = ".") {
  const token = tokenFile && readNamedText(resolve(directory, tokenFile), "metrics.tokenFile").trim();
  // Wrong guesses are not slowed down, as those at a password are.
  if (token === undefined || /^[!-~]{20,}$/.test(token)) return { allowAnonymous, token };
  const remedy = "Make one with `openssl rand -hex 24`.";
  throw new WaybillError(
    "SETTING_INVALID",
    `metrics.tokenFile must hold one word of 20 or more ASCII characters. ${remedy}`,
  );
}
