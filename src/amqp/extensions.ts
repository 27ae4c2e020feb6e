// The names that both ends use for Waybill's own additions to AMQP.
// docs/extensions.md specifies numbered links and XA. The comments here specify the rest.

export const Capability = {
  numberedLinks: "waybill:numbered-links",
  objects: "waybill:objects",
  xa: "waybill:xa",
  forwarding: "waybill:forwarding",
  redeliveryDelay: "waybill:redelivery-delay",
} as const;

export const LinkProperty = {
  sender: "waybill:sender",
  next: "waybill:next",
  resume: "waybill:resume",
  last: "waybill:last",
  gaps: "waybill:gaps",
  doubtfulBelow: "waybill:doubtful-below",
  /** On a link from OBJECTS_PREFIX: how many directories a foreign name has led through, which ends a circle. */
  hops: "waybill:hops",
  /**
   * On a receiving link, a ulong of milliseconds: the `redeliveryDelay` for what this link fails, rolls back or loses,
   * unless the destination sets one. The destination's `maxRedeliveryDelay` still holds.
   */
  redeliveryDelay: Capability.redeliveryDelay,
  /**
   * On a forwarder's sending link: the symbol `wait` or `give-up`. The link gets ten times the usual credit. After a
   * refusal that may pass, all its later messages are refused too, so that none overtakes; with `give-up`, a full or
   * paused destination is no such refusal. If it is numbered, its name is forgotten only when the link itself is
   * closed, or 400 days after it was lost.
   */
  forwarding: Capability.forwarding,
  /** In the answer to a forwarder's attach: a ulong. */
  maxBodySize: "waybill:max-body-size",
} as const;

/**
 * With a name after it, the address that an administered object is received from: one settled message, whose text is
 * JSON with `name`, `type`, `readOnly` and `attributes`. The link is refused if there is no such object.
 */
export const OBJECTS_PREFIX = "mq.objects/";

/**
 * A property of both opens: the idle time-out for a node that has others to fail over to. The client gives a uint of
 * milliseconds. A node that sends `failover-server-list` answers `true`, and sends heartbeats to match. A lone broker
 * ignores it, so that its idle connections cost no more.
 */
export const NODE_TIMEOUT = "waybill:node-timeout";

/**
 * Properties of the broker's open: the ports of its admin services, as ints. A request to one with the header
 * `Waybill-Broker` is refused unless that is the broker's container id.
 */
export const ADMIN_PORTS = { http: "waybill:admin-port", https: "waybill:admin-tls-port" } as const;

/** A delivery annotation, if true: the message was taken from a queue and is being put back, so it is no duplicate. */
export const RELOADED = "x-opt-waybill-reloaded";

/** A delivery annotation: how often the message had been forwarded before this time. */
export const HOPS = "x-opt-waybill-hops";

/** A message annotation: the topic that a wildcard subscriber got the message from, where its `to` does not say. */
export const TOPIC = "x-opt-waybill-topic";

/** In a forwarder's open, and in the answer to its attach: the 32 hex digits that one broker knows the other by. */
export const RETURN_ID = "waybill:return-id";
/**
 * An attach property of a forwarding link with no target address: it carries back what was sent to the `$return.`
 * addresses of forwarding/returns/addresses.ts. Their holder attaches it; a cluster attaches one for each shard.
 */
export const RETURN_LINK = "waybill:return";
/** A delivery annotation on that link: the reply-to that the message was sent to. */
export const RETURN_TO = "x-opt-waybill-return-to";

export const ErrorInfo = { code: "waybill:code", reason: "waybill:reason" } as const;

/** On a numbered link, the answered and unanswered numbers in use are never further apart than this. */
export const NUMBERS_REMEMBERED = 10_000;
export const LONGEST_XID = 512;
