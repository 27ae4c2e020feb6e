// The settings of `metrics`.

import { z } from "zod";
import { boolean, duration, setting } from "./value-types.ts";

const topics = z.strictObject({
  enabled: setting(boolean, true, "Whether the `mq.metrics` topics can be subscribed to."),
  interval: setting(duration({ zero: false }), "60s", "How often each of them that has a subscriber gets a message."),
  persistent: setting(boolean, false, "Whether those messages are persistent."),
  timeToLive: setting(duration({ zero: true }), "5min", "How long they live. 0 is for ever."),
});

export const metrics = z.strictObject({
  allowAnonymous: setting(boolean, false, "Whether `/metrics`, which names every destination, needs no login."),
  topics: topics.prefault({}),
});
