// Senders repeat duplicate ids, above all those whose answer they missed. Of each id, exactly one message is stored.

import { isOwed } from "../deductions.ts";
import type { Part } from "../part.ts";
import { type Backlog, isVoid, type Message } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const WINDOW_MS = 120_000;

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  /** For each message with an id, all that share it. */
  const families = new Map<Message, Message[]>();
  const others = (message: Message) => families.get(message)?.filter((other) => other !== message) ?? [];
  const wasFound = (message: Message, backlog: Backlog) =>
    backlog.deliveries.has(message) || (backlog.isQueue && backlog.admits(message) && message.deadLetters.length > 0);

  function label(message: Message): void {
    const { destination, parts, sent } = message;
    const recent = [...families.keys()].filter(
      (earlier) => earlier.destination === destination && families.get(earlier)![0].sent.ms + WINDOW_MS / 2 > sent.ms,
    );
    const unanswered = recent.filter((earlier) => !earlier.answer && others(earlier).length === 0);
    const original = random.chance(0.5) ? (random.pick(unanswered) ?? random.pick(recent)) : undefined;
    const family = families.get(original!) ?? [];
    families.set(message, family);
    message.mayBeDuplicate = family.push(message) > 1;
    const id = `id-${family[0].serial}`;
    if (destination.entry.detectDuplicatesById) parts.fields.messageId = id;
    else parts.properties._AMQ_DUPL_ID = id;
    simulation.note(`#${message.serial} has the duplicate id ${id}`);
    simulation.reach(
      "a resend after a restart",
      original && !original.answer && original.sent.restarts < sent.restarts,
    );
  }

  simulation.settings.duplicates = { window: WINDOW_MS };
  return {
    optional: true,
    reaches: ["a resend after a restart"],
    configure({ entry }) {
      entry.detectDuplicatesById = random.chance(0.3);
    },
    completeMessage(message) {
      if (message.persistent && message.destination.origin !== "temporary" && random.chance(0.3)) label(message);
    },
    excuse(message, backlog) {
      const mayBeTheOne = (other: Message) =>
        wasFound(other, backlog) ||
        other.deadLetters.length > 0 ||
        !isOwed(other, backlog) ||
        simulation.parts.some((part) => part.excuse !== this.excuse && part.excuse?.(other, backlog));
      const twins = others(message).filter((other) => !isVoid(other));
      if (twins.some((twin) => backlog.isQueue && wasFound(twin, backlog))) return "duplicate";
      return twins.some(mayBeTheOne) ? "perhaps a duplicate" : undefined;
    },
    audit() {
      for (const family of new Set(families.values())) {
        for (const backlog of simulation.backlogs) {
          const found = family.filter((message) => wasFound(message, backlog)).map(({ serial }) => `#${serial}`);
          simulation.check(found.length <= 1, `${found.join(" and ")} share an id, and all came from ${backlog.name}`);
        }
      }
    },
  };
};
