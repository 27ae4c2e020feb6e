// The tables that only a cluster has, and the functions that make each of a node's calls one statement.
// Locks are taken in this order: writers, leases, cluster, facts by key.

import { FORMAT_VERSION } from "../checkpoint.ts";

const TABLES = `
  CREATE TABLE cluster (format int NOT NULL, revision bigint NOT NULL DEFAULT 0, forgotten bigint NOT NULL DEFAULT 0);
  INSERT INTO cluster VALUES (${FORMAT_VERSION});

  CREATE SEQUENCE incarnations AS int;
  CREATE SEQUENCE lease_locks AS int CYCLE;
  CREATE SEQUENCE fact_versions;

  CREATE TABLE nodes (
    name text PRIMARY KEY,
    run text NOT NULL,
    incarnation int NOT NULL,
    is_draining bool NOT NULL DEFAULT false,
    report json NOT NULL
  );

  CREATE TABLE leases (
    incarnation int PRIMARY KEY,
    name text NOT NULL UNIQUE,
    run text NOT NULL,
    lock int NOT NULL,
    renewed timestamptz NOT NULL,
    report json NOT NULL
  ) WITH (fillfactor = 20);

  -- Being unlogged, it is empty after a crash and on a standby that has been promoted.
  CREATE UNLOGGED TABLE uptime (one bool PRIMARY KEY DEFAULT true, started timestamptz NOT NULL, since timestamptz NOT NULL);
  INSERT INTO uptime (started, since) VALUES (pg_postmaster_start_time(), 'epoch');

  CREATE TABLE placements (name text PRIMARY KEY REFERENCES shards (name), version int NOT NULL, placement json NOT NULL);

  -- Key and value are JSON, which can hold any text. A mirrored fact has a revision, and no value once deleted.
  CREATE TABLE facts (
    space text,
    handle bytea,
    key text NOT NULL,
    value text,
    version bigint NOT NULL,
    revision bigint,
    holder text,
    incarnation int,
    PRIMARY KEY (space, handle)
  );
  CREATE INDEX ON facts (revision) WHERE revision IS NOT NULL;
  CREATE INDEX ON facts (incarnation) WHERE incarnation IS NOT NULL;

  CREATE TABLE writers (name text PRIMARY KEY, batch bigint NOT NULL, answer json, seen timestamptz NOT NULL);`;

const SESSIONS = `
  CREATE FUNCTION channel(topic text) RETURNS text LANGUAGE sql STABLE
  AS $$ SELECT topic || '_' || md5(current_schema()) $$;

  CREATE FUNCTION tell(topic text) RETURNS void LANGUAGE sql AS $$ SELECT pg_notify(channel(topic), '') $$;

  CREATE FUNCTION begin_session(topic text) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN
    EXECUTE format('LISTEN %I', channel(topic));
    INSERT INTO uptime (started, since) VALUES (pg_postmaster_start_time(), now())
    ON CONFLICT (one) DO UPDATE SET started = excluded.started, since = now() WHERE uptime.started <> excluded.started;
  END $$;

  CREATE FUNCTION take_lock() RETURNS int LANGUAGE sql AS $$
    SELECT number FROM (SELECT nextval('lease_locks')::int AS number) AS next,
      LATERAL (SELECT pg_advisory_lock(hashtext(current_schema()), number)) AS taken
  $$;`;

const LEASES = `
  -- A restart ends every session, which then says nothing of its node. A clock that was set back ends that grace too.
  CREATE FUNCTION has_failed(lock int, renewed timestamptz, lease interval) RETURNS bool LANGUAGE sql AS $$
    SELECT now() NOT BETWEEN since - lease AND since + lease AND (now() > renewed + lease OR NOT EXISTS (
      SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2 AND objid = lock::oid
        AND classid = hashtext(current_schema())::oid
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())))
    FROM uptime
  $$;

  CREATE FUNCTION join_cluster(node text, this_run text, held int, said json) RETURNS int LANGUAGE plpgsql AS $$
  DECLARE
    joined int;
  BEGIN
    INSERT INTO leases VALUES (nextval('incarnations'), node, this_run, held, clock_timestamp(), said)
    ON CONFLICT (name) DO UPDATE SET lock = held, renewed = excluded.renewed WHERE leases.run = this_run
    RETURNING incarnation INTO joined;
    IF joined IS NULL THEN RETURN NULL; END IF;
    INSERT INTO nodes (name, run, incarnation, report) VALUES (node, this_run, joined, said)
    ON CONFLICT (name) DO UPDATE
      SET run = this_run, incarnation = joined, report = said, is_draining = nodes.is_draining AND nodes.run = this_run;
    PERFORM tell('nodes');
    RETURN joined;
  END $$;

  CREATE FUNCTION renew_lease(held_by int, this_run text, held int, said json) RETURNS bool LANGUAGE plpgsql AS $$
  BEGIN
    PERFORM tell('nodes') FROM leases WHERE incarnation = held_by AND report::text <> said::text;
    -- A renewal from an earlier session may arrive late, and must not bind the lease to that one again.
    UPDATE leases SET lock = held, renewed = clock_timestamp(), report = said
    WHERE incarnation = held_by AND run = this_run AND lock <= held;
    RETURN FOUND;
  END $$;

  CREATE FUNCTION end_lease(held_by int, regardless bool, lease interval) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE
    ended leases;
    next_revision bigint;
  BEGIN
    DELETE FROM leases WHERE incarnation = held_by AND (regardless OR has_failed(lock, renewed, lease))
    RETURNING * INTO ended;
    IF NOT FOUND THEN RETURN; END IF;
    UPDATE nodes SET report = ended.report WHERE name = ended.name;
    UPDATE cluster SET revision = revision + 1 RETURNING revision INTO next_revision;
    PERFORM FROM facts WHERE incarnation = held_by ORDER BY space, handle FOR UPDATE;
    DELETE FROM facts WHERE incarnation = held_by AND revision IS NULL;
    UPDATE facts SET value = NULL, revision = next_revision, holder = NULL, incarnation = NULL WHERE incarnation = held_by;
    PERFORM tell('nodes'), tell('facts');
  END $$;

  -- Gives the epoch, NULL if the version is another, or -1 if a write to the journal is in the way.
  CREATE FUNCTION place_shard(shard text, expected int, wanted json, new_owner text) RETURNS bigint LANGUAGE plpgsql
  SET lock_timeout = '500ms' AS $$
  BEGIN
    IF expected = 0 THEN
      INSERT INTO shards (name) VALUES (shard) ON CONFLICT DO NOTHING;
      INSERT INTO placements VALUES (shard, 1, wanted) ON CONFLICT DO NOTHING;
    ELSE
      UPDATE placements SET version = version + 1, placement = wanted WHERE name = shard AND version = expected;
    END IF;
    IF NOT FOUND THEN RETURN NULL; END IF;
    UPDATE shards SET owner = new_owner, epoch = epoch + 1 WHERE name = shard AND new_owner IS NOT NULL;
    PERFORM tell('nodes');
    RETURN (SELECT epoch FROM shards WHERE name = shard);
  EXCEPTION WHEN lock_not_available THEN
    RETURN -1;
  END $$;`;

const FACTS = `
  CREATE FUNCTION shown(fact facts) RETURNS json LANGUAGE sql STABLE
  AS $$ SELECT json_build_array(fact.space, fact.key, fact.value, fact.version, fact.holder) $$;

  CREATE FUNCTION write_facts(writer text, number bigint, tied_to int, writes json) RETURNS json LANGUAGE plpgsql AS $$
  DECLARE
    last writers;
    w record;
    stands facts;
    node text;
    next_revision bigint;
    is_done bool;
    outcomes json[] := '{}';
  BEGIN
    SELECT * INTO last FROM writers WHERE name = writer FOR UPDATE;
    IF NOT FOUND THEN
      INSERT INTO writers VALUES (writer, 0, NULL, now()) ON CONFLICT (name) DO UPDATE SET seen = now() RETURNING * INTO last;
    END IF;
    IF last.batch >= number THEN RETURN last.answer; END IF;

    IF EXISTS (SELECT FROM json_to_recordset(writes) AS each (is_tied bool) WHERE is_tied) THEN
      SELECT name INTO node FROM leases WHERE incarnation = tied_to FOR KEY SHARE;
      IF NOT FOUND THEN RETURN NULL; END IF;
    END IF;
    IF EXISTS (SELECT FROM json_to_recordset(writes) AS each (is_mirrored bool) WHERE is_mirrored) THEN
      -- Its lock is held until the commit, so that revisions become visible in order.
      UPDATE cluster SET revision = revision + 1 RETURNING revision INTO next_revision;
      PERFORM tell('facts');
    END IF;

    FOR w IN
      SELECT place, space, decode(handle, 'hex') AS handle, key, expects, value, is_tied, is_mirrored
      FROM json_to_recordset(writes)
        AS each (place int, space text, handle text, key text, expects text, value text, is_tied bool, is_mirrored bool)
      ORDER BY 2, 3, 1
    LOOP
      LOOP
        SELECT * INTO stands FROM facts WHERE space = w.space AND handle = w.handle FOR UPDATE;
        is_done := coalesce(CASE WHEN stands.value IS NULL THEN w.expects IN ('none', 'none-or-mine')
          WHEN w.expects IN ('mine', 'none-or-mine') THEN stands.incarnation = tied_to
          ELSE stands.version::text = w.expects END, false);
        EXIT WHEN NOT is_done;
        IF w.value IS NULL AND NOT w.is_mirrored THEN
          DELETE FROM facts WHERE space = w.space AND handle = w.handle;
          stands := NULL;
          EXIT;
        END IF;
        INSERT INTO facts VALUES (w.space, w.handle, w.key, w.value, nextval('fact_versions'),
          CASE WHEN w.is_mirrored THEN next_revision END, CASE WHEN w.is_tied THEN node END, CASE WHEN w.is_tied THEN tied_to END)
        ON CONFLICT (space, handle) DO UPDATE SET value = excluded.value, version = excluded.version,
          revision = excluded.revision, holder = excluded.holder, incarnation = excluded.incarnation
          WHERE stands.version IS NOT NULL
        RETURNING * INTO stands;
        -- Otherwise another node has just inserted it.
        EXIT WHEN FOUND;
      END LOOP;
      outcomes := outcomes || json_build_array(w.place, is_done, CASE WHEN stands.value IS NOT NULL THEN shown(stands) END);
    END LOOP;
    UPDATE writers SET batch = number, answer = to_json(outcomes), seen = now() WHERE name = writer;
    RETURN to_json(outcomes);
  END $$;

  CREATE FUNCTION forget_facts(up_to bigint) RETURNS void LANGUAGE sql AS $$
    DELETE FROM writers WHERE seen < now() - interval '7 days';
    UPDATE cluster SET forgotten = least(up_to, revision) WHERE forgotten < up_to;
    DELETE FROM facts WHERE value IS NULL AND revision <= (SELECT forgotten FROM cluster);
  $$;`;

export const CLUSTER_SCHEMA = [TABLES, SESSIONS, LEASES, FACTS].join("");
