-- Roles, schemas, extensions, collations and types.
object(kind, name, address, parent, needs, properties, place) AS (
  SELECT 'ROLE', 'role ' || quote_ident(rolname), 'pg_authid/' || oid, NULL, NULL::text[], '{}'::jsonb, oid::int8 FROM pg_roles
UNION ALL
  SELECT 'SCHEMA', 'schema ' || quote_ident(nspname), 'pg_namespace/' || oid, NULL, NULL,
    jsonb_build_object('create', 'CREATE SCHEMA ' || quote_ident(nspname), 'drop', 'DROP SCHEMA ' || quote_ident(nspname)), oid::int8
  FROM schema WHERE oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = 'pg_namespace'::regclass AND objid = oid)
UNION ALL
  SELECT 'EXTENSION', 'extension ' || quote_ident(extname), 'pg_extension/' || oid, NULL, NULL,
    jsonb_build_object('identifier', quote_ident(extname), 'schema', extnamespace::regnamespace, 'version', extversion), oid::int8
  FROM pg_extension WHERE oid >= 16384 AND oid ${chosen}
UNION ALL
  -- The locale's column has had three names.
  SELECT 'COLLATION', 'collation ' || name, 'pg_collation/' || c.oid, NULL, NULL,
    jsonb_build_object('drop', 'DROP COLLATION ' || name, 'create', format('CREATE COLLATION %s (%s)', name, concat_ws(', ',
      'provider = ' || CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
      CASE collprovider WHEN 'c' THEN format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)
        ELSE format('locale = %L', coalesce(j ->> 'colllocale', j ->> 'colliculocale', collcollate::text)) END,
      'rules = ' || quote_literal(j ->> 'collicurules'),
      CASE WHEN NOT collisdeterministic THEN 'deterministic = false' END))), c.oid::int8
  FROM pg_collation c JOIN schema s ON s.oid = collnamespace, to_jsonb(c) j, format('%I.%I', nspname, collname) name
  WHERE c.oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = c.tableoid AND objid = c.oid)
UNION ALL
  SELECT 'ENUM', 'type ' || name, address, NULL, NULL,
    jsonb_build_object('type', name, 'label_oids', (SELECT jsonb_object_agg(e.oid, enumlabel) FROM pg_enum e WHERE enumtypid = type.oid),
      'labels', to_jsonb(ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = type.oid ORDER BY enumsortorder))), oid::int8
  FROM type WHERE typtype = 'e'
UNION ALL
  SELECT 'TYPE', 'domain ' || name, address, NULL, NULL,
    jsonb_build_object('base', format_type(typbasetype, typtypmod), 'drop', 'DROP DOMAIN ' || name,
      'create', concat(format('CREATE DOMAIN %s AS %s', name, format_type(typbasetype, typtypmod)),
        (SELECT ' COLLATE ' || type.typcollation::regcollation FROM pg_type base
         WHERE base.oid = type.typbasetype AND base.typcollation <> type.typcollation))), oid::int8
  FROM type WHERE typtype = 'd'
UNION ALL
  SELECT 'DEFAULT', 'default of domain ' || name, NULL, address, NULL,
    jsonb_build_object('alter', 'ALTER DOMAIN ' || name, 'expression', pg_get_expr(typdefaultbin, 0)), oid::int8
  FROM type WHERE typtype = 'd' AND typdefaultbin IS NOT NULL
UNION ALL
  SELECT 'DOMAIN_CONSTRAINT', 'NOT NULL of domain ' || name, NULL, address, NULL,
    jsonb_build_object('create', format('ALTER DOMAIN %s SET NOT NULL', name), 'drop', format('ALTER DOMAIN %s DROP NOT NULL', name)), oid::int8
  FROM type WHERE typtype = 'd' AND typnotnull
UNION ALL
  SELECT 'TYPE', 'type ' || name, address, NULL, NULL,
    jsonb_build_object('create', format('CREATE TYPE %s AS ()', name), 'drop', 'DROP TYPE ' || name), oid::int8
  FROM type WHERE typtype = 'c'
UNION ALL
  SELECT 'ATTRIBUTE', 'attribute ' || name, address, relation_address, NULL,
    jsonb_build_object('of', relation, 'identifier', identifier, 'type', type, 'collation', "collation"), attnum
  FROM attribute WHERE relkind = 'c'
UNION ALL
  SELECT 'TYPE', 'type ' || name, address, NULL, NULL,
    jsonb_build_object('drop', 'DROP TYPE ' || name, 'create', format('CREATE TYPE %s AS RANGE (%s)', name, concat_ws(', ',
      'subtype = ' || rngsubtype::regtype, 'multirange_type_name = ' || rngmultitypid::regtype,
      (SELECT format('subtype_opclass = %s.%I', opcnamespace::regnamespace, opcname) FROM pg_opclass WHERE oid = rngsubopc AND NOT opcdefault),
      'collation = ' || nullif(rngcollation, 0)::regcollation, 'subtype_diff = ' || nullif(rngsubdiff::oid, 0)::regproc))), oid::int8
  FROM type JOIN pg_range ON rngtypid = oid WHERE rngcanonical = 0
UNION ALL
  SELECT 'TYPE', 'text search dictionary ' || name, 'pg_ts_dict/' || d.oid, NULL, NULL,
    jsonb_build_object('drop', 'DROP TEXT SEARCH DICTIONARY ' || name, 'create', format('CREATE TEXT SEARCH DICTIONARY %s (%s)', name, concat_ws(', ',
      (SELECT format('template = %s.%I', tmplnamespace::regnamespace, tmplname) FROM pg_ts_template WHERE oid = dicttemplate), dictinitoption))), d.oid::int8
  FROM pg_ts_dict d JOIN schema s ON s.oid = dictnamespace, format('%I.%I', nspname, dictname) name
  WHERE d.oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = d.tableoid AND objid = d.oid)
UNION ALL
  SELECT 'TYPE', 'text search configuration ' || name, 'pg_ts_config/' || c.oid, NULL, NULL,
    jsonb_build_object('drop', 'DROP TEXT SEARCH CONFIGURATION ' || name, 'create', format('CREATE TEXT SEARCH CONFIGURATION %s (parser = %s)', name,
      (SELECT format('%s.%I', prsnamespace::regnamespace, prsname) FROM pg_ts_parser WHERE oid = cfgparser))), c.oid::int8
  FROM pg_ts_config c JOIN schema s ON s.oid = cfgnamespace, format('%I.%I', nspname, cfgname) name
  WHERE c.oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = c.tableoid AND objid = c.oid)
UNION ALL
  -- Kinds that are known by name only. Most need functions in C, or can hold a password.
  SELECT 'OTHER', o.type || ' ' || o.identity, classid::regclass || '/' || objid, NULL, NULL,
    jsonb_build_object('drop', format('DROP %s %s', upper(replace(o.type, '-', ' ')), o.identity)), objid::int8
  FROM (SELECT tableoid, oid FROM pg_opclass UNION ALL SELECT tableoid, oid FROM pg_opfamily
    UNION ALL SELECT tableoid, oid FROM pg_conversion UNION ALL SELECT tableoid, oid FROM pg_am
    UNION ALL SELECT tableoid, oid FROM pg_language UNION ALL SELECT tableoid, oid FROM pg_transform
    UNION ALL SELECT tableoid, oid FROM pg_ts_parser UNION ALL SELECT tableoid, oid FROM pg_ts_template
    UNION ALL SELECT tableoid, oid FROM pg_foreign_data_wrapper UNION ALL SELECT tableoid, oid FROM pg_foreign_server
    UNION ALL SELECT 'pg_class'::regclass, oid FROM relation WHERE relkind = 'f'
    UNION ALL SELECT 'pg_type'::regclass, oid FROM type
      WHERE typtype IN ('b', 'p') OR oid IN (SELECT rngtypid FROM pg_range WHERE rngcanonical <> 0)) rare(classid, objid),
    pg_identify_object(classid, objid, 0) o
  WHERE objid >= 16384 AND objid ${chosen} AND NOT EXISTS (SELECT FROM implicit i WHERE i.classid = rare.classid AND i.objid = rare.objid))
