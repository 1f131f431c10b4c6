-- The start of every query in this folder. Each gives one row for each object:
--   kind        an ObjectKind
--   name        unique in the database, and the same in any copy of it
--   address     how pg_depend refers to it, as catalog/oid[/column]; null if it has no row of its own
--   parent      the address of the object that it is a part of
--   needs       the addresses of dependencies that pg_depend lacks
--   properties  what its planner reads
-- The placeholder "chosen" after an OID is a condition that limits the query to a scope, or takes everything.
WITH RECURSIVE
-- Members of extensions, and objects that only implement another, such as an array type.
implicit AS NOT MATERIALIZED (
  SELECT classid, objid, deptype FROM pg_depend WHERE deptype IN ('e', 'i') AND objsubid = 0 AND objid >= 16384),
schema AS NOT MATERIALIZED (
  SELECT * FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'),
-- Tables, views, sequences, indexes and composite types, but not an extension's.
relation AS MATERIALIZED (
  SELECT c.*, nspname, c.oid::regclass::text AS name, 'pg_class/' || c.oid AS address,
    CASE relkind WHEN 'S' THEN 'sequence' WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' WHEN 'c' THEN 'type'
      WHEN 'f' THEN 'foreign table' WHEN 'i' THEN 'index' WHEN 'I' THEN 'index' ELSE 'table' END AS keyword
  FROM pg_class c JOIN schema s ON s.oid = relnamespace
  WHERE c.oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
    AND NOT EXISTS (SELECT FROM implicit WHERE classid = 'pg_type'::regclass AND objid = reltype AND deptype = 'e')),
attribute AS (
  SELECT a.*, r.name AS relation, r.relkind, r.relispartition, r.relowner, r.address AS relation_address,
    quote_ident(attname) AS identifier, r.name || '.' || quote_ident(attname) AS name, r.address || '/' || attnum AS address,
    format_type(atttypid, atttypmod) AS type, t.typstorage, t.typname, t.typnamespace,
    CASE WHEN attcollation <> t.typcollation THEN attcollation::regcollation::text END AS collation
  FROM relation r JOIN pg_attribute a ON attrelid = r.oid JOIN pg_type t ON t.oid = atttypid
  WHERE attnum > 0 AND NOT attisdropped),
type AS (
  SELECT t.*, format('%I.%I', nspname, typname) AS name, 'pg_type/' || t.oid AS address
  FROM pg_type t JOIN schema s ON s.oid = typnamespace
  WHERE t.oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = t.tableoid AND objid = t.oid)),
routine AS (
  SELECT p.*, p.oid::regprocedure::text AS name, 'pg_proc/' || p.oid AS address,
    CASE prokind WHEN 'p' THEN 'procedure' WHEN 'a' THEN 'aggregate' ELSE 'function' END AS keyword
  FROM pg_proc p JOIN schema s ON s.oid = pronamespace
  WHERE p.oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = p.tableoid AND objid = p.oid)),
