// Places an order, bills it in a transaction, and reads the invoice. Only objects.yaml knows the broker and its queues.

import { openDirectory } from "waybill/directory";

interface Order {
  id: string;
  quantity: number;
  price: number;
}

const directory = openDirectory(new URL("objects.yaml", import.meta.url));
const factory = await directory.factory("broker");
const orders = await directory.destination("orders");
const invoices = await directory.destination("invoices");

await using connection = await factory.connect({ password: process.env.SHOP_PASSWORD });
await connection.send(orders, { json: { id: "B-2", quantity: 4, price: 1.25 }, properties: { region: "EU" } });

// Taking the order and sending its invoice happen together, or not at all.
await using billing = await connection.transactedSession();
for await (const message of billing.messages(orders, { selector: "region = 'EU'", limit: 1 })) {
  const { id, quantity, price } = message.json<Order>();
  await billing.send(invoices, { json: { order: id, total: quantity * price } });
  await billing.commit();
}

for await (const message of connection.messages(invoices, { limit: 1 })) console.log(`Invoice ${message.text()}`);
