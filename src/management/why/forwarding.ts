// What holds up a queue whose messages are on their way to another broker.

import { counted } from "../../base/text.ts";
import { Forwarding } from "../../forwarding/forwarding.ts";
import { type Status, statusOf } from "../../forwarding/status.ts";
import { spanText } from "../words.ts";
import { type Finding, mend, type Patient } from "./finding.ts";

export function forwarding(patient: Patient): Finding[] {
  const { router, queue, destination, now } = patient;
  const { name } = destination;
  const all = Forwarding.of(router);
  const remote = queue.policy.outbound && all?.remotes.get(name);
  if (remote) {
    const { status } = remote;
    const mends = [mend("See its settings", "remote.show", { name })];
    if (status.nextRetryAt !== undefined) mends.unshift(mend("Try again now", "remote.retry", { name }));
    return [{ ...judge(status, remote.url.shown, now, queue.messages > 0), mends }];
  }
  if (!all?.returns.outboundOf(name)) return abandoned(patient);
  const forwarder = all.returns.forwarderOf(name);
  if (forwarder) return [{ ...judge(statusOf(forwarder, undefined), forwarder.peer, now, true), mends: [] }];
  const text =
    "It holds replies and reports for another site, which is not connected. They go once the broker that forwarded their originals connects again.";
  const mends = [mend("Drop them, if that site is gone for good", "queue.purge", { name })];
  return [{ cause: "forwarding", blocking: queue.messages > 0, text, mends }];
}

function judge(status: Status, peer: string, now: number, hasBacklog: boolean): Omit<Finding, "mends"> {
  const { state, inFlight } = status;
  const states = {
    forwarding: `It is being forwarded to ${peer}.`,
    paused: `It is not being forwarded to ${peer}, since that is paused.`,
    "held-back": `${peer} gives no credit: its destination is full, or that broker is short of room or paused.`,
    connecting: `It is connecting to ${peer}.`,
    retrying: `It cannot be forwarded to ${peer}.`,
  };
  const sentences = [
    states[state],
    ...troubleText(status, now),
    state === "retrying" &&
      inFlight > 0 &&
      `The far side has yet to say whether it has ${counted(inFlight, "message")}.`,
  ];
  const blocking = hasBacklog && (state === "retrying" || state === "held-back");
  return { cause: "forwarding", blocking, text: sentences.filter(Boolean).join(" ") };
}

export function troubleText({ lastError, lastErrorAt, nextRetryAt }: Omit<Status, "state">, now: number): string[] {
  return [
    lastError ? `The last error, ${spanText(now - lastErrorAt!)} ago: ${lastError}` : "",
    nextRetryAt ? `The next retry is in ${spanText(Math.max(0, nextRetryAt - now))}.` : "",
  ];
}

/** Left by a forwarder that is no longer in the settings. */
function abandoned({ router, queue }: Patient): Finding[] {
  const count = router.handovers.on(queue).reduce((sum, { size, isClaimed }) => sum + (isClaimed ? 0 : size), 0);
  if (count === 0) return [];
  const text = `It holds ${counted(count, "message")} that another broker may already have, sent by a remote destination or bridge that is gone. Declare that again to have this settled.`;
  return [{ cause: "forwarding", blocking: true, text, mends: [] }];
}
