// Each confirmed message was consumed, is dead, or was removed for a reason that the broker counted.

import { excuses, isOwed, mayBeConsumed } from "../deductions.ts";
import type { Part } from "../part.ts";
import { confirmation } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const COUNTED_REASONS = ["expired", "purged", "duplicate", "dead-message-not-kept"];

export default (simulation: Simulation): Part => ({
  reaches: COUNTED_REASONS.map((reason) => `a discard: ${reason}`),

  audit() {
    const soleReasons: string[] = [];
    for (const message of simulation.messages.filter(confirmation)) {
      const absentFrom = simulation.backlogs.filter(
        (backlog) => isOwed(message, backlog) && !mayBeConsumed(message, backlog),
      );
      const reasons = absentFrom.map((backlog) => excuses(simulation, message, backlog));
      const unexcused = absentFrom.filter((_, index) => reasons[index].length === 0).map(({ name }) => name);
      simulation.check(unexcused.length <= message.deadLetters.length, `#${message.serial} is lost from ${unexcused}`);
      if (message.deadLetters.length === 0) soleReasons.push(...reasons.filter(({ length }) => length === 1).flat());
    }

    for (const reason of COUNTED_REASONS) {
      const needed = soleReasons.filter((sole) => sole === reason).length;
      const counted = simulation.brokers.reduce((sum, { core }) => sum + (core.router.discards.get(reason) ?? 0), 0);
      simulation.check(counted >= needed, `${needed} messages can only be ${reason}, but ${counted} were counted`);
      simulation.reach(`a discard: ${reason}`, needed > 0);
    }
  },
});
