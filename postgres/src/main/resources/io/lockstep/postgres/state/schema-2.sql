-- Version 2 of the schema lockstep.

-- For stock Debezium: until when a JDBC sink applied the topics, in milliseconds since 1970, or 0.
ALTER TABLE lockstep.streams ADD other_sink_until bigint NOT NULL DEFAULT 0;

-- For stock Debezium: how far each partition's snapshot rows are applied, and from which snapshot.
CREATE TABLE lockstep.readings (
  name text,
  topic text,
  partition int,
  next_offset bigint NOT NULL,
  snapshot bigint NOT NULL,
  PRIMARY KEY (name, topic, partition)
);

-- What the sink has been waiting for, if anything; and when a cutover ended the stream.
ALTER TABLE lockstep.streams ADD waiting_for text, ADD fenced_at timestamptz;

-- Where in the source's WAL a table was last loaded.
ALTER TABLE lockstep.tables ADD loaded_lsn pg_lsn;

-- A verifier's request that a stream stand still: first wherever it is, and then at an LSN. The
-- verifier keeps renewing it, so one that dies lets the stream go. The sink answers in the state:
-- paused; reached; or holding, if changes from after the LSN are waiting.
CREATE TABLE lockstep.holds (
  name text PRIMARY KEY,
  holder uuid NOT NULL,
  expires timestamptz NOT NULL,
  lsn pg_lsn,
  state text NOT NULL DEFAULT 'asked'
);

-- Ends a stream: no batch commits after this, and no sink starts, until fenced_at is cleared.
CREATE FUNCTION lockstep.fence(stream_name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  UPDATE lockstep.streams SET fenced_at = coalesce(fenced_at, clock_timestamp()) WHERE name = stream_name;
  IF NOT FOUND THEN
    RAISE EXCEPTION 'there is no stream % in this database', stream_name USING HINT = 'lockstep.status lists the streams.';
  END IF;
  UPDATE lockstep.progress SET epoch = epoch + 1 WHERE name = stream_name;
END
$$;

-- Waits until the target has every transaction that the source committed before an LSN, and says
-- whether it does. It runs as its owner, so that a caller needs no right on the tables.
CREATE FUNCTION lockstep.wait_for(lsn pg_lsn, timeout interval, stream_name text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  deadline timestamptz := clock_timestamp() + timeout;
  streams bigint;
  reached boolean;
BEGIN
  IF lsn IS NULL OR timeout IS NULL THEN
    RAISE EXCEPTION 'wait_for needs an LSN and a timeout' USING ERRCODE = 'null_value_not_allowed';
  END IF;
  IF current_setting('transaction_isolation') NOT IN ('read committed', 'read uncommitted') THEN
    RAISE EXCEPTION 'this transaction''s snapshot cannot show later changes'
      USING ERRCODE = 'invalid_transaction_state', HINT = 'Call wait_for before the transaction begins, or at READ COMMITTED.';
  END IF;
  LOOP
    SELECT count(*), bool_and(NOT p.loading AND p.lsn >= wait_for.lsn) INTO streams, reached
    FROM lockstep.progress p WHERE p.name = coalesce(stream_name, p.name);
    IF streams <> 1 THEN
      RAISE EXCEPTION '% streams match', streams
        USING ERRCODE = 'invalid_parameter_value', HINT = 'Give one of the names in lockstep.status as the third argument.';
    END IF;
    EXIT WHEN reached OR clock_timestamp() >= deadline;
    PERFORM pg_sleep(0.005);
  END LOOP;
  RETURN reached;
END
$$;

CREATE VIEW lockstep.status AS
SELECT p.name, s.connector,
  CASE WHEN s.fenced_at IS NOT NULL THEN 'fenced' WHEN live.connections = 0 THEN 'stopped'
       WHEN h.name IS NOT NULL THEN 'held' WHEN p.loading THEN 'loading' ELSE 'streaming' END AS state,
  p.lsn, p.source_time, greatest(clock_timestamp() - p.source_time, interval '0') AS lag,
  p.transactions, p.changes, live.connections, live.busy_connections,
  CASE WHEN live.connections > 0 THEN
    coalesce(live.blocked_by, CASE WHEN h.name IS NOT NULL THEN 'lockstep verify to let it go' END, s.waiting_for) END AS waiting_for
FROM lockstep.progress p JOIN lockstep.streams s USING (name)
LEFT JOIN lockstep.holds h ON h.name = p.name AND h.expires > clock_timestamp(),
LATERAL (
  SELECT coalesce(array_agg(pid), '{}') AS pids FROM pg_locks
  WHERE locktype = 'advisory' AND classid = 1280527184 AND objsubid = 2 AND objid = (hashtext(p.name) & 2147483647)::oid
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) own,
LATERAL (
  SELECT cardinality(pids) AS connections,
    (SELECT count(*) FROM pg_stat_activity WHERE pid = ANY (pids) AND xact_start IS NOT NULL) AS busy_connections,
    (SELECT format('a lock%s that backend %s%s holds',
        (SELECT ' on ' || relation::regclass FROM pg_locks l WHERE l.pid = waiter AND relation IS NOT NULL AND (NOT granted OR locktype = 'tuple') LIMIT 1),
        blocker, (SELECT ' (' || nullif(application_name, '') || ')' FROM pg_stat_activity WHERE pid = blocker))
     FROM unnest(pids) waiter, unnest(pg_blocking_pids(waiter)) blocker WHERE blocker <> ALL (pids) LIMIT 1) AS blocked_by) live;

REVOKE ALL ON FUNCTION lockstep.fence, lockstep.wait_for FROM PUBLIC;
