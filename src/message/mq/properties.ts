// The descriptor's fields as the properties that carry them. One that is undefined is left out, or removed.

import { scalar, type Value } from "../../amqp/values.ts";
import type { Coding } from "./coding.ts";
import { MqProperty } from "./constants.ts";
import { type GroupFields, REPORT_PROPERTIES } from "./descriptor.ts";

type Properties = Record<string, string | number | Buffer | undefined>;

export function fieldProperties({ groupId, sequenceNumber, offset, flags, originalLength }: GroupFields): Properties {
  return {
    [MqProperty.groupId]: groupId,
    [MqProperty.sequenceNumber]: sequenceNumber,
    [MqProperty.offset]: offset,
    [MqProperty.flags]: flags,
    [MqProperty.originalLength]: originalLength,
  };
}

export function codingProperties({ format, encoding, characterSet }: Coding): Properties {
  return { [MqProperty.format]: format, [MqProperty.encoding]: encoding, [MqProperty.characterSet]: characterSet };
}

/** What changes a message's report options, in whichever properties it stated them. */
export function reportEdits(before: number, after: number): Map<string, Value | undefined> {
  const edits = new Map<string, Value | undefined>();
  if (after !== 0) edits.set(MqProperty.report, scalar("int", after));
  for (const [name, levels] of REPORT_PROPERTIES) {
    const mask = levels.at(-1)!;
    if ((after & mask) !== (before & mask)) edits.set(name, scalar("int", after & mask));
  }
  return edits;
}
