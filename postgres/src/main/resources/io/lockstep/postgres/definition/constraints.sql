-- Indexes, constraints, triggers, rules, policies and statistics.
object(kind, name, address, parent, needs, properties, place) AS (
  -- Without ONLY, an index of a partitioned table takes over the matching ones of its partitions.
  SELECT 'INDEX', 'index ' || i.name, i.address, t.address, NULL::text[],
    jsonb_build_object('identifier', quote_ident(i.relname), 'definition', concat(uniqueness, method),
      'create', format('CREATE %sINDEX %I ON %s %s', uniqueness, i.relname, t.name, method),
      'drop', concat('DROP INDEX ', CASE WHEN i.relispartition THEN 'IF EXISTS ' END, i.name), 'rename', format('ALTER INDEX %s RENAME TO ', i.name),
      'invalid', nullif(NOT indisvalid, false), 'inherited', nullif(i.relispartition, false), 'local', true), i.oid::int8
  FROM pg_index JOIN relation i ON i.oid = indexrelid JOIN relation t ON t.oid = indrelid,
    concat(CASE WHEN indisunique THEN 'UNIQUE ' END) uniqueness,
    substr(pg_get_indexdef(i.oid), 1 + length(format('CREATE %sINDEX %I ON %s%s ', uniqueness, i.relname, CASE i.relkind WHEN 'I' THEN 'ONLY ' END, t.name))) method
  WHERE NOT EXISTS (SELECT FROM implicit WHERE classid = 'pg_class'::regclass AND objid = i.oid)
UNION ALL
  -- The copies of a foreign key for each partition that it refers to are left out.
  SELECT CASE WHEN contype = 'f' THEN 'FOREIGN_KEY' WHEN contypid <> 0 THEN 'DOMAIN_CONSTRAINT' ELSE 'CONSTRAINT' END,
    format('constraint %I on %s', conname, o.name), 'pg_constraint/' || c.oid, o.address,
    ARRAY(SELECT 'pg_constraint/' || k.oid FROM pg_constraint k WHERE k.conrelid = c.confrelid AND k.conindid = c.conindid AND k.contype IN ('p', 'u')),
    jsonb_build_object('identifier', quote_ident(conname), 'definition', definition,
      'create', format('ALTER %s %s ADD CONSTRAINT %I %s', keyword, o.name, conname, definition),
      'drop', format('ALTER %s %s%s DROP CONSTRAINT %s%I', keyword, CASE relkind WHEN 'r' THEN 'ONLY ' END, o.name, CASE WHEN coninhcount > 0 THEN 'IF EXISTS ' END, conname),
      'rename', CASE WHEN contype <> 'c' OR coninhcount = 0 THEN format('ALTER %s %s RENAME CONSTRAINT %I TO ', keyword, o.name, conname) END,
      'inherited', nullif(coninhcount > 0, false), 'local', nullif(conislocal OR relispartition
        OR NOT EXISTS (SELECT FROM pg_inherits JOIN pg_constraint up ON up.conrelid = inhparent WHERE inhrelid = c.conrelid AND up.conname = c.conname), false)), c.oid::int8
  FROM (SELECT oid, 0, 'TABLE', name, address, relispartition, relkind FROM relation WHERE relkind IN ('r', 'p')
    UNION ALL SELECT 0, oid, 'DOMAIN', name, address, false, NULL FROM type) o(relid, typid, keyword, name, address, relispartition, relkind)
  JOIN pg_constraint c ON conrelid = relid AND contypid = typid, pg_get_constraintdef(c.oid) definition
  WHERE c.oid ${chosen} AND contype IN ('c', 'f', 'p', 'u', 'x') AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = c.conparentid AND p.conrelid = c.conrelid)
UNION ALL
  -- A partition's copy of a trigger comes and goes with its parent's.
  SELECT 'TRIGGER', format('trigger %I on %s', tgname, name), 'pg_trigger/' || t.oid, address, NULL,
    jsonb_build_object('trigger', true, 'create', pg_get_triggerdef(t.oid), 'drop', format('DROP TRIGGER %I ON %s', tgname, name)), t.oid::int8
  FROM relation r JOIN pg_trigger t ON tgrelid = r.oid WHERE NOT tgisinternal AND tgparentid = 0
UNION ALL
  SELECT 'TRIGGER', format('rule %I on %s', rulename, name), 'pg_rewrite/' || w.oid, address, NULL,
    jsonb_build_object('create', rtrim(pg_get_ruledef(w.oid), ';'), 'drop', format('DROP RULE %I ON %s', rulename, name)), w.oid::int8
  FROM relation r JOIN pg_rewrite w ON ev_class = r.oid WHERE rulename <> '_RETURN'
UNION ALL
  SELECT 'TRIGGER', format('policy %I on %s', polname, name), 'pg_policy/' || p.oid, address, ARRAY(SELECT 'pg_authid/' || unnest(polroles)),
    jsonb_build_object('drop', format('DROP POLICY %I ON %s', polname, name), 'create', concat_ws(' ', format('CREATE POLICY %I ON %s', polname, name),
      CASE WHEN NOT polpermissive THEN 'AS RESTRICTIVE' END,
      CASE polcmd WHEN 'r' THEN 'FOR SELECT' WHEN 'a' THEN 'FOR INSERT' WHEN 'w' THEN 'FOR UPDATE' WHEN 'd' THEN 'FOR DELETE' END,
      'TO ' || (SELECT string_agg(quote_ident(rolname), ', ' ORDER BY rolname) FROM pg_roles WHERE oid = ANY (polroles)),
      'USING (' || pg_get_expr(polqual, polrelid) || ')', 'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')), p.oid::int8
  FROM relation r JOIN pg_policy p ON polrelid = r.oid
UNION ALL
  SELECT 'TRIGGER', 'statistics ' || statistics, 'pg_statistic_ext/' || s.oid, address, NULL,
    jsonb_build_object('create', pg_get_statisticsobjdef(s.oid), 'drop', 'DROP STATISTICS ' || statistics), s.oid::int8
  FROM relation r JOIN pg_statistic_ext s ON stxrelid = r.oid, format('%s.%I', stxnamespace::regnamespace, stxname) statistics)
