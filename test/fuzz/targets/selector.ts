// Selectors: the parts are tokens. What compiles is tried on messages, and must obey the laws of its logic.

import assert from "node:assert";
import { scalar } from "../../../src/amqp/values.ts";
import { WaybillError } from "../../../src/base/errors.ts";
import { Envelope } from "../../../src/message/envelope.ts";
import { HEADERS } from "../../../src/selector/headers.ts";
import { compileSelector, convertingStrings } from "../../../src/selector/selector.ts";
import { Subject } from "../../../src/selector/subject.ts";
import { message } from "../../simulation/messages.ts";
import { attempt, type Target } from "../harness.ts";
import { MESSAGES } from "../samples.ts";

const WORDS = [
  ...HEADERS.keys(),
  ...`AND OR NOT BETWEEN IN LIKE ESCAPE IS NULL TRUE FALSE ( ) , = <> < <= > >= + - * / % == != && || -- . ' " '' '%' '_' '!'
    'a' '%a_%b' '😀' "n" n text number yes none int long ulong double float char uuid symbol timestamp 0 1 09 017 0x1F 0b1 1L 1.5f .5
    1e3 1e999 1_0 2147483648 9007199254740993 9223372036854775807 9223372036854775808 ‘`.split(/\s+/),
];
const SEEDS = [
  "n = 'a' AND ( int > 1 OR NOT yes ) AND none IS NULL",
  "- long * 2 + double / 0.5 - 0x10 NOT BETWEEN 1 AND 9223372036854775807",
  "text LIKE '%a_!%%b' ESCAPE '!' OR n NOT IN ( 'a' , 'it''s' )",
  "JMSPriority >= 4 AND JMSDeliveryMode <> 'PERSISTENT' OR JMSMessageID LIKE 'ID:%' OR JMSCorrelationID IS NOT NULL",
  'number + 1 = 13 AND "yes" = TRUE AND ulong / int < float',
];

const properties = { text: `${"a😀".repeat(200)}%b`, number: "12", yes: "true", int: scalar("int", 0) };
const envelopes = [...MESSAGES.slice(0, 3), message("", { properties })].map((bytes) =>
  new Envelope().read(bytes, 0, bytes.length),
);
const subject = new Subject();

/** Undefined for text that is blank or refused. */
function verdictsOf(text: string): boolean[] | undefined {
  const compiled = attempt(() => compileSelector(text), "SELECTOR_INVALID");
  if (!(compiled instanceof WaybillError))
    return compiled && envelopes.map((envelope, count) => compiled.matches(subject.reset(envelope, count)));
  const position = Number(/at position (\S+),/.exec(compiled.message)?.[1] ?? 1);
  assert(position >= 1 && position <= text.length + 1, `The refusal points outside the text: ${compiled.message}`);
  assert(compiled.message.length < 1000, "The refusal repeats too much of the text.");
  return undefined;
}

function check(text: string): void {
  verdictsOf(convertingStrings(text)!);
  const verdicts = verdictsOf(text);
  // Brackets may take a long one past a limit.
  if (verdicts === undefined || text.length > 250) return;
  assert.deepEqual(verdictsOf(compileSelector(text)!.text), verdicts, "Its stored text means something else.");
  for (const same of [`NOT (NOT (${text}))`, `(${text}) AND TRUE`, `FALSE OR (${text})`])
    assert.deepEqual(verdictsOf(same), verdicts, `${same} differs from what is inside it.`);
  const opposite = verdictsOf(`NOT (${text})`)!;
  assert(!verdicts.some((verdict, i) => verdict && opposite[i]), `${text} holds, and so does its opposite.`);
}

export const selector: Target = {
  files: /^src\/selector\//,
  harnesses: {
    text: {
      seeds: () => SEEDS.map((text) => text.split(/(?<= )/).map((token) => Buffer.from(token))),
      run: (input) => check(Buffer.concat(input).toString()),
      reshape: (_, random) => Buffer.from(`${random.pick(WORDS)} `),
      words: WORDS,
    },
  },
};
