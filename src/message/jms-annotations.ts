// The message annotations by which JMS clients mark what AMQP alone does not say.

export const JmsAnnotation = {
  type: "x-opt-jms-msg-type",
  destinationKind: "x-opt-jms-dest",
  replyToKind: "x-opt-jms-reply-to",
  deliveryTime: "x-opt-delivery-time",
  deliveryDelay: "x-opt-delivery-delay",
} as const;

/** The same names as bytes, by which they are found and written in place. */
export const JmsKey = {
  type: Buffer.from(JmsAnnotation.type),
  destinationKind: Buffer.from(JmsAnnotation.destinationKind),
  replyToKind: Buffer.from(JmsAnnotation.replyToKind),
  deliveryTime: Buffer.from(JmsAnnotation.deliveryTime),
  deliveryDelay: Buffer.from(JmsAnnotation.deliveryDelay),
} as const;

/** The values of the annotation `type`. */
export const JmsType = { unsaid: -1, none: 0, map: 2, bytes: 3, stream: 4, text: 5 } as const;
