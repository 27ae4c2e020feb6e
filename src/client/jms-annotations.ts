// How JMS clients mark what AMQP alone does not say.

export const MESSAGE_TYPE = "x-opt-jms-msg-type";
export const REPLY_TO_KIND = "x-opt-jms-reply-to";
export const JSON_TYPE = "application/json";

export const JmsType = { none: 0, map: 2, bytes: 3, stream: 4, text: 5, json: 5 } as const;
