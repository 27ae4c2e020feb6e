// A link with no source, by which a client finds a durable subscription and, by closing the link, removes it.
// It is no consumer, so it gets no messages and displaces nobody.

import type { Ending } from "../../amqp/link.ts";
import type { Sender } from "../../amqp/sender.ts";
import { toAmqpError } from "./errors.ts";
import { awaiting, type LinkContext } from "./link-context.ts";
import { subscriptionNameOf } from "./terminus.ts";

const UNSETTLED_STATE = 2;

export function lookUpSubscription(context: LinkContext, link: Sender): void {
  const name = subscriptionNameOf(link.remote!);
  const found = awaiting<{ topic: string; shared: boolean }>(context, link, ({ topic, shared }) => {
    const capabilities = ["topic", ...(shared ? ["shared"] : []), ...(name.global ? ["global"] : [])];
    const source = {
      address: topic,
      durable: UNSETTLED_STATE,
      expiryPolicy: "never",
      distributionMode: "copy",
      capabilities,
    };
    link.attach(
      { source: { kind: "source", ...source }, target: link.remote!.target },
      {
        onSendable: () => link.finishDrain(),
        onOutcome() {},
        onDetached: (ending) => unsubscribeIfClosed(context, link, ending),
      },
    );
  });
  context.session.findSubscription(name, found);
}

/** Only a client's own close removes a subscription. If it has to be kept, the answering detach says why. */
export function unsubscribeIfClosed({ session }: LinkContext, link: Sender, { closed, orderly }: Ending): void {
  if (!closed || !orderly) return;
  session.unsubscribe(subscriptionNameOf(link.remote!), (error) => {
    link.farewell = error && toAmqpError(error);
  });
}
