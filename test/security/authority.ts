// A certificate authority for tests, and the clients' certificates that it signs.

import { generate } from "selfsigned";

const KEYS = { keyType: "ec", algorithm: "sha256" } as const;
const DAY_MS = 86_400_000;

export async function createAuthority(name = "Test authority") {
  const own = await generate([{ name: "commonName", value: name }], {
    ...KEYS,
    notBeforeDate: new Date(Date.now() - 10 * DAY_MS),
    extensions: [
      { name: "basicConstraints", cA: true, critical: true },
      { name: "keyUsage", keyCertSign: true, critical: true },
    ],
  });
  const issue = async (commonName: string, days = 90) => {
    const made = await generate([{ name: "commonName", value: commonName }], {
      ...KEYS,
      ca: { key: own.private, cert: own.cert },
      notBeforeDate: new Date(Date.now() - 5 * DAY_MS),
      notAfterDate: new Date(Date.now() + days * DAY_MS),
      extensions: [{ name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] }],
    });
    return { cert: made.cert, key: made.private };
  };
  return { certificate: own.cert, issue };
}
