// Applications come and go, in order or without a word.

import { Client } from "../client.ts";
import type { Part } from "../part.ts";
import { unsettled } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const CLIENT_IDS = ["ant", "bee", "cat"];

export default (simulation: Simulation): Part => {
  const isFree = (id: string) => simulation.clients.every((client) => client.id !== id || client.isClosed);

  function vanish(client: Client): void {
    simulation.reach("a consumer lost with messages in hand", client.consumers.flatMap(unsettled).length > 1);
    client.vanish();
  }

  return {
    reaches: ["a consumer lost with messages in hand"],
    actions: [
      [30, () => simulation.withAny(CLIENT_IDS.filter(isFree), (id) => new Client(simulation, id))],
      [1, () => simulation.withAny(simulation.readyClients, (client) => client.close())],
      [
        2,
        () =>
          simulation.withAny(
            simulation.clients.filter(({ hasLeft }) => !hasLeft),
            vanish,
          ),
      ],
    ],
  };
};
