SELECT c.oid, c.relkind, c.relispartition, c.relhassubclass, up.schemas, up.names,
  coalesce(fired.by_replica, false) AS replica_triggers,
  coalesce(fired.by_origin, false) AND current_setting('session_replication_role') <> 'replica' AS unwanted_triggers,
  EXISTS (SELECT FROM pg_proc WHERE oid >= 16384 AND prolang NOT IN (12, 13) -- Not internal, and not C.
    AND pronamespace IS DISTINCT FROM to_regnamespace('lockstep')) AS has_functions
FROM pg_class c,
  LATERAL (
    WITH RECURSIVE line(oid, depth) AS (
      SELECT c.oid, 0
      UNION ALL SELECT inhparent, depth + 1 FROM line JOIN pg_inherits ON inhrelid = line.oid AND inhseqno = 1)
    SELECT coalesce(array_agg(n.nspname::text ORDER BY depth), '{}') AS schemas,
      coalesce(array_agg(p.relname::text ORDER BY depth), '{}') AS names
    FROM line JOIN pg_class p USING (oid) JOIN pg_namespace n ON n.oid = p.relnamespace WHERE depth > 0) up,
  LATERAL (
    SELECT bool_or(tgenabled IN ('A', 'R')) AS by_replica, bool_or(tgenabled = 'O') AS by_origin FROM pg_trigger
    WHERE tgrelid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)) || c.oid)
      AND tgfoid <> 'unique_key_recheck'::regproc) fired
WHERE c.oid = to_regclass(?)
