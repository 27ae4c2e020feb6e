// Starts and stops a broker again and again, says how much heap that left, and must then end by itself.

import { startBroker } from "waybill";
import { connect } from "waybill/client";

async function heapAfter(rounds) {
  for (let round = 0; round < rounds; round++) {
    const broker = await startBroker();
    const connection = await connect(broker.url);
    await connection.send("orders", "hello");
    await connection.close();
    await broker.stop();
  }
  await new Promise(setImmediate);
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

const rounds = Number(process.argv[2]);
console.log(JSON.stringify({ warm: await heapAfter(rounds / 2), last: await heapAfter(rounds / 2) }));
