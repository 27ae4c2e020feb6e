import { expect, test } from "vitest";
import { message } from "../../test/simulation/messages.ts";
import { Assembler, MAX_ARRIVING_BYTES } from "./assembler.ts";

test("one client cannot fill memory with half-sent messages, and gets its allowance back as they end", () => {
  const limits = { maxBodyBytes: 2 ** 20, arrivingBytes: 0 };
  const sizes = [];
  const sink = { onFirstPiece() {}, onPiece() {}, onMessage: ({ start, end }) => sizes.push(end - start) };
  const bytes = message(Buffer.alloc(200_000));
  const half = 2 ** 17;
  const begin = (assembler) => assembler.write(bytes, 0, half, true);
  const [oneTooMany, ...links] = Array.from(
    { length: MAX_ARRIVING_BYTES / half + 1 },
    () => new Assembler(sink, limits),
  );

  links.forEach(begin);
  expect(() => begin(oneTooMany)).toThrow(/half-sent messages/);
  oneTooMany.reset();
  for (const assembler of links) assembler.write(bytes, half, bytes.length, false);
  expect([new Set(sizes), sizes.length, limits.arrivingBytes]).toEqual([new Set([bytes.length]), links.length, 0]);
});
