// Reports each element that an import did not use, with the reason.

import type { Findings } from "../findings.ts";
import type { Element } from "./xml.ts";

const MESSAGING = /^(jms-|saf-|messaging-bridge|path-service)/;
const STORE = "Each shard has one journal, in files or in PostgreSQL.";

const REASONS: [tags: RegExp, reason: string][] = [
  [/password|credential/, "Passwords are never imported. Supply it anew."],
  [/^(notes|id|version|tag)$/, "It only describes."],
  [/^(default-targeting-enabled|sub-deployment(-name)?|target)$/, "Every node serves it, so it needs no target."],
  [/^(forward-delay|reset-delivery-count-on-forward)$/, "A consumer reaches every member, so nothing is forwarded."],
  [/^destination-key$/, "Messages go by priority, then in order of arrival."],
  [/^(flow-control-params|send-timeout|policy)$/, "A full destination acts by its whenFull setting."],
  [/^(bytes|messages)-(maximum|threshold-.*)$/, "Limits are for a destination or the broker. See limits.maxSize."],
  [/^transaction-params$/, "Every connection can use XA, and transactions.timeout holds for all."],
  [/logging|^log-format$|-log-file$/, "`waybill trace` follows every message."],
  [/compression/, "The broker does not compress messages."],
  [/^(unit-of-work|incomplete-work)/, "Use message groups, with the settings get and orphanTimeout."],
  [/^(reconnect-|total-reconnect)/, "Clients reconnect by their own settings."],
  [/store|paging|^message-buffer-size$/, STORE],
  [/^path-service$/, "A cluster keeps the routes of units of order in its database."],
  [/^(template|quota|saf-remote-context|saf-error-handling)$/, "Nothing uses it."],
];

export function reportUnread(findings: Findings, root: Element, prefix: string): void {
  for (const { element, within } of root.unread()) {
    const top = within[0] ?? element;
    if (root.tag === "domain" && !MESSAGING.test(top.tag)) {
      findings.add("left", top.tag, /-store$/.test(top.tag) ? STORE : "It is not about messaging.");
      continue;
    }
    const reason = REASONS.find(([tags]) => tags.test(element.tag))?.[1] ?? "Waybill has no such setting.";
    const named = [...within, element].map((one) => (hasName(one) ? one.label : one.tag));
    findings.add("left", prefix + named.join("/"), reason);
  }
}

function hasName({ nameAttribute, children }: Element): boolean {
  return Boolean(nameAttribute) || children.some(({ tag, text }) => tag === "name" && text !== "");
}
