import { expect, test } from "vitest";
import { Descriptor } from "../amqp/descriptors.ts";
import { map, scalar } from "../amqp/values.ts";
import { Writer } from "../amqp/writer.ts";
import { MessageView } from "../client/message-view.ts";
import { exactBody, printableBody } from "./message-format.ts";

function message(body) {
  const out = new Writer();
  out.descriptor(Descriptor["amqp-value"]);
  out.value(body);
  return new MessageView(Buffer.from(out.take()));
}

test("a terminal is shown line breaks and tabs, and has other controls spelled out", () => {
  expect(printableBody(message("a\tb\r\nc\rd\u001b[2J"))).toBe("a\tb\nc\\u000dd\\u001b[2J\n");
  expect(printableBody(message(Uint8Array.of(0x68, 0xff, 0x07, 0x0a)))).toBe("h\ufffd\\u0007\n");
});

test("a structured body becomes JSON that rounds and drops nothing", () => {
  const body = map([
    ["numbers", [scalar("long", 1n), scalar("long", 2n ** 63n - 1n), scalar("double", Number.NaN)]],
    ["__proto__", Buffer.from("hi")],
  ]);
  expect(exactBody(message(body))).toBe('{"numbers":[1,"9223372036854775807","NaN"],"__proto__":"aGk="}');
});
