-- Whether the current command may have written a catalog row. It also takes the rows of later transactions,
-- which only adds objects to describe.
CREATE OR REPLACE FUNCTION lockstep.is_written(x xid, c cid) RETURNS boolean LANGUAGE sql STABLE AS $$
  SELECT pg_catalog.age(x) <= 0 AND c::text::int8 >= coalesce(substring(pg_catalog.current_setting('lockstep.command', true) FROM '^\d{1,10}$'), '0')::int8
$$;

-- The OIDs of the tables, views, types and other objects whose definition the command may have changed, given the
-- tables that it dropped parts of. A superset is harmless.
CREATE OR REPLACE FUNCTION lockstep.changed_objects(tag text, trimmed oid[]) RETURNS oid[] LANGUAGE plpgsql AS $$
DECLARE
  changed oid[] := trimmed || ARRAY(
    SELECT coalesce(CASE classid
      WHEN 'pg_class'::regclass THEN (SELECT indrelid FROM pg_index WHERE indexrelid = objid
        UNION ALL SELECT reltype FROM pg_class WHERE oid = objid AND relkind = 'c')
      WHEN 'pg_constraint'::regclass THEN (SELECT greatest(conrelid, contypid) FROM pg_constraint WHERE oid = objid)
      WHEN 'pg_trigger'::regclass THEN (SELECT tgrelid FROM pg_trigger WHERE oid = objid)
      WHEN 'pg_policy'::regclass THEN (SELECT polrelid FROM pg_policy WHERE oid = objid)
      WHEN 'pg_rewrite'::regclass THEN (SELECT ev_class FROM pg_rewrite WHERE oid = objid)
      WHEN 'pg_statistic_ext'::regclass THEN (SELECT stxrelid FROM pg_statistic_ext WHERE oid = objid) END, objid)
    FROM pg_event_trigger_ddl_commands()
    WHERE objid IS NOT NULL AND NOT in_extension AND schema_name IS DISTINCT FROM 'pg_temp' AND schema_name IS DISTINCT FROM 'lockstep'
      AND object_type !~ '^(publication|subscription|user mapping|large object|event trigger)');
BEGIN
  -- These commands name no object.
  IF tag IN ('GRANT', 'REVOKE', 'DROP OWNED') THEN
    changed := changed || ARRAY(
      SELECT oid FROM pg_class WHERE relacl IS NOT NULL AND relpersistence <> 't' AND lockstep.is_written(xmin, cmin)
      UNION SELECT oid FROM pg_proc WHERE oid >= 16384 AND proacl IS NOT NULL AND lockstep.is_written(xmin, cmin)
      UNION SELECT oid FROM pg_type WHERE typacl IS NOT NULL AND lockstep.is_written(xmin, cmin)
      UNION SELECT oid FROM pg_namespace WHERE lockstep.is_written(xmin, cmin)
      UNION SELECT attrelid FROM pg_attribute WHERE lockstep.is_written(xmin, cmin));
  END IF;
  IF tag IN ('ALTER DEFAULT PRIVILEGES', 'DROP OWNED', 'ALTER SCHEMA') THEN
    changed := changed || ARRAY(SELECT oid FROM pg_default_acl);
  END IF;
  -- ATTACH and DETACH name only the parent.
  IF tag = 'ALTER TABLE' AND EXISTS (SELECT FROM pg_class WHERE oid = ANY (changed) AND relkind = 'p') THEN
    changed := changed || ARRAY(SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND lockstep.is_written(xmin, cmin));
  END IF;
  -- A command recurses to children, and from a composite type to its typed tables.
  changed := changed || ARRAY(
    WITH RECURSIVE down(relid) AS (
      SELECT unnest(changed)
      UNION SELECT child FROM down, LATERAL (
        SELECT inhrelid FROM pg_inherits WHERE inhparent = relid
        UNION ALL SELECT objid FROM pg_depend WHERE tag = 'ALTER TYPE' AND refclassid = 'pg_type'::regclass AND refobjid = relid
          AND classid = 'pg_class'::regclass AND objsubid = 0) children(child))
    SELECT relid FROM down WHERE relid <> ALL (changed) AND (
      EXISTS (SELECT FROM pg_attribute WHERE attrelid = relid AND lockstep.is_written(xmin, cmin))
      OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = relid AND lockstep.is_written(xmin, cmin))
      OR EXISTS (SELECT FROM pg_attrdef WHERE adrelid = relid AND lockstep.is_written(xmin, cmin))
      OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relid AND lockstep.is_written(xmin, cmin))
      OR EXISTS (SELECT FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = relid AND lockstep.is_written(i.xmin, i.cmin))));
  -- The sink knows objects by name. A schema's name is in its members', and a type's in its functions'.
  IF tag = 'ALTER SCHEMA' THEN
    changed := changed || ARRAY(
      SELECT coalesce((SELECT stxrelid FROM pg_statistic_ext WHERE oid = objid), objid)
      FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = ANY (changed));
  END IF;
  IF tag LIKE 'ALTER %' THEN
    changed := changed || ARRAY(
      SELECT objid FROM pg_type t, LATERAL (SELECT classid, objid FROM pg_depend WHERE refclassid = t.tableoid AND refobjid IN (t.oid, t.typarray) OFFSET 0) used
      WHERE t.oid = ANY (changed || ARRAY(SELECT reltype FROM pg_class WHERE oid = ANY (changed)))
        AND (lockstep.is_written(t.xmin, t.cmin) OR tag = 'ALTER SCHEMA') AND classid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_cast'::regclass));
  END IF;
  RETURN ARRAY(SELECT DISTINCT unnest(changed));
END
$$;
