FROM pg_publication p CROSS JOIN pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_publication_rel own ON own.prpubid = p.oid AND own.prrelid = c.oid
CROSS JOIN LATERAL (
  SELECT bool_or(covered) AS covered, coalesce(bool_or(covered) FILTER (WHERE oid <> c.oid), false) AS covered_above,
    bool_or(by_schema IS NOT NULL AND oid = c.oid) AS by_schema,
    c.relispartition AND bool_and(born OR NOT relispartition) AS born,
    p.oid || string_agg(concat(' ', by_name, '/', by_schema, '/', attached), '' ORDER BY oid) AS lineage,
    concat(p.xmin, string_agg(CASE WHEN by_schema IS NOT NULL THEN (SELECT ' ' || d.xmin FROM pg_depend d
      WHERE (classid, objid, refclassid) = ('pg_class'::regclass, line.oid, 'pg_namespace'::regclass)) END, '' ORDER BY oid)) AS version
  FROM (SELECT *, p.puballtables OR by_name IS NOT NULL OR by_schema IS NOT NULL AS covered FROM (
    SELECT x.oid, x.relispartition, x.relispartition AND %s AS born,
      (SELECT r.oid FROM pg_publication_rel r WHERE r.prrelid = x.oid AND r.prpubid = p.oid) AS by_name, %s AS by_schema,
      (SELECT i.xmin FROM pg_inherits i WHERE x.relispartition AND i.inhrelid = x.oid) AS attached
    FROM pg_class x WHERE x.oid = ANY (ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid)) || c.oid) OFFSET 0) each_one) line) line
WHERE p.pubname = ? AND c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND line.covered
  AND CASE WHEN p.pubviaroot THEN NOT line.covered_above ELSE c.relkind = 'r' END
