import { expect, test } from "vitest";
import { openDirectory } from "../../src/directory/index.ts";
import { drain, texts } from "../client/scene.ts";
import { testDirectory } from "../support/test-directory.ts";
import { expectOneLineFailure, outputOf, runningBroker, waybill } from "./waybill-command.ts";

test("WAYBILL_CA and a factory's caFile trust a broker's own certificate, which is otherwise refused", async () => {
  const data = testDirectory();
  const { certificate } = JSON.parse(
    await outputOf(["cert", "create", "--host", "127.0.0.1", "--data", data, "--json"]),
  );
  const { user, password, ports } = await runningBroker(data);
  const env = { WAYBILL_URL: `amqps://${user}:${password}@127.0.0.1:${ports.amqps}` };
  expectOneLineFailure(await waybill(["send", "orders", "x"], { env }), 1, /certificate/);
  await outputOf(["send", "orders", "secured"], { env: { ...env, WAYBILL_CA: certificate } });

  const directory = openDirectory(`${data}/objects.yaml`, { env: {} });
  await directory.add("f", { type: "factory", url: `amqps://127.0.0.1:${ports.amqps}`, caFile: certificate });
  await using connection = await (await directory.factory("f")).connect({ user, password });
  expect(await texts(drain(connection, "orders"))).toEqual(["secured"]);
});
