// Messages die, and the dead message queue is drained last. A dead message is nowhere else, and had cause to die.

import { numberOf } from "../../../../src/amqp/values.ts";
import { isFinal, lossesSince } from "../deductions.ts";
import type { Part } from "../part.ts";
import { type Backlog, bodyOf, isVoid, type Message } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const REASONS = ["UNDELIVERABLE", "EXPIRED", "OLDEST", "LOW_PRIORITY"];

export default (simulation: Simulation): Part => {
  const { random, settings } = simulation;
  const maxAttempts = random.pick([2, 3, 10]);
  const truncateBody = random.chance(0.2);
  settings.delivery = { maxAttempts };
  settings.deadMessages = { truncateBody };

  function hadCause(reason: string, message: Message, backlog: Backlog): boolean {
    const { entry } = backlog;
    if (reason === "OLDEST") return entry.whenFull === "remove-oldest";
    if (reason === "LOW_PRIORITY") return entry.whenFull === "remove-low-priority";
    if (reason === "EXPIRED") return entry.keepExpired === true && message.expiresMs! <= simulation.now().ms;
    const deliveries = backlog.deliveries.get(message) ?? [];
    const last = deliveries.at(-1);
    if (last?.end?.how === "rejected") return true;
    const failures = (last ? last.received.deliveryCount + 1 : 0) + lossesSince(backlog, last?.end?.at ?? message.sent);
    return failures + simulation.restarts >= Number(entry.maxAttempts ?? maxAttempts);
  }

  function judge(received): void {
    const message = simulation.messages[numberOf(received.properties.serial)!];
    const { JMS_SUN_DMQ_UNDELIVERED_REASON: reason, JMS_WAYBILL_DMQ_DESTINATION: origin } = received.properties;
    const what = `#${message.serial} is dead (${reason})`;
    simulation.note(what);
    simulation.reach(`a death: ${reason}`);
    message.deadLetters.push({ reason });
    const places = simulation.backlogs.filter((backlog) => {
      const last = backlog.lastDelivery(message);
      return backlog.admits(message) && !(last?.end?.how === "accepted" && isFinal(simulation, last));
    });
    simulation.check(!isVoid(message), `${what} though it was refused or not committed`);
    simulation.check(places.length >= message.deadLetters.length, `${what} and was also somewhere else`);
    const justified = places.some((backlog) => hadCause(reason, message, backlog));
    simulation.check(justified, `${what} without cause`);
    const isNamed =
      origin === `/${message.destination.kind}/${message.destination.name}` ||
      places.some(({ destination }) => !destination);
    simulation.check(isNamed, `${what} and said to be from ${origin}`);
    simulation.check(
      truncateBody ? !received.body : bodyOf(message).equals(received.body),
      `${what} with a wrong body`,
    );
  }

  return {
    reaches: REASONS.map((reason) => `a death: ${reason}`),
    configure({ entry }) {
      if (random.chance(0.15)) entry.keepDead = false;
      if (random.chance(0.2)) entry.maxAttempts = random.pick([1, 4]);
    },
    excuse(message, backlog) {
      const hasDied = REASONS.some((reason) => reason !== "EXPIRED" && hadCause(reason, message, backlog));
      return backlog.entry.keepDead === false && hasDied ? "dead-message-not-kept" : undefined;
    },
    async drain() {
      const { messages } = simulation.broker.control("mq.sys.dmq").counts();
      const dead = await simulation.broker.drain("mq.sys.dmq");
      simulation.check(messages === dead.length, `the dead message queue counted ${messages} and gave ${dead.length}`);
      dead.forEach(judge);
    },
  };
};
