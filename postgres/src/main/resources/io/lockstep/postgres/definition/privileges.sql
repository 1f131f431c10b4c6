-- Owners, and the privileges that differ from those of a new object.
owned(keyword, name, address, owner, place) AS (
  SELECT 'schema', quote_ident(nspname), 'pg_namespace/' || oid, nspowner, 0 FROM schema
  WHERE oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = 'pg_namespace'::regclass AND objid = oid)
  -- A sequence comes after its table, whose change of owner it follows.
  UNION ALL SELECT keyword, name, address, relowner, (relkind = 'S')::int FROM relation
  WHERE relkind IN ('r', 'p', 'v', 'm', 'S') AND NOT EXISTS (SELECT FROM implicit WHERE classid = 'pg_class'::regclass AND objid = oid)
  UNION ALL SELECT 'type', name, address, typowner, 0 FROM type
  UNION ALL SELECT 'routine', name, address, proowner, 0 FROM routine
  UNION ALL SELECT replace(o.type, ' object', ''), o.identity, classid::regclass || '/' || objid, owner, 0
  FROM (SELECT tableoid, oid, collowner FROM pg_collation UNION ALL SELECT tableoid, oid, oprowner FROM pg_operator
    UNION ALL SELECT tableoid, oid, cfgowner FROM pg_ts_config UNION ALL SELECT tableoid, oid, dictowner FROM pg_ts_dict
    UNION ALL SELECT tableoid, oid, stxowner FROM pg_statistic_ext) rare(classid, objid, owner), pg_identify_object(classid, objid, 0) o
  WHERE objid >= 16384 AND objid ${chosen} AND NOT EXISTS (SELECT FROM implicit i WHERE i.classid = rare.classid AND i.objid = rare.objid)),
acl(prefix, columns, target, address, owner, granted, initial, schema) AS (
  SELECT '', '', 'SCHEMA ' || quote_ident(nspname), 'pg_namespace/' || oid, nspowner, nspacl, acldefault('n', nspowner), NULL FROM schema
  WHERE oid ${chosen} AND NOT EXISTS (SELECT FROM implicit WHERE classid = 'pg_namespace'::regclass AND objid = oid)
  UNION ALL SELECT '', '', CASE relkind WHEN 'S' THEN 'SEQUENCE ' ELSE 'TABLE ' END || name, address, relowner, relacl,
    acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner), NULL FROM relation
  UNION ALL SELECT '', format(' (%s)', identifier), 'TABLE ' || relation, address, relowner, attacl, NULL, NULL FROM attribute WHERE attacl IS NOT NULL
  UNION ALL SELECT '', '', 'TYPE ' || name, address, typowner, typacl, acldefault('T', typowner), NULL FROM type
  UNION ALL SELECT '', '', 'ROUTINE ' || name, address, proowner, proacl, acldefault('f', proowner), NULL FROM routine
  -- Default privileges in a schema add to the database's, so they start empty.
  UNION ALL SELECT concat('ALTER DEFAULT PRIVILEGES FOR ROLE ', defaclrole::regrole, ' IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace, ' '), '',
    CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'ROUTINES' WHEN 'T' THEN 'TYPES' WHEN 'n' THEN 'SCHEMAS' ELSE 'LARGE OBJECTS' END,
    NULL, defaclrole, defaclacl,
    CASE defaclnamespace WHEN 0 THEN acldefault(replace(defaclobjtype::text, 'S', 's')::"char", defaclrole) END, 'pg_namespace/' || nullif(defaclnamespace, 0)
  FROM pg_default_acl WHERE oid ${chosen}),
-- MAINTAIN has a row of its own, since servers before PostgreSQL 17 lack it.
change AS (
  SELECT prefix, columns, target, address, schema, owner, added, grantee, is_grantable, privilege_type = 'MAINTAIN' AS maintain,
    string_agg(privilege_type || columns, ', ' ORDER BY privilege_type) AS privileges
  FROM acl, LATERAL (
    (SELECT true, grantee, privilege_type, is_grantable FROM aclexplode(granted) EXCEPT SELECT true, grantee, privilege_type, is_grantable FROM aclexplode(initial))
    UNION ALL
    (SELECT false, grantee, privilege_type, false FROM aclexplode(initial) EXCEPT SELECT false, grantee, privilege_type, false FROM aclexplode(granted))) p(added)
  WHERE granted IS NOT NULL GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10),
object(kind, name, address, parent, needs, properties, place) AS (
  SELECT 'OWNER', format('owner of %s %s', keyword, name), NULL::text, address, ARRAY['pg_authid/' || owner],
    jsonb_build_object('role', pg_get_userbyid(owner), 'set', format('ALTER %s %s OWNER TO %s', upper(keyword), name, owner::regrole)), place::int8
  FROM owned
UNION ALL
  SELECT 'PRIVILEGE',
    concat(replace(prefix, 'ALTER DEFAULT PRIVILEGES FOR ROLE', 'default of'), CASE WHEN NOT added THEN 'revoked ' END, CASE WHEN is_grantable THEN 'grantable ' END,
      CASE WHEN maintain THEN 'MAINTAIN' ELSE 'privileges' END, ' of ', role, ' on ', target, columns),
    NULL, address, ARRAY[schema, 'pg_authid/' || grantee, CASE WHEN prefix <> '' THEN 'pg_authid/' || owner END],
    jsonb_build_object('role', CASE WHEN grantee <> 0 THEN pg_get_userbyid(grantee) END, 'for_role', CASE WHEN prefix <> '' THEN pg_get_userbyid(owner) END,
      'maintain', nullif(maintain, false), 'revoked', nullif(NOT added, false),
      'set', CASE WHEN added THEN granting ELSE revoking END, 'reset', CASE WHEN added THEN revoking ELSE granting END), (prefix <> '')::int
  FROM change, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') role,
    format('%sGRANT %s ON %s TO %s%s', prefix, privileges, target, role, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) granting,
    format('%sREVOKE %s ON %s FROM %s', prefix, privileges, target, role) revoking)
