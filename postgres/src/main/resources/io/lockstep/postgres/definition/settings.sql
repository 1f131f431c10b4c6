-- What one statement sets on an object, and another resets. Defaults are left out.
setting(name, parent, needs, set, reset) AS (
  -- A plain index has its options in its definition.
  SELECT format('option %s of %s', option, name), address, NULL::text[],
    format('ALTER %s %s SET (%s = %L)', upper(keyword), name, option, option_value), format('ALTER %s %s RESET (%s)', upper(keyword), name, option)
  FROM relation r, LATERAL (SELECT quote_ident(option_name), option_value FROM pg_options_to_table(reloptions)
    UNION ALL SELECT 'toast.' || quote_ident(option_name), option_value FROM pg_class t, pg_options_to_table(t.reloptions) WHERE t.oid = r.reltoastrelid) o(option)
  WHERE relkind IN ('r', 'p', 'v', 'm') OR (relkind = 'i' AND oid IN (SELECT conindid FROM pg_constraint WHERE oid ${chosen} AND contype IN ('p', 'u')))
UNION ALL
  SELECT format('%s of %s', what, name), address, NULL, format('ALTER TABLE %s %s', name, set), format('ALTER TABLE %s %s', name, reset)
  FROM relation, LATERAL (VALUES
    (relrowsecurity, 'row security', 'ENABLE ROW LEVEL SECURITY', 'DISABLE ROW LEVEL SECURITY'),
    (relforcerowsecurity, 'forced row security', 'FORCE ROW LEVEL SECURITY', 'NO FORCE ROW LEVEL SECURITY'),
    (reloftype <> 0, 'type', 'OF ' || reloftype::regtype, 'NOT OF')) v(applies, what, set, reset)
  WHERE relkind IN ('r', 'p') AND applies
UNION ALL
  SELECT 'no log of ' || name, address, NULL, format('ALTER SEQUENCE %s SET UNLOGGED', name), format('ALTER SEQUENCE %s SET LOGGED', name)
  FROM relation WHERE relkind = 'S' AND relpersistence = 'u'
UNION ALL
  SELECT format('mapping %s of %s', alias, c.oid::regconfig), 'pg_ts_config/' || c.oid, NULL,
    format('ALTER TEXT SEARCH CONFIGURATION %s ALTER MAPPING FOR %I WITH %s', c.oid::regconfig, alias, string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno)),
    format('ALTER TEXT SEARCH CONFIGURATION %s DROP MAPPING FOR %I', c.oid::regconfig, alias)
  FROM pg_ts_config c JOIN pg_ts_config_map ON mapcfg = c.oid JOIN ts_token_type(cfgparser) ON tokid = maptokentype
  WHERE c.oid >= 16384 AND c.oid ${chosen} GROUP BY c.oid, alias
UNION ALL
  SELECT 'clustering of ' || t.name, t.address, ARRAY[i.address], format('ALTER TABLE %s CLUSTER ON %I', t.name, i.relname), format('ALTER TABLE %s SET WITHOUT CLUSTER', t.name)
  FROM pg_index JOIN relation i ON i.oid = indexrelid JOIN relation t ON t.oid = indrelid WHERE indisclustered
UNION ALL
  -- Some servers, such as 18.7, give each new column the option pg_attver, with a value of their own. Others refuse it.
  SELECT format('%s of %s', what, name), address, NULL,
    format('ALTER TABLE ONLY %s ALTER %s %s', relation, identifier, set), format('ALTER TABLE ONLY %s ALTER %s %s', relation, identifier, reset)
  FROM attribute, LATERAL (
    SELECT 'statistics target', 'SET STATISTICS ' || attstattarget, 'SET STATISTICS -1' WHERE attstattarget >= 0
    UNION ALL SELECT 'storage', 'SET STORAGE ' || (names ->> attstorage::text), 'SET STORAGE ' || (names ->> typstorage::text)
      FROM jsonb_build_object('p', 'PLAIN', 'e', 'EXTERNAL', 'm', 'MAIN', 'x', 'EXTENDED') names WHERE attstorage <> typstorage
    UNION ALL SELECT 'compression', 'SET COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' ELSE 'lz4' END, 'SET COMPRESSION default' WHERE attcompression <> ''
    UNION ALL SELECT 'option ' || option_name, format('SET (%I = %L)', option_name, option_value), format('RESET (%I)', option_name)
      FROM pg_options_to_table(attoptions) WHERE option_name <> 'pg_attver') v(what, set, reset)
  WHERE relkind IN ('r', 'p', 'm')
UNION ALL
  SELECT format('state of %s %I on %s', lower(what), identifier, name), catalog::regclass || '/' || f.oid, NULL,
    format('ALTER TABLE %s %s %s %I', name, CASE state WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END, what, identifier),
    format('ALTER TABLE %s ENABLE %s %I', name, what, identifier)
  FROM (SELECT 'TRIGGER', tableoid, oid, tgrelid, tgname, tgenabled FROM pg_trigger WHERE NOT tgisinternal AND tgparentid = 0
    UNION ALL SELECT 'RULE', tableoid, oid, ev_class, rulename, ev_enabled FROM pg_rewrite) f(what, catalog, oid, relid, identifier, state)
  JOIN relation r ON r.oid = relid WHERE state <> 'O'
UNION ALL
  -- A partition's copy of a trigger is no object of its own, but it can be disabled or enabled alone.
  SELECT format('state of trigger %I on %s', t.tgname, name), address, NULL,
    format('ALTER TABLE %s %s TRIGGER %I', name, CASE t.tgenabled WHEN 'D' THEN 'DISABLE' ELSE 'ENABLE' END, t.tgname),
    format('ALTER TABLE %s %s TRIGGER %I', name, CASE t.tgenabled WHEN 'D' THEN 'ENABLE' ELSE 'DISABLE' END, t.tgname)
  FROM relation r JOIN pg_trigger t ON t.tgrelid = r.oid
  WHERE r.relispartition AND NOT (t.tgisinternal AND t.tgconstraint <> 0)
    AND (t.tgenabled = 'D') <> (SELECT tgenabled = 'D' FROM pg_trigger WHERE oid = t.tgparentid)
UNION ALL
  SELECT format('comment on %s %s', lower(keyword), sql_name), concat_ws('/', classoid::regclass, objoid, nullif(objsubid, 0)), NULL,
    format('COMMENT ON %s %s IS %L', keyword, sql_name, description), format('COMMENT ON %s %s IS NULL', keyword, sql_name)
  FROM pg_description, pg_identify_object(classoid, objoid, objsubid) o, LATERAL (SELECT
    CASE WHEN o.type LIKE '% column' THEN 'COLUMN' WHEN o.type LIKE '% constraint' THEN 'CONSTRAINT' WHEN o.type = 'statistics object' THEN 'STATISTICS'
      WHEN o.type = 'aggregate' THEN 'ROUTINE' ELSE upper(replace(o.type, '-', ' ')) END,
    CASE o.type WHEN 'domain constraint' THEN (SELECT format('%I ON DOMAIN %s', conname, contypid::regtype) FROM pg_constraint WHERE oid = objoid)
      ELSE o.identity END) c(keyword, sql_name)
  WHERE (objoid >= 16384 OR (classoid = 'pg_namespace'::regclass AND objoid IN (SELECT oid FROM schema))) AND classoid <> 'pg_extension'::regclass AND objoid ${chosen}
    AND NOT EXISTS (SELECT FROM implicit WHERE classid = classoid AND objid = objoid AND deptype = 'e')),
object(kind, name, address, parent, needs, properties, place) AS (
  SELECT 'SETTING', name, NULL::text, parent, needs,
    jsonb_build_object('set', set, 'reset', reset, 'row_security', nullif(name ~ '^(forced )?row security ', false),
      'fires_on_replica', nullif(name ~ '^state ' AND set ~ ' ENABLE (REPLICA|ALWAYS) ', false)), 0::int8
  FROM setting
UNION ALL
  SELECT 'REPLICA_IDENTITY', 'replica identity of ' || t.name, NULL, t.address, ARRAY[i.address],
    jsonb_build_object('full', nullif(t.relreplident = 'f', false), 'reset', format('ALTER TABLE %s REPLICA IDENTITY DEFAULT', t.name),
      'set', format('ALTER TABLE %s REPLICA IDENTITY %s', t.name, coalesce('USING INDEX ' || quote_ident(i.relname), CASE t.relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END))), 0
  FROM relation t LEFT JOIN (pg_index JOIN relation i ON i.oid = indexrelid AND indisreplident) ON indrelid = t.oid
  WHERE t.relkind IN ('r', 'p') AND t.relreplident <> 'd')
