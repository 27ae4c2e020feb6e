// A shop's till, which sells whether or not head office can be reached. Its outbox is a broker inside the program.

import { setTimeout } from "node:timers/promises";
import { startBroker } from "waybill";
import { connect } from "waybill/client";

const { AMQP_PORT = "5672", TILL_PASSWORD } = process.env;

await using outbox = await startBroker({
  data: "till-data",
  settings: { remotes: [{ name: "sales", url: `amqp://till@127.0.0.1:${AMQP_PORT}/sales`, password: TILL_PASSWORD }] },
});
await using connection = await connect(outbox.url);

// Each send resolves once the sale is on the till's own disk.
for (const item of process.argv.slice(2)) await connection.send("sales", item);

// A program that keeps running needs none of this, since the broker goes on trying by itself.
let sales = await outbox.manage("remote.show", { name: "sales" });
while (sales.messages > 0 && sales.state !== "retrying") {
  await setTimeout(50);
  sales = await outbox.manage("remote.show", { name: "sales" });
}
console.log(sales.messages === 0 ? "Head office has every sale." : `Offline, with ${sales.messages} sales waiting.`);
