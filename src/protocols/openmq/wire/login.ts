// The body of an AUTHENTICATE packet.

import { JavaInput } from "./java-input.ts";
import { JavaOutput } from "./java-output.ts";

export interface Login {
  readonly user: string;
  /** For `basic`, the password in base64. For `digest`, the answer to the nonce. */
  readonly credential: string;
}

export function readLogin(body: Buffer): Login {
  const input = new JavaInput(body);
  return { user: input.text(), credential: input.text() };
}

export function loginBody({ user, credential }: Login): Buffer {
  const out = new JavaOutput();
  out.text(user);
  out.text(credential);
  return out.take();
}
