// Bugs that `npm run fuzz -- --planted` puts into its bundle, one at a time, to show that the targets would find them.
// No valid input shows any of them.

export interface PlantedBug {
  readonly what: string;
  readonly file: string;
  readonly sound: string;
  readonly faulty: string;
}

export const PLANTED_BUGS: Record<string, readonly PlantedBug[]> = {
  amqp: [
    {
      what: "a size is trusted",
      file: "src/amqp/reader.ts",
      sound: "size > this.end - start",
      faulty: "false",
    },
    {
      what: "a count sizes a buffer",
      file: "src/amqp/decode.ts",
      sound: "const count = reader.enter(code);",
      faulty: "const count = reader.enter(code); Buffer.allocUnsafe(count);",
    },
  ],
  stomp: [
    {
      what: "a bad number is no refusal",
      file: "src/protocols/text/header-values.ts",
      sound: "new WaybillError(",
      faulty: "new RangeError(",
    },
  ],
  openmq: [
    {
      what: "a back-reference is not checked",
      file: "src/protocols/openmq/wire/object-reader.ts",
      sound: 'typeof start !== "number" || start === NOT_A_VALUE',
      faulty: "false",
    },
  ],
  selector: [
    {
      what: "an unfinished selector never ends",
      file: "src/selector/parser.ts",
      sound: "const expression = this.#or();",
      faulty: 'const expression = this.#or(); while (this.#token.type !== "end") this.#scanner.next();',
    },
  ],
  journal: [
    {
      what: "damage is taken for a torn write",
      file: "src/store/replay.ts",
      sound: "if (position.batch !== first.batch) throw",
      faulty: "if (false) throw",
    },
  ],
  "header-chain": [
    {
      what: "a header may be shorter than its fields",
      file: "src/message/mq/header-chain.ts",
      sound: "length < (structure.shortest ?? SHORTEST_HEADER) || ",
      faulty: "",
    },
  ],
};
