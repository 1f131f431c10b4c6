-- What a synchronous node cannot keep safe among the captured tables, whose OIDs are the parameter.
WITH captured AS (SELECT unnest(?::oid[]) AS oid),
sides AS (
  SELECT relid, bool_or(captured.oid IS NOT NULL) AS any_captured, bool_or(captured.oid IS NULL) AS any_other
  FROM (SELECT DISTINCT unnest(ARRAY[conrelid, confrelid]) AS relid FROM pg_constraint WHERE contype = 'f') keyed
  LEFT JOIN LATERAL (SELECT relid::oid AS part FROM pg_partition_tree(keyed.relid)) tree ON true
  JOIN pg_class c ON c.oid = coalesce(part, relid) AND relkind = 'r' LEFT JOIN captured ON captured.oid = c.oid
  GROUP BY relid)
SELECT format('Constraint %I of table %s is deferrable, and would let a peer''s duplicate in. Create it again without DEFERRABLE.', conname, conrelid::regclass)
FROM pg_constraint WHERE conrelid IN (TABLE captured) AND contype IN ('p', 'u', 'x') AND condeferrable
UNION ALL
SELECT format('Foreign key %I of table %s has a PERIOD, which no row lock protects. Drop it.', conname, conrelid::regclass)
FROM pg_constraint c WHERE conrelid IN (TABLE captured) AND contype = 'f' AND (to_jsonb(c) ->> 'conperiod')::boolean
UNION ALL
SELECT format('Foreign key %I joins %s and %s, and only one of them is replicated. Replicate both or neither.', conname, conrelid::regclass, confrelid::regclass)
FROM pg_constraint JOIN sides child ON child.relid = conrelid JOIN sides parent ON parent.relid = confrelid
WHERE contype = 'f' AND conparentid = 0 AND ((child.any_captured AND parent.any_other) OR (parent.any_captured AND child.any_other))
UNION ALL
SELECT format('Trigger %I of table %s is enabled for replicas, so it would act again on each peer. Run ALTER TABLE %2$s ENABLE TRIGGER %1$I.', tgname, tgrelid::regclass)
FROM pg_trigger WHERE tgrelid IN (TABLE captured) AND tgenabled IN ('A', 'R')
UNION ALL
SELECT format('Rule %I of table %s is enabled for replicas, so it would act again on each peer. Run ALTER TABLE %2$s ENABLE RULE %1$I.', rulename, ev_class::regclass)
FROM pg_rewrite WHERE ev_class IN (TABLE captured) AND ev_enabled IN ('A', 'R')
UNION ALL
SELECT format('Table %s belongs to an asynchronous node. Take that down with lockstep remove.', tgrelid::regclass)
FROM pg_trigger WHERE tgrelid IN (TABLE captured) AND tgname IN ('~lockstep_version', '~lockstep_local')
