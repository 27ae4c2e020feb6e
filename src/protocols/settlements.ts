// The settlements that need no details, made once for all protocols.

import type { Settlement } from "../session/session.ts";

export const ACCEPT: Settlement = { kind: "accept" };
export const RELEASE: Settlement = { kind: "return", failed: false };
export const FAIL: Settlement = { kind: "return", failed: true };
