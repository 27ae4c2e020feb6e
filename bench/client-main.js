// One client sends persistent messages to a queue and receives them, and prints how many made the trip each second.
// Both clients do the same work: an id and a time on each message, every send confirmed, every body read and accepted.

import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const WARMUP_MS = 1000;
const { client, port, user, password, queue, size, window, seconds } = JSON.parse(process.env.LOAD);
const body = randomBytes(size);
let sent = 0;
let confirmed = 0;
let received = 0;

function count(bytes) {
  if (bytes.length !== size || bytes[size - 1] !== body[size - 1]) throw new Error("A body was damaged.");
  received++;
}

const clients = {
  async waybill() {
    const { connect } = await import("waybill/client");
    const connection = await connect(`amqp://127.0.0.1:${port}`, { user, password });
    const producer = await connection.producer(queue);
    const onConfirmed = () => confirmed++;
    const fill = () => {
      for (; sent - received < window; sent++) producer.send(body).then(onConfirmed);
    };
    await connection.listen(queue, (message) => {
      count(message.bytes());
      fill();
    });
    fill();
  },

  async rhea() {
    const { default: rhea } = await import("rhea");
    const connection = rhea.connect({ host: "127.0.0.1", port, username: user, password, tcp_no_delay: true });
    const sender = connection.open_sender(queue);
    const fill = () => {
      for (; sent - received < window && sender.sendable(); sent++) {
        const fields = { durable: true, message_id: `ID:${queue}-${sent}`, creation_time: new Date() };
        sender.send({ ...fields, body: rhea.message.data_section(body) });
      }
    };
    sender.on("sendable", fill).on("accepted", () => confirmed++);
    connection.open_receiver(queue).on("message", ({ message }) => {
      count(message.body.content);
      fill();
    });
  },
};

const moved = () => ({ messages: Math.min(confirmed, received), at: performance.now() });
await clients[client]();
await sleep(WARMUP_MS);
const start = moved();
await sleep(seconds * 1000);
const end = moved();
if (end.messages === start.messages) throw new Error(`${client} moved no message.`);
console.log(((end.messages - start.messages) * 1000) / (end.at - start.at));
process.exit();
