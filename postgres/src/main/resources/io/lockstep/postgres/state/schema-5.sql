-- Version 5 of the schema lockstep.

-- A reload's rows, and the changes to its tables since their snapshot, until they are applied. The text
-- is packed rows in base64, or a part of that. A change has its transaction's position, xid and time.
CREATE TABLE lockstep.staged (
  name text,
  reload bigint,
  copied boolean,
  number bigint,
  lsn bigint NOT NULL,
  xid bigint NOT NULL,
  micros bigint NOT NULL,
  last boolean NOT NULL,
  rows text NOT NULL,
  PRIMARY KEY (name, reload, copied, number)
);
ALTER TABLE lockstep.staged ALTER rows SET STORAGE EXTERNAL;

-- The reload whose rows are all staged, and whose tables are behind the stream until this row is gone.
-- Whoever applies staged rows locks it.
CREATE TABLE lockstep.reloads (
  name text PRIMARY KEY,
  reload bigint NOT NULL,
  lsn pg_lsn NOT NULL,
  tables text[] NOT NULL,
  schema_ids bigint[] NOT NULL,
  shapes text[] NOT NULL,
  loaded boolean NOT NULL DEFAULT false
);

-- The source's tables whose changes the sink leaves out until they are next loaded.
CREATE TABLE lockstep.suspended (
  name text,
  source_oid bigint,
  source_schema text NOT NULL,
  source_table text NOT NULL,
  PRIMARY KEY (name, source_oid)
);

-- The join.name of the last load that was made for this target alone, and until that has ended the progress at its start.
ALTER TABLE lockstep.streams ADD join_name text, ADD join_from pg_lsn;

-- The large objects that a cutover has copied here, and so may overwrite or delete.
CREATE TABLE lockstep.large_objects (name text, object oid, PRIMARY KEY (name, object));

-- As before, with the tables that are being reloaded or are suspended among the problems.
CREATE OR REPLACE VIEW lockstep.status AS
SELECT p.name, s.connector,
  CASE WHEN s.fenced_at IS NOT NULL THEN 'fenced' WHEN live.connections = 0 THEN 'stopped'
       WHEN h.name IS NOT NULL THEN 'held' WHEN p.loading THEN 'loading' ELSE 'streaming' END AS state,
  p.lsn, p.source_time, waits.lag, p.transactions, p.changes, live.connections, live.busy_connections, waits.waiting_for,
  CASE WHEN s.fenced_at IS NOT NULL THEN '{}' ELSE array_remove(ARRAY[coalesce(s.sink_problem,
    CASE WHEN h.name IS NULL AND waits.lag > '20 s' THEN 'The sink is waiting for ' || waits.waiting_for ||
      CASE WHEN live.blocked_by IS NULL THEN '. Check that the source connector and Kafka are running.' ELSE '. End that transaction.' END END)], NULL)
    || s.source_problems
    || ARRAY(SELECT format('Table %s is being reloaded, and is behind the others until then. It needs nobody''s help.', unnest(tables))
             FROM lockstep.reloads r WHERE r.name = p.name)
    || ARRAY(SELECT format('Table %I.%I stands still until it is reloaded. Run lockstep reload for it, unless that is under way.', source_schema, source_table)
             FROM lockstep.suspended t WHERE t.name = p.name) END AS problems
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
     FROM unnest(pids) waiter, unnest(pg_blocking_pids(waiter)) blocker WHERE blocker <> ALL (pids) LIMIT 1) AS blocked_by OFFSET 0) live,
LATERAL (
  SELECT greatest(clock_timestamp() - p.source_time, interval '0') AS lag, CASE WHEN live.connections > 0 THEN
    coalesce(live.blocked_by, CASE WHEN h.name IS NOT NULL THEN 'lockstep verify to let it go' END, s.waiting_for) END AS waiting_for) waits;

-- As before, and also waits for the tables that a reload keeps behind the stream.
CREATE OR REPLACE FUNCTION lockstep.wait_for(lsn pg_lsn, timeout interval, stream_name text DEFAULT NULL) RETURNS boolean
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
    SELECT count(*), bool_and(NOT p.loading AND p.lsn >= wait_for.lsn AND r.name IS NULL) INTO streams, reached
    FROM lockstep.progress p LEFT JOIN lockstep.reloads r USING (name) WHERE p.name = coalesce(stream_name, p.name);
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
