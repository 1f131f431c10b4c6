-- The given OIDs, with those of the objects that are described together with them: a table's indexes, constraints and
-- sequences, a sequence's table, and the types that only implement another.
WITH given(oid) AS (SELECT unnest(${oids})),
whole AS MATERIALIZED (SELECT ARRAY(
  SELECT oid FROM given
  UNION SELECT typrelid FROM pg_type WHERE oid = ANY (ARRAY(TABLE given)) AND typrelid <> 0
  UNION SELECT refobjid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    WHERE classid = 'pg_class'::regclass AND objid = ANY (ARRAY(TABLE given)) AND refobjsubid > 0) AS oids)
SELECT DISTINCT part FROM whole, LATERAL (
  SELECT unnest(oids)
  UNION ALL SELECT indexrelid FROM pg_index WHERE indrelid = ANY (oids)
  UNION ALL SELECT objid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (oids) AND refobjsubid > 0 AND classid = refclassid
  UNION ALL SELECT oid FROM pg_constraint WHERE conrelid = ANY (oids)
  UNION ALL SELECT oid FROM pg_constraint WHERE contypid = ANY (oids)
  UNION ALL SELECT oid FROM pg_trigger WHERE tgrelid = ANY (oids) AND NOT tgisinternal
  UNION ALL SELECT oid FROM pg_policy WHERE polrelid = ANY (oids)
  UNION ALL SELECT oid FROM pg_rewrite WHERE ev_class = ANY (oids)
  UNION ALL SELECT oid FROM pg_statistic_ext WHERE stxrelid = ANY (oids)
  UNION ALL SELECT oid FROM pg_attrdef WHERE adrelid = ANY (oids)
  UNION ALL SELECT unnest(ARRAY[oid, typarray]) FROM pg_type
    WHERE oid = ANY (oids || ARRAY(SELECT reltype FROM pg_class WHERE oid = ANY (oids)))) parts(part)
WHERE part <> 0
