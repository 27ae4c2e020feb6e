// Reports, segments, groups and get options over plain HTTP.

import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { webBroker } from "../../test/support/web-broker.ts";

const BYTES = { "content-type": "application/octet-stream" };
const query = (fields) => new URLSearchParams(fields).toString();

test("a sender hears of its message's arrival, consumption and death", async () => {
  const { post, receive } = await webBroker();
  const wanted = { JMS_IBM_Report_COA: 256, JMS_IBM_Report_COD: 14336, JMS_IBM_Report_Exception: 16777216 };
  const send = async (text) =>
    (await (await post(`/send/queue/q?${query({ "reply-to": "/queue/reports", ...wanted })}`, text)).json()).messageId;
  const [good, bad] = [await send("good"), await send("bad")];
  await post(`/ack/${(await receive("/queue/q")).lease}`);
  await post(`/reject/${(await receive("/queue/q")).lease}?reason=unreadable`);
  const report = async (id, feedback) => {
    const selector = `JMSCorrelationID = '${id}' AND JMS_IBM_Feedback = ${feedback}`;
    return (await receive(`/queue/reports?${query({ selector })}`))?.text;
  };
  const texts = [await report(good, 259), await report(good, 260), await report(bad, 260), await report(bad, 2362)];
  expect(texts).toEqual(["", "good", undefined, ""]);
});

test("a refusal carries IBM MQ's reason", async () => {
  const response = await (await webBroker()).post("/send/q?JMS_IBM_Report_COA=256");
  expect([response.status, (await response.json()).reason]).toEqual([400, 2027]);
});

test("get=complete joins segments, and one lease stands for them all", async () => {
  const { post, receive } = await webBroker();
  const data = randomBytes(900_000);
  const segment = (from, to, flags) => {
    const fields = { "group-id": "g", JMS_IBM_MQMD_Offset: from, JMS_IBM_MQMD_MsgFlags: flags };
    return post(`/send/q?${query(fields)}`, data.subarray(from, to), BYTES);
  };
  await segment(500_000, 900_000, 6);
  expect(await receive("/q?get=complete")).toBeUndefined();
  await segment(0, 500_000, 2);
  const cut = await receive("/q?get=complete&truncate=10");
  expect([cut.body, cut.headers.JMS_WAYBILL_DATA_LENGTH]).toEqual([data.subarray(0, 10), "900000"]);
  await post(`/release/${cut.lease}`);
  const whole = await receive("/q?get=complete");
  expect(whole.body.equals(data)).toBe(true);
  await post(`/ack/${whole.lease}`);
  expect(await receive("/q")).toBeUndefined();
});

test("segments that the broker cut can be passed on one by one with their headers, and joined again", async () => {
  const { post, receive } = await webBroker({}, { destinations: [{ name: "/queue/narrow", maxMessageSize: "4KiB" }] });
  const data = randomBytes(10_000);
  await post("/send/narrow?JMS_IBM_MQMD_MsgFlags=1", data, BYTES);
  const ids = [];
  for (let segment = await receive("/narrow"); segment; segment = await receive("/narrow")) {
    ids.push(segment.headers.JMS_IBM_MQMD_GroupId);
    await post("/send/q", segment.body, { ...BYTES, "waybill-headers": JSON.stringify(segment.headers) });
    await post(`/ack/${segment.lease}`);
  }
  const whole = await receive("/q?get=complete");
  expect(ids).toEqual(Array(3).fill(expect.stringMatching(/^ID:[\da-f]{48}$/)));
  expect([whole.body.equals(data), whole.headers.JMS_IBM_MQMD_GroupId]).toEqual([true, ids[0]]);
});

test("a group comes only when it is whole, and in logical order", async () => {
  const { post, receive } = await webBroker();
  const send = (n, more = "") => post(`/send/q?group-id=g&group-sequence=${n}${more}`, `${n}`);
  const next = async () => {
    const message = await receive("/q?get=all-messages,logical-order");
    if (message) await post(`/ack/${message.lease}`);
    return message?.text;
  };
  await send(3, "&JMS_IBM_Last_Msg_In_Group=True");
  await send(1);
  expect(await next()).toBeUndefined();
  await send(2);
  expect([await next(), await next(), await next(), await next()]).toEqual(["1", "2", "3", undefined]);
});
