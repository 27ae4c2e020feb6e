// Some messages ask for every report. None is false, repeated or missing, whatever the other parts do to them.

import { scalar } from "../../../../src/amqp/values.ts";
import { COA, COD, EXCEPTION, EXPIRATION, fieldsOf, WITH_DATA, WITH_FULL_DATA } from "../../mq.ts";
import { excuses, isFinal, isMissing, isOwed, mayBeConsumed } from "../deductions.ts";
import type { Part } from "../part.ts";
import { type Backlog, bodyOf, confirmation, isVoid, type Message } from "../records.ts";
import { declareQueues, SideClient } from "../side-client.ts";
import type { Simulation } from "../simulation.ts";

const QUEUE = "receipts";
const PASS_CORRELATION_ID = 64;
const KINDS = {
  258: "expiry",
  259: "arrival",
  260: "delivery",
  2052: "exception",
  2053: "exception",
  2362: "exception",
} as const;
const DATA_BYTES = { 1: 0, [WITH_DATA]: 100, [WITH_FULL_DATA]: Number.POSITIVE_INFINITY };

type Kind = (typeof KINDS)[keyof typeof KINDS];

export default (simulation: Simulation): Part => {
  const { random, settings } = simulation;
  const share = random.pick([0.3, 1]);
  const asking = new Map<Message, { level: number; reports: Kind[] }>();
  /** The ids of the persistent reports that a browser has seen, and the drain has not. */
  const glimpsed = new Set<string>();
  let browser: SideClient | undefined;
  declareQueues(simulation, { name: QUEUE });

  function browse(): void {
    browser = new SideClient(simulation);
    const { messages } = browser.session.receiver({ address: QUEUE, distributionMode: "copy" }, 1_000_000);
    browser.watch(() => {
      for (const { durable, fields } of messages.splice(0)) if (durable) glimpsed.add(fields.messageId);
    });
  }

  function record(report): void {
    const message = simulation.messages[Number(report.fields.correlationId)];
    const { level, reports } = asking.get(message)!;
    const [[feedback, length]] = fieldsOf([report], "feedback", "length");
    const isIntact = length === message.size && bodyOf(message).subarray(0, DATA_BYTES[level]).equals(report.body);
    simulation.check(isIntact, `a report on #${message.serial} is damaged`);
    simulation.note(`#${message.serial} has a report of ${KINDS[feedback]}`);
    simulation.reach(`a report with the feedback ${feedback}`);
    glimpsed.delete(report.fields.messageId);
    reports.push(KINDS[feedback]);
  }

  /** For each kind of report, whether this backlog may have raised one. */
  function possible(message: Message, backlog: Backlog): Record<Kind, boolean> {
    const reasons = excuses(simulation, message, backlog);
    const accepted = ({ end }) => end?.how === "accepted" && end.transaction?.state !== "rolled back";
    return {
      arrival: !isMissing(simulation, message, backlog),
      delivery: (backlog.deliveries.get(message) ?? []).some(accepted) || reasons.includes("pre-settled"),
      expiry: message.expiresMs !== undefined && message.expiresMs <= simulation.now().ms,
      exception:
        message.deadLetters.length > 0 || reasons.includes("dead-message-not-kept") || reasons.includes("purged"),
    };
  }

  /** And whether it must have. */
  function certain(message: Message, backlog: Backlog): Record<Kind, boolean> {
    const { parts, deadLetters } = message;
    const hasId = parts.fields.messageId !== undefined || parts.properties._AMQ_DUPL_ID !== undefined;
    const isConfirmed = confirmation(message) !== undefined && isOwed(message, backlog) && !hasId;
    const death = backlog.isQueue ? deadLetters[0]?.reason : undefined;
    return {
      arrival: isConfirmed || backlog.deliveries.has(message),
      delivery: mayBeConsumed(message, backlog) && isFinal(simulation, backlog.lastDelivery(message)!),
      expiry: death === "EXPIRED",
      exception: death !== undefined && death !== "EXPIRED",
    };
  }

  function judge(message: Message, reports: Kind[]): void {
    const count = (kind: Kind) => reports.filter((reported) => reported === kind).length;
    const places = isVoid(message) ? [] : simulation.backlogs.filter((backlog) => backlog.admits(message));
    const isUndisturbed = message.sent.restarts === simulation.restarts;
    const safe = places.filter(({ lasting, ended }) => !ended && (isUndisturbed || (lasting && message.persistent)));
    for (const kind of new Set(Object.values(KINDS))) {
      const what = `#${message.serial} has ${count(kind)} reports of ${kind}`;
      const most = places.filter((backlog) => possible(message, backlog)[kind]).length;
      const least = safe.filter((backlog) => certain(message, backlog)[kind]).length;
      simulation.check(count(kind) <= most, `${what}, and one is false`);
      simulation.check(count(kind) >= least, `${what}, and one is missing`);
    }
    // Whatever arrived in a queue has left it by now, and nothing does that in silence.
    if (!safe[0]?.isQueue) return;
    simulation.check(2 * count("arrival") === reports.length, `#${message.serial} has only ${reports}`);
  }

  return {
    optional: true,
    reaches: Object.keys(KINDS).map((feedback) => `a report with the feedback ${feedback}`),
    actions: [[2, () => browser?.isLive || browse()]],
    completeMessage(message) {
      // Under a limit on the whole broker, the waiting reports would leave room for nothing else.
      if (settings.limits || !random.chance(share)) return;
      const level = random.pick([1, WITH_DATA, WITH_FULL_DATA]);
      const options = ((COA | COD | EXPIRATION | EXCEPTION) * level) | PASS_CORRELATION_ID;
      Object.assign(message.parts.fields, { replyTo: QUEUE, correlationId: `${message.serial}` });
      message.parts.properties.JMS_IBM_MQMD_Report = scalar("int", options);
      message.asksForReports = true;
      asking.set(message, { level, reports: [] });
    },
    async audit() {
      if (browser?.isLive) browser.leave(true);
      for (const report of await simulation.broker.drain(QUEUE)) record(report);
      simulation.check(glimpsed.size === 0, "a report that was seen has been undone");
      for (const [message, { reports }] of asking) judge(message, reports);
    },
  };
};
