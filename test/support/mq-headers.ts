// Builds chains of IBM MQ headers from their published layouts, with none of the product's code.

export interface PlannedCoding {
  encoding: number;
  characterSet: number;
}

/** The format announces this header; the coding is of whatever follows it. */
export interface HeaderPlan extends PlannedCoding {
  format: string;
  length: number;
}

// Printable ASCII in code page 500, from `iconv -t IBM500`.
const EBCDIC = Buffer.from(
  "404f7f7b5b6c507d4d5d5c4e6b604b61f0f1f2f3f4f5f6f7f8f97a5e4c7e6e6f7cc1c2c3c4c5c6c7c8c9d1d2d3d4d5d6d7d8d9e2e3e4e5e6e7e8e94ae05a5f6d79818283848586878889919293949596979899a2a3a4a5a6a7a8a9c0bbd0a1",
  "hex",
);
const ENCODING_AT = { MQDEAD: 108, MQXMIT: 128 };

export function encodeName(name: string, characterSet: number): Buffer {
  const ascii = Buffer.from(name, "latin1");
  return [37, 500].includes(characterSet) ? Buffer.from(ascii.map((code) => EBCDIC[code - 32])) : ascii;
}

export function headerChain(plans: readonly HeaderPlan[], first: PlannedCoding, dataFormat: string) {
  let coding = first;
  const headers = plans.map((plan, i) => {
    const bytes = Buffer.alloc(plan.length);
    const integer = (value, at) => bytes[(coding.encoding & 15) === 2 ? "writeInt32LE" : "writeInt32BE"](value, at);
    const encodingAt = ENCODING_AT[plan.format] ?? 12;
    encodeName("HDR ", coding.characterSet).copy(bytes);
    encodeName((plans[i + 1]?.format ?? dataFormat).padEnd(8), coding.characterSet).copy(bytes, encodingAt + 8);
    if (encodingAt === 12) integer(plan.length, 8);
    integer(plan.encoding, encodingAt);
    integer(plan.characterSet, encodingAt + 4);
    // An MQIIH's own two fields are reserved.
    if (plan.format !== "MQIMS") coding = plan;
    return bytes;
  });
  const described = (format, { encoding, characterSet }) => ({ format, encoding, characterSet: String(characterSet) });
  return {
    bytes: Buffer.concat(headers),
    first: described(plans[0].format, first),
    last: described(dataFormat, coding),
  };
}
