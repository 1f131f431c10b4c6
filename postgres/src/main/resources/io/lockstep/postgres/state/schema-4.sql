-- Version 4 of the schema lockstep.

-- The source's tables and partitioned tables by OID, which tells a rename from a new table. The
-- target is null if a table has none of its own. The shape is null for a partitioned table.
CREATE TABLE lockstep.relations (
  name text,
  source_oid bigint,
  source_schema text NOT NULL,
  source_table text NOT NULL,
  target_schema text NOT NULL,
  target_table text NOT NULL,
  target regclass,
  shape text,
  PRIMARY KEY (name, source_oid),
  UNIQUE (name, source_schema, source_table)
);

-- What keeps the target from following, each with its cause and remedy.
ALTER TABLE lockstep.streams ADD sink_problem text, ADD source_problems text[] NOT NULL DEFAULT '{}';

CREATE OR REPLACE VIEW lockstep.status AS
SELECT p.name, s.connector,
  CASE WHEN s.fenced_at IS NOT NULL THEN 'fenced' WHEN live.connections = 0 THEN 'stopped'
       WHEN h.name IS NOT NULL THEN 'held' WHEN p.loading THEN 'loading' ELSE 'streaming' END AS state,
  p.lsn, p.source_time, waits.lag, p.transactions, p.changes, live.connections, live.busy_connections, waits.waiting_for,
  CASE WHEN s.fenced_at IS NOT NULL THEN '{}' ELSE array_remove(ARRAY[coalesce(s.sink_problem,
    CASE WHEN h.name IS NULL AND waits.lag > '20 s' THEN 'The sink is waiting for ' || waits.waiting_for ||
      CASE WHEN live.blocked_by IS NULL THEN '. Check that the source connector and Kafka are running.' ELSE '. End that transaction.' END END)], NULL)
    || s.source_problems END AS problems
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

-- The source's objects under schema.evolution=full. The sink alters and drops only those that are listed
-- here and not left out. Addresses are the source's; "top" is that of the table, type or other object
-- which this one is a part of. A name can be too long for a B-tree, so there is no key.
CREATE TABLE lockstep.objects (
  name text NOT NULL,
  object text NOT NULL,
  address text,
  top text NOT NULL,
  digest bigint NOT NULL,
  detail text,
  left_out text
);
ALTER TABLE lockstep.objects REPLICA IDENTITY FULL;
CREATE INDEX ON lockstep.objects (top);
CREATE INDEX ON lockstep.objects (address) WHERE address IS NOT NULL;
CREATE INDEX ON lockstep.objects (name) WHERE left_out IS NOT NULL;
CREATE INDEX ON lockstep.objects USING hash (object);
