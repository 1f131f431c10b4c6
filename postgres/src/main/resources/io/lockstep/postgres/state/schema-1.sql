-- Version 1 of the schema lockstep. A later version is a file of its own that alters this one.

CREATE TABLE lockstep.version (version int PRIMARY KEY);

-- Which task may apply each stream. A stream's name is the source's topic.prefix.
CREATE TABLE lockstep.streams (
  name text PRIMARY KEY,
  connector text NOT NULL,
  task uuid NOT NULL,
  task_started timestamptz NOT NULL
);

-- One row for each stream, moved by the transaction that applies the changes. The position is in
-- the key so that finding the row stays quick while an old snapshot keeps its dead versions.
CREATE TABLE lockstep.progress (
  name text,
  lsn pg_lsn DEFAULT '0/0',
  step bigint DEFAULT 0,
  epoch bigint NOT NULL DEFAULT 0,
  stream bigint NOT NULL DEFAULT -1,
  run bigint NOT NULL DEFAULT 0,
  loading boolean NOT NULL DEFAULT true,
  source_time timestamptz,
  transactions bigint NOT NULL DEFAULT 0,
  changes bigint NOT NULL DEFAULT 0,
  PRIMARY KEY (name, lsn, step)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Where to read Kafka from. These trail the progress, and only save time.
CREATE TABLE lockstep.offsets (
  name text,
  topic text,
  partition int,
  next_offset bigint NOT NULL,
  PRIMARY KEY (name, topic, partition)
);

-- The table descriptions and source servers that records after those offsets may refer to.
CREATE TABLE lockstep.facts (
  name text,
  id bigint,
  message text NOT NULL,
  PRIMARY KEY (name, id)
);

-- Which table of the target has each source table's rows. Merged: it has other rows too.
CREATE TABLE lockstep.tables (
  name text,
  source_schema text,
  source_table text,
  target_schema text NOT NULL,
  target_table text NOT NULL,
  is_partition boolean NOT NULL,
  merged boolean NOT NULL,
  PRIMARY KEY (name, source_schema, source_table)
);
CREATE INDEX ON lockstep.tables (target_schema, target_table);

-- The source's columns as a target table last followed them, and those that it has since dropped.
CREATE TABLE lockstep.layouts (
  name text,
  target_schema text,
  target_table text,
  shape text NOT NULL,
  dropped text[] NOT NULL,
  PRIMARY KEY (name, target_schema, target_table)
);

-- Whatever a conflict policy or a skip overwrote or left out. Source rows hold each value's text.
CREATE TABLE lockstep.conflicts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  name text NOT NULL,
  kind text NOT NULL,
  resolution text NOT NULL,
  commit_lsn pg_lsn NOT NULL,
  xid bigint NOT NULL,
  source_table text NOT NULL,
  operation text NOT NULL,
  source_old jsonb,
  source_new jsonb,
  target_row jsonb
);

-- Joins this session to a stream, so that a later claim can find and end it.
CREATE FUNCTION lockstep.enlist(stream_name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT pg_advisory_lock_shared(1280527184, hashtext(stream_name) & 2147483647)
$$;

CREATE FUNCTION lockstep.sessions(stream_name text) RETURNS SETOF int
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT pid FROM pg_locks
  WHERE locktype = 'advisory' AND classid = 1280527184 AND objsubid = 2
    AND objid = (hashtext(stream_name) & 2147483647)::oid
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
$$;

-- Fences every earlier session of a stream, and says where the stream is. A task that has just
-- started yields only to a later one that is connected; one that is recovering, to any later one.
CREATE FUNCTION lockstep.claim(stream_name text, claimant text, claimant_task uuid, started timestamptz, starting boolean)
RETURNS lockstep.progress
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  holder lockstep.streams;
  other int;
  result lockstep.progress;
BEGIN
  INSERT INTO lockstep.streams VALUES (stream_name, claimant, claimant_task, started) ON CONFLICT DO NOTHING;
  SELECT * INTO holder FROM lockstep.streams WHERE name = stream_name FOR UPDATE;
  IF holder.task <> claimant_task AND holder.task_started > started
      AND (NOT starting OR EXISTS (SELECT FROM lockstep.sessions(stream_name))) THEN
    RAISE EXCEPTION USING ERRCODE = 'LS003', MESSAGE = holder.connector;
  END IF;
  -- Worker clocks differ, so an owner's start is never earlier than that of the owner before.
  UPDATE lockstep.streams
  SET connector = claimant, task = claimant_task,
      task_started = CASE WHEN holder.task = claimant_task THEN holder.task_started
                          ELSE greatest(started, holder.task_started + interval '1 millisecond') END
  WHERE name = stream_name;
  FOR other IN SELECT pid FROM lockstep.sessions(stream_name) pid WHERE pid <> pg_backend_pid() LOOP
    BEGIN
      PERFORM pg_terminate_backend(other);
    EXCEPTION WHEN insufficient_privilege THEN
      NULL; -- Another role's session. The epoch stops it at its next commit.
    END;
  END LOOP;
  PERFORM lockstep.enlist(stream_name);
  INSERT INTO lockstep.progress (name) SELECT stream_name
  WHERE NOT EXISTS (SELECT FROM lockstep.progress WHERE name = stream_name);
  -- The epoch is a time, so that none is used twice on a target that was restored.
  UPDATE lockstep.progress
  SET epoch = greatest(epoch + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
  WHERE name = stream_name RETURNING * INTO STRICT result;
  RETURN result;
END
$$;

-- Begins a transaction's turn. The session has held its ticket since before any successor was
-- sent; it now holds it until the transaction ends, and takes the ticket of its next one.
CREATE FUNCTION lockstep.begin_turn(ticket bigint, next_ticket bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(ticket), pg_advisory_unlock(ticket), pg_advisory_lock(next_ticket);
END
$$;

-- Waits until the predecessor has ended, and moves the progress on from where that left it.
CREATE FUNCTION lockstep.take_turn(
  predecessor bigint, stream_name text, my_epoch bigint, from_stream bigint, from_lsn pg_lsn, from_step bigint,
  to_stream bigint, to_run bigint, to_lsn pg_lsn, to_step bigint, still_loading boolean, micros bigint,
  more_transactions bigint, more_changes bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(predecessor);
  UPDATE lockstep.progress
  SET stream = to_stream, run = to_run, lsn = to_lsn, step = to_step, loading = still_loading,
      source_time = timestamptz 'epoch' + micros * interval '1 microsecond',
      transactions = transactions + more_transactions, changes = changes + more_changes
  WHERE name = stream_name AND lsn = from_lsn AND step = from_step AND stream = from_stream AND epoch = my_epoch;
  IF NOT FOUND THEN
    RAISE EXCEPTION USING ERRCODE = 'LS001', MESSAGE = 'the stream is not where this transaction begins';
  END IF;
END
$$;

CREATE FUNCTION lockstep.expect(actual bigint, expected bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF actual <> expected THEN
    RAISE EXCEPTION USING ERRCODE = CASE WHEN actual < expected THEN 'LS002' ELSE 'LS004' END,
      MESSAGE = format('%s rows matched, where the source had %s', actual, expected);
  END IF;
END
$$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA lockstep FROM PUBLIC;
