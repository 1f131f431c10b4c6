-- A sum that any DDL changes, and that VACUUM, ANALYZE, TRUNCATE and temporary objects do not.
WITH relation AS MATERIALIZED (SELECT * FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't' AND relkind <> 't'
  AND relnamespace NOT IN (SELECT oid FROM pg_namespace WHERE nspname ~ '^pg_' OR nspname = 'lockstep')),
schema AS (SELECT xmin, oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'lockstep')
SELECT coalesce(sum(term), 0) FROM (
  SELECT hashtext(ROW(oid, relname, relnamespace, relowner, relacl, reloptions, relreplident, relrowsecurity, relforcerowsecurity, relispartition)::text)::int8 FROM relation
  UNION ALL SELECT xmin::text::int8 FROM (
    SELECT xmin FROM schema
    UNION ALL SELECT xmin FROM pg_attribute WHERE attnum > 0 AND attrelid IN (SELECT oid FROM relation)
    UNION ALL SELECT xmin FROM pg_attrdef WHERE adrelid IN (SELECT oid FROM relation)
    UNION ALL SELECT xmin FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM relation)
    UNION ALL SELECT xmin FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM relation)
    UNION ALL SELECT xmin FROM pg_inherits WHERE inhrelid IN (SELECT oid FROM relation)
    UNION ALL SELECT xmin FROM pg_constraint WHERE connamespace IN (SELECT oid FROM schema)
    UNION ALL SELECT xmin FROM pg_type WHERE oid >= 16384 AND typnamespace IN (SELECT oid FROM schema)
    UNION ALL SELECT xmin FROM pg_proc WHERE oid >= 16384 AND pronamespace IN (SELECT oid FROM schema)
    UNION ALL SELECT xmin FROM pg_description WHERE objoid >= 16384
    UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_policy UNION ALL SELECT xmin FROM pg_extension
    UNION ALL SELECT xmin FROM pg_default_acl) written) terms(term)
