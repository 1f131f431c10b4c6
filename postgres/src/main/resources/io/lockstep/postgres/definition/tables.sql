-- Tables with their columns and parents, sequences and views.
sequence AS (
  SELECT r.*, seqtypid, seqmin || ' ' || seqmax AS bounds, d.deptype, d.refobjid, d.refobjsubid,
    format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %s',
      seqincrement, seqmin, seqmax, seqstart, seqcache, CASE WHEN seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END) AS options
  FROM relation r JOIN pg_sequence ON seqrelid = r.oid
  LEFT JOIN pg_depend d ON classid = 'pg_class'::regclass AND objid = r.oid AND refclassid = classid AND deptype IN ('a', 'i')),
object(kind, name, address, parent, needs, properties, place) AS (
  SELECT 'TABLE', 'table ' || name, address, NULL, NULL::text[],
    jsonb_build_object('table', name, 'nspname', nspname, 'relname', relname,
      'expression', pg_get_partkeydef(oid), 'unlogged', nullif(relpersistence = 'u', false),
      'ancestors', (WITH RECURSIVE up(relid, depth) AS (SELECT relation.oid, 0 UNION SELECT inhparent, depth + 1 FROM up JOIN pg_inherits ON inhrelid = relid)
        SELECT string_agg(relid::regclass::text, ' ' ORDER BY depth) FROM up WHERE depth > 0), 'partition', nullif(relispartition, false),
      'method', (SELECT quote_ident(amname) FROM pg_am WHERE oid = relam AND amname <> 'heap')), oid::int8
  FROM relation WHERE relkind IN ('r', 'p')
UNION ALL
  SELECT 'COLUMN', 'column ' || name, address, relation_address, NULL,
    jsonb_build_object('table', relation, 'attname', attname, 'identifier', identifier, 'type', type, 'collation', "collation",
      'typnamespace', typnamespace::regnamespace, 'typname', typname, 'typmod', atttypmod, 'partitioned', nullif(relkind = 'p', false),
      'default', nullif(atthasdef, false), 'missing', CASE WHEN atthasmissing THEN array_to_string(attmissingval, '') END,
      'generated', CASE attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' END,
      'expression', (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum AND attgenerated <> ''),
      'inherited', nullif(attinhcount > 0, false), 'local', nullif(attislocal OR relispartition, false)), attnum
  FROM attribute WHERE relkind IN ('r', 'p')
UNION ALL
  -- From PostgreSQL 18 on it is a constraint with a name. An inherited one cannot be renamed, so its name is not compared.
  -- A constraint still counts as inherited after the parent's column has been dropped, so "local" asks the parents.
  SELECT 'NOT_NULL', 'NOT NULL of ' || name, 'pg_constraint/' || c.oid, address, NULL,
    jsonb_build_object('table', relation, 'column', identifier,
      'constraint', quote_ident(conname), 'identifier', CASE coninhcount WHEN 0 THEN quote_ident(conname) END,
      'options', nullif(concat(CASE WHEN connoinherit THEN ' NO INHERIT' END, CASE WHEN NOT convalidated THEN ' NOT VALID' END), ''),
      'local', nullif(coalesce(conislocal, attislocal) OR relispartition OR NOT EXISTS (SELECT FROM pg_inherits JOIN pg_attribute up ON up.attrelid = inhparent
        WHERE inhrelid = attribute.attrelid AND up.attname = attribute.attname AND up.attnotnull), false)), attnum
  FROM attribute LEFT JOIN pg_constraint c ON conrelid = attrelid AND contype = 'n' AND conkey[1] = attnum
  WHERE relkind IN ('r', 'p') AND attnotnull
UNION ALL
  SELECT 'DEFAULT', 'default of ' || name, 'pg_attrdef/' || d.oid, address, NULL,
    jsonb_build_object('alter', format('ALTER TABLE ONLY %s ALTER %s', relation, identifier), 'expression', pg_get_expr(adbin, adrelid)), d.oid::int8
  FROM attribute JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum WHERE attgenerated = '' AND relkind <> 'f'
UNION ALL
  SELECT 'SEQUENCE', 'sequence ' || name, address, NULL, NULL,
    jsonb_build_object('sequence', name, 'bounds', bounds, 'options', format('AS %s %s', seqtypid::regtype, options)), oid::int8
  FROM sequence WHERE deptype IS DISTINCT FROM 'i'
UNION ALL
  SELECT 'SETTING', 'column of sequence ' || s.name, NULL, s.address, ARRAY[a.address],
    jsonb_build_object('set', format('ALTER SEQUENCE %s OWNED BY %s', s.name, a.name), 'reset', format('ALTER SEQUENCE %s OWNED BY NONE', s.name)), s.oid::int8
  FROM sequence s JOIN attribute a ON attrelid = refobjid AND attnum = refobjsubid WHERE deptype = 'a'
UNION ALL
  SELECT 'IDENTITY', 'identity of ' || a.name, s.address, a.address, NULL,
    jsonb_build_object('alter', format('ALTER TABLE %s ALTER %s', relation, identifier), 'sequence', s.name, 'identifier', quote_ident(relname),
      'generated', CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, 'options', options, 'bounds', bounds), s.oid::int8
  FROM sequence s JOIN attribute a ON attrelid = refobjid AND attnum = refobjsubid WHERE deptype = 'i'
UNION ALL
  SELECT CASE WHEN r.relispartition THEN 'PARTITION' ELSE 'INHERITANCE' END,
    format('%s %s of %s', CASE WHEN r.relispartition THEN 'partition' ELSE 'child' END, r.name, parent), NULL, r.address, ARRAY['pg_class/' || inhparent],
    jsonb_build_object('parent', parent, 'key', pg_get_partkeydef(inhparent)) || CASE WHEN r.relispartition
      THEN jsonb_build_object('create', format('ALTER TABLE %s ATTACH PARTITION %s %s', parent, r.name, pg_get_expr(relpartbound, r.oid)),
        'drop', format('ALTER TABLE %s DETACH PARTITION %s', parent, r.name))
      ELSE jsonb_build_object('create', format('ALTER TABLE %s INHERIT %s', r.name, parent), 'drop', format('ALTER TABLE %s NO INHERIT %s', r.name, parent)) END,
    inhseqno
  FROM relation r JOIN pg_inherits ON inhrelid = r.oid, format('%s', inhparent::regclass) parent WHERE relkind IN ('r', 'p', 'f')
UNION ALL
  SELECT 'VIEW', keyword || ' ' || name, address, NULL, NULL,
    jsonb_build_object('drop', format('DROP %s %s', upper(keyword), name), 'materialized', nullif(relkind = 'm', false), 'view', name,
      'columns', (SELECT jsonb_agg(ARRAY[quote_ident(attname), format_type(atttypid, atttypmod) || ' ' || attcollation::regcollation] ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = relation.oid AND attnum > 0),
      'refresh', CASE WHEN relkind = 'm' AND relispopulated THEN 'REFRESH MATERIALIZED VIEW ' || name END,
      'create', format(E'CREATE %s %s AS\n%s%s', upper(keyword), name, rtrim(pg_get_viewdef(oid), ';'), CASE relkind WHEN 'm' THEN E'\n  WITH NO DATA' END)),
    oid::int8
  FROM relation WHERE relkind IN ('v', 'm'))
