// Links to the things that many pages mention.

import { linkTo } from "../state/location.ts";
import { linkToPlace, placeAt } from "../state/places.ts";
import { None } from "./figures.tsx";

export function PlaceLink({ address }: { address: string | undefined }) {
  if (address === undefined) return <None />;
  const place = placeAt(address);
  return (
    <a href={linkToPlace(place)} title={address}>
      {place.kind === "subscription" ? `subscription ${place.name}` : place.name}
    </a>
  );
}

export function ConnectionLink({ id }: { id: number | undefined }) {
  return id === undefined ? <None /> : <a href={linkTo(["connections", id])}>Connection {id}</a>;
}

export function linkToTrace(id: string): string {
  return linkTo(["trace"], { id });
}
