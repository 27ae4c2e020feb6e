// Two witnesses that a shard never has two owners: the database, which sees every write, and a client of the old owner.

import { connect } from "../../../src/client/index.ts";
import type { Cluster, ClusterNode } from "../../support/cluster.ts";

/** Every write to a journal passes `hold_shard`. What it lets through is noted, and counts if the write commits. */
const NOTE_WRITES = `
  CREATE TABLE seen (place bigserial, shard int, epoch bigint, is_write bool);
  ALTER FUNCTION hold_shard RENAME TO real_hold_shard;
  CREATE FUNCTION hold_shard(id int, held bigint) RETURNS bool LANGUAGE plpgsql AS $$
  BEGIN
    PERFORM real_hold_shard(id, held);
    INSERT INTO seen (shard, epoch, is_write) VALUES (id, held, true);
    RETURN true;
  END $$;
  CREATE FUNCTION note_opening() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    INSERT INTO seen (shard, epoch, is_write) VALUES (NEW.id, NEW.epoch, false);
    RETURN NULL;
  END $$;
  CREATE TRIGGER opening AFTER UPDATE OF epoch ON shards FOR EACH ROW EXECUTE FUNCTION note_opening()`;

const TAKE_NOTES = `
  WITH taken AS (DELETE FROM seen WHERE is_write RETURNING *),
    openings AS (SELECT * FROM seen WHERE NOT is_write)
  SELECT name, taken.epoch::int,
    (SELECT max(epoch)::int FROM openings WHERE shard = taken.shard AND place < max(taken.place)) AS newest
  FROM taken JOIN shards ON id = shard GROUP BY name, taken.shard, taken.epoch`;

export async function watchWrites(cluster: Cluster): Promise<void> {
  await cluster.query(NOTE_WRITES);
}

/** Since the last call: the shards that were written to, and each epoch that wrote after a later one had begun. */
export async function writesSeen(cluster: Cluster) {
  const rows = await cluster.query(TAKE_NOTES);
  const late = rows.filter(({ epoch, newest }) => epoch < newest);
  return {
    shards: [...new Set(rows.map(({ name }) => name))].sort(),
    late: late.map(
      ({ name, epoch, newest }) => `shard ${name} was written at epoch ${epoch} after ${newest} had begun`,
    ),
  };
}

/** A client that stays with one node. Its messages are not persistent, so that no database stands in their way. */
export async function witnessOf(node: ClusterNode) {
  const client = await connect(node.url, { reconnectAttempts: 0, nodeTimeoutMs: 0, sendTimeoutMs: 0, onError() {} });
  const queue = `witness-of-${node.name}`;
  const producer = await client.producer(queue);
  const consumer = await client.consumer(queue);
  return {
    client,
    /** Sends at once. Resolves to what the node did with the message, once it has done both or ended the connection. */
    async ask(): Promise<string[]> {
      const [sent, received] = await Promise.allSettled([
        producer.send({ text: "", persistent: false }),
        consumer.receive(),
      ]);
      const isDelivered = received.status === "fulfilled" && received.value !== undefined;
      return [...(sent.status === "fulfilled" ? ["confirmed"] : []), ...(isDelivered ? ["delivered"] : [])];
    },
    // Its last acknowledgement may never have been confirmed.
    [Symbol.asyncDispose]: () => client.close().catch(() => {}),
  };
}
