// The destinations that only RabbitMQ has. Taken as plain names, they would be new queues that nobody expects.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";

export function fromRabbitMq(destination: string): string {
  if (!destination.startsWith("/exchange/")) return destination.replace(/^\/amq\/queue\//, "/queue/");
  const message = `${quote(destination)} names an exchange, and Waybill has none. Use /topic/NAME or /queue/NAME.`;
  throw new WaybillError("ADDRESS_INVALID", message);
}
