SELECT %s AS ancestors, %s AS readable, %s AS postgis, c.oid, n.nspname, c.relname, c.relpersistence = 'p' AS logged,
  c.relreplident = 'f' AS full_identity, c.relreplident = 'f' OR EXISTS (
    SELECT FROM pg_index i WHERE %s
      AND (current_setting('server_version_num')::int >= 180000 OR NOT EXISTS (SELECT FROM pg_attribute
        WHERE attrelid = c.oid AND attnum = ANY ((i.indkey::int2[])[0 : i.indnkeyatts - 1]) AND attgenerated <> ''))
  ) AS identified,
  c.oid IN (SELECT adrelid FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE attgenerated = 'v') AS virtual,
  c.relispartition AND EXISTS (SELECT FROM pg_index WHERE indrelid = pg_partition_root(c.oid) AND indisprimary AND indimmediate) AS keyed_root,
  row_security_active(c.oid) AS row_security, pg_has_role(c.relowner, 'USAGE') AS owned
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind = 'r' AND c.relpersistence <> 't' AND c.oid >= 16384 AND n.nspname NOT IN ('pg_catalog', 'information_schema')
ORDER BY c.oid
