// Reads a CONNECT frame: the version, the login and the heart-beats.

import type { Credentials } from "../../security/gate.ts";
import { ABSENT, type HeaderList, Word } from "../text/header-list.ts";
import { badValue } from "../text/header-values.ts";
import { VERSIONS, type Version } from "./syntax.ts";

const ACCEPT_VERSION = new Word("accept-version");
const LOGIN = new Word("login");
const PASSCODE = new Word("passcode");
const HOST = new Word("host");
const CLIENT_ID = new Word("client-id");
const HEART_BEAT = new Word("heart-beat");

/** The broker offers this in both directions, so the client's figures decide. */
export const SHORTEST_BEAT_MS = 500;

export interface ConnectRequest {
  readonly credentials: Credentials | undefined;
  readonly host: string | undefined;
  readonly clientId: string | undefined;
  /** 0 is none. */
  readonly clientBeatMs: number;
  readonly brokerBeatMs: number;
}

export function chooseVersion(headers: HeaderList): Version | undefined {
  const accepted = (headers.get(ACCEPT_VERSION) ?? "1.0").split(",").map((version) => version.trim());
  return VERSIONS.findLast((version) => accepted.includes(version));
}

export function readConnect(headers: HeaderList, version: Version): ConnectRequest {
  // The examples of STOMP 1.0 pad their values, and its clients followed them.
  const text = (name: Word) => (version === "1.0" ? headers.get(name)?.trim() : headers.get(name)) ?? "";
  const user = text(LOGIN);
  const password = text(PASSCODE);
  const index = version === "1.0" ? ABSENT : headers.find(HEART_BEAT);
  const beats = /^\s*(\d{1,15})\s*,\s*(\d{1,15})\s*$/.exec(index === ABSENT ? "0,0" : headers.value(index));
  if (beats === null) throw badValue(headers, index, "two numbers of milliseconds, such as 10000,10000");
  const agreed = (wish: number): number => wish && Math.max(wish, SHORTEST_BEAT_MS);
  return {
    credentials: user === "" && password === "" ? undefined : { user, password },
    host: text(HOST) || undefined,
    clientId: text(CLIENT_ID) || undefined,
    clientBeatMs: agreed(Number(beats[1])),
    brokerBeatMs: agreed(Number(beats[2])),
  };
}
