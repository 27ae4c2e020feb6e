// Logging in and out.

import { hasCode, lapse, request, token } from "./api.ts";

const SESSION = "/api/session";

/** With nothing given, the browser's client certificate is the login. */
export async function logIn(given: { user: string; password: string } | { ticket: string } | Record<string, never>) {
  const answer = await request<{ token: string }>("POST", SESSION, given, { anonymous: true });
  lapse.set(undefined);
  token.set(answer.token);
}

export async function logOut(): Promise<void> {
  const ended = request("DELETE", SESSION);
  lapse.set(undefined);
  token.set(undefined);
  await ended.catch(() => {});
}

export async function whoIsLoggedIn(): Promise<string> {
  return (await request<{ user: string }>("GET", SESSION)).user;
}

/** `waybill console` puts a ticket after the #, which is sent to no server. */
export function takeTickets(): Promise<void> {
  addEventListener("hashchange", takeTicket);
  return takeTicket();
}

async function takeTicket(): Promise<void> {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (ticket === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  await logIn({ ticket }).catch((error) => {
    const isRefused = hasCode(error, "LOGIN_REFUSED");
    lapse.set(isRefused ? "That link has been used, or is over a minute old." : error.message);
  });
}
