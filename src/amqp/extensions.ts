// The names that both ends use for Waybill's own additions to AMQP. docs/extensions.md says what they mean.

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
  hops: "waybill:hops",
  redeliveryDelay: Capability.redeliveryDelay,
  forwarding: Capability.forwarding,
  maxBodySize: "waybill:max-body-size",
} as const;

/** With a name after it, the address that an administered object is received from. */
export const OBJECTS_PREFIX = "mq.objects/";

/** A property of both opens: the idle time-out for a node that has others to fail over to. */
export const NODE_TIMEOUT = "waybill:node-timeout";

/** Properties of the broker's open: the ports of its admin services. */
export const ADMIN_PORTS = { http: "waybill:admin-port", https: "waybill:admin-tls-port" } as const;

/** A delivery annotation: the message was taken from a queue and is being put back, so it is no duplicate. */
export const RELOADED = "x-opt-waybill-reloaded";

/** A delivery annotation: how often the message had been forwarded before this time. */
export const HOPS = "x-opt-waybill-hops";

/** A message annotation: the topic that a wildcard subscriber got the message from, where its `to` does not say. */
export const TOPIC = "x-opt-waybill-topic";

/** In a forwarder's open, and in the answer to its attach: what the one broker knows the other by. */
export const RETURN_ID = "waybill:return-id";
/** An attach property: the link carries replies and reports back. */
export const RETURN_LINK = "waybill:return";
/** A delivery annotation on that link: the reply-to that the message was sent to. */
export const RETURN_TO = "x-opt-waybill-return-to";

export const ErrorInfo = { code: "waybill:code", reason: "waybill:reason" } as const;

/** On a numbered link, the answered and unanswered numbers in use are never further apart than this. */
export const NUMBERS_REMEMBERED = 10_000;
export const LONGEST_XID = 512;
