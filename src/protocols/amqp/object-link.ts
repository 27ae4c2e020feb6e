// A link from `mq.objects/NAME`, which carries one message: that administered object, as JSON text.

import { Descriptor } from "../../amqp/descriptors.ts";
import { LinkProperty, OBJECTS_PREFIX } from "../../amqp/extensions.ts";
import type { Source } from "../../amqp/performatives.ts";
import { SenderSettleMode } from "../../amqp/performatives.ts";
import { PRESETTLED, type Sender } from "../../amqp/sender.ts";
import { numberOf } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";
import type { ObjectRequest } from "../service.ts";
import { awaiting, type LinkContext } from "./link-context.ts";

export function serveObject(
  context: LinkContext,
  link: Sender,
  source: Source,
  lookUp: (asked: Pick<ObjectRequest, "name" | "hops">) => Promise<string>,
): void {
  const found = awaiting<string>(context, link, (json) => {
    let isSent = false;
    const onSendable = (): void => {
      if (!isSent && link.canSend()) {
        isSent = true;
        const message = new Writer();
        message.descriptor(Descriptor["amqp-value"]);
        message.value(json);
        link.send(message.bytes, 0, message.length, PRESETTLED);
        message.release();
      }
      if (isSent || link.credit === 0) link.finishDrain();
    };
    const { address, capabilities } = source;
    link.attach(
      {
        source: { kind: "source", address, capabilities },
        target: link.remote!.target,
        senderSettleMode: SenderSettleMode.settled,
      },
      { onSendable, onOutcome() {}, onDetached() {} },
    );
  });
  const hops = Math.max(0, numberOf(link.remote!.properties?.get(LinkProperty.hops)) || 0);
  lookUp({ name: source.address!.slice(OBJECTS_PREFIX.length), hops }).then(found, found);
}
