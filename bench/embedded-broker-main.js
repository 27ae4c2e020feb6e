// The process behind embedded-broker.ts: a broker from dist/ whose destinations its parent operates over IPC.
// Plain JavaScript, so that no loader shares the process that is measured.

import { startBroker } from "../dist/broker.js";

const [data, settings] = process.argv.slice(2);
const broker = await startBroker({ data, settings: JSON.parse(settings) });

process.on("message", async ({ address, method }) => {
  try {
    process.send({ result: await broker.destination(address)[method]() });
  } catch (error) {
    process.send({ error: error.message });
  }
});
process.on("SIGTERM", broker.stop).on("disconnect", broker.stop);
process.send({ result: { ports: broker.ports, user: broker.user, password: broker.password } });

const failure = await broker.stopped;
if (failure) throw failure;
process.exit();
