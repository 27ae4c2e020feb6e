// An embedded broker with its web service on, for one test.

import { onTestFinished } from "vitest";
import { startBroker } from "../../src/broker.ts";

export async function webBroker(web = {}, settings = {}) {
  const broker = await startBroker({ settings: { ...settings, services: { web } } });
  onTestFinished(() => broker.stop());
  const port = broker.ports.web;
  const authorization = `Basic ${btoa(`${broker.user}:${broker.password}`)}`;
  const post = (path: string, body?, headers = {}, more = {}) =>
    fetch(`http://127.0.0.1:${port}${path}`, { method: "POST", body, headers: { authorization, ...headers }, ...more });
  /** Nothing if no message came. */
  const receive = async (path: string) => {
    const response = await post(`/receive${path}`);
    if (response.status === 204) return undefined;
    if (response.status !== 200) throw new Error(await response.text());
    const body = Buffer.from(await response.arrayBuffer());
    const headers = JSON.parse(response.headers.get("waybill-headers") ?? "null");
    return { response, body, text: body.toString(), lease: response.headers.get("waybill-lease"), headers };
  };
  return { broker, port, authorization, post, receive };
}
