import fc from "fast-check";
import { expect, test } from "vitest";
import { MessageIdText, writeSystemId } from "./message-id.ts";
import { fromOpenMqName, toOpenMqName } from "./names.ts";

test("every name has a spelling that the client takes, and that leads back to it", () => {
  const names = fc.string({ unit: fc.constantFrom(..."a1._-/ é🚚:"), minLength: 1 });
  fc.assert(
    fc.property(names, (name) => {
      const spelt = toOpenMqName({ name, kind: "queue" });
      expect(spelt).toMatch(/^[a-zé_$][\wé.$]*$/);
      expect(fromOpenMqName(spelt)).toBe(name);
    }),
  );
});

test.each(["price$usd", "a$41$b", "mq.sys.dmq"])("%s means itself", (name) => {
  expect([fromOpenMqName(name), toOpenMqName({ name, kind: "queue" })]).toEqual([name, name]);
});

test("a SysMessageID is found again from its text, in each form of address", () => {
  const address = fc.tuple(
    fc.constantFrom("ff000000(12)ffff(8)", "00000000000000000000ffff(8)", "(32)"),
    fc.uint8Array({ minLength: 16, maxLength: 16 }),
  );
  fc.assert(
    fc.property(
      address,
      fc.integer(),
      fc.integer(),
      fc.integer({ min: 1, max: 2 ** 42 }),
      ([form, random], port, sequence, timestamp) => {
        const id = Buffer.alloc(32);
        id.writeBigInt64BE(BigInt(timestamp));
        id.write(
          form.replace(/\((\d+)\)/g, (_, digits) => Buffer.from(random).toString("hex").slice(-digits)),
          8,
          "hex",
        );
        id.writeInt32BE(sequence, id.writeInt32BE(port, 24));
        const found = Buffer.alloc(32);
        expect(writeSystemId(new MessageIdText().of(id, 0), timestamp, found, 0)).toBe(true);
        expect(found).toEqual(id);
      },
    ),
  );
});

test.each([
  ["ID:8-127.0.0.1(a4:bb:c2:98:8d:f9)-51636-1798901628016", true],
  ["ID:8-127.0.0.1(a4:bb:c2:98:8d:f9)-51636-1798901628017", false],
  ["ID:08-127.0.0.1(a4:bb:c2:98:8d:f9)-51636-1798901628016", false],
  ["ID:8-127.0.0.300(a4:bb:c2:98:8d:f9)-51636-1798901628016", false],
  ["ID:8-127.0.0.1(a4:bb:c2:98:8d:09)-51636-1798901628016", false],
  ["ID:4294967304-127.0.0.1-51636-1798901628016", false],
])("whether the client would print %s for some SysMessageID: %s", (text, isOwn) => {
  expect(writeSystemId(text, 1798901628016, Buffer.alloc(32), 0)).toBe(isOwn);
});
