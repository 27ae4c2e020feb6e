// The dead message queue.

import { Page } from "../parts/page.tsx";
import { DEAD_MESSAGES, linkToPlace } from "../state/places.ts";
import { Browser } from "./messages/browser.tsx";

export function DeadLetters() {
  const queue = <a href={linkToPlace(DEAD_MESSAGES)}>{DEAD_MESSAGES.name}</a>;
  return (
    <Page title="Dead letters" about={<>Messages that could not be delivered wait in {queue}.</>}>
      <Browser place={DEAD_MESSAGES} />
    </Page>
  );
}
