// Sends a test message.

import { quote } from "../../src/base/text.ts";
import { DURATION_FORM, parseBoolean, parseDuration } from "../../src/base/units.ts";
import { openDialog } from "../parts/dialog.tsx";
import { type Entered, Field, FormDialog } from "../parts/form.tsx";
import { linkToTrace } from "../parts/links.tsx";
import { Pairs, pairsIn } from "../parts/pairs.tsx";
import { change } from "../state/actions.ts";
import { AddressField } from "./address-field.tsx";

const READERS: Record<string, (text: string) => string | number | boolean | undefined> = {
  text: (text) => text,
  number: (text) =>
    text.trim() !== "" && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? Number(text) : undefined,
  boolean: (text) => parseBoolean(text.trim()),
};

export function openSend(address?: string): void {
  openDialog((close) => (
    <FormDialog title="Send a test message" kind="wide" verb="Send" close={close} submit={send}>
      <AddressField label="To" initial={address} hint="Its consumers get the message as they would any other." />
      <Field label="Body" name="body" kind="lines" />
      <Pairs legend="Properties" noun="property" types={Object.keys(READERS)} />
      <Field label="Delay" name="delay" hint="Such as 30s or 5min. Without one it is delivered at once." />
    </FormDialog>
  ));
}

async function send(entered: Entered) {
  const delay = parseDuration(entered.text("delay") || "0");
  if (delay === undefined) throw new Error(`The delay must be ${DURATION_FORM}.`);
  const properties = pairsIn(entered, (text, type, key) => {
    const value = READERS[type]!(text);
    if (value === undefined)
      throw new Error(`${quote(key)} cannot be sent as a ${type}. Change its value or its type.`);
    return value;
  });
  const input = {
    address: entered.text("address"),
    body: entered.exactly("body"),
    properties,
    delay: delay || undefined,
  };
  return change("message.send", input, ({ id }) => ({ href: linkToTrace(id), label: "Trace it" }));
}
