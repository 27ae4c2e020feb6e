// One subscription.

import { Eraser, Trash2 } from "lucide-preact";
import { Button, Facts } from "../../parts/basics.tsx";
import { PlaceLink } from "../../parts/links.tsx";
import { Card } from "../../parts/page.tsx";
import { AgeChart, DepthChart } from "../../parts/traffic-charts.tsx";
import { act } from "../../state/actions.ts";
import type { OutputOf } from "../../state/api.ts";
import { go, linkTo } from "../../state/location.ts";
import { addressOf } from "../../state/places.ts";
import { useQuery } from "../../state/query.ts";
import { type Sample, useSamples } from "../../state/samples.ts";
import { ConsumerList } from "../consumers.tsx";
import { Browser } from "../messages/browser.tsx";
import { SubscriptionSigns } from "../subscriptions.tsx";
import { Frame, HoldingTiles, spanOf, UNSETTLED } from "./frame.tsx";
import { Why } from "./why.tsx";

type Details = OutputOf<"subscription.show">;

export function Subscription({ id, tab }: { id: string; tab: string | undefined }) {
  const place = { kind: "subscription", name: id } as const;
  const address = addressOf(place);
  const { data, error } = useQuery("subscription.show", { id });
  const samples = useSamples(address, data);
  const remove = async () => (await act("subscription.delete", { id })) && go(linkTo(["subscriptions"]));
  const tabs = data && [
    { path: "", content: <Status address={address} details={data} samples={samples} /> },
    { path: "messages", count: data.messages, content: <Browser place={place} /> },
    { path: "consumers", count: data.consumers, content: <ConsumerList queue={address} /> },
  ];
  return (
    <Frame
      {...{ place, error, tabs }}
      title={data?.name ?? id}
      current={tab}
      badges={data && <SubscriptionSigns of={data} />}
      actions={
        data && [
          <Button icon={Eraser} onClick={() => act("subscription.purge", { id })}>
            Purge
          </Button>,
          <Button icon={Trash2} label="Delete the subscription" onClick={remove}>
            Delete
          </Button>,
        ]
      }
    />
  );
}

function Status({ address, details, samples }: { address: string; details: Details; samples: Sample<Details>[] }) {
  const shared = { samples, spanMs: spanOf(samples) };
  const { id, topic, clientId, user, selector } = details;
  return (
    <>
      <Why address={address} messages={details.messages} />
      <HoldingTiles of={details} />
      <div class="charts">
        <DepthChart<Details> {...shared} part={UNSETTLED} />
        <AgeChart {...shared} />
        <Card title="Definition">
          <Facts
            of={{
              Topic: <PlaceLink address={addressOf({ kind: "topic", name: topic })} />,
              Id: id,
              "Client id": clientId,
              "Made by": user,
              Selector: selector && <code>{selector}</code>,
            }}
          />
        </Card>
      </div>
    </>
  );
}
