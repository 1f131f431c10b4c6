SELECT a.attrelid, a.attname, a.attisdropped, a.atttypid, a.atttypmod, a.attgenerated <> '' AS generated,
  c.relreplident = 'f' OR EXISTS (
    SELECT FROM pg_index i WHERE %s AND a.attnum = ANY ((i.indkey::int2[])[0 : i.indnkeyatts - 1])
  ) AS identifying,
  (SELECT array_position(k.conkey, a.attnum) FROM pg_constraint k
    WHERE k.conrelid = c.oid AND k.contype = 'p') AS key_rank,
  a.xmin::text::bigint AS version, a.attnotnull,
  CASE WHEN a.atttypid < 16384 THEN '{}' ELSE ARRAY(
    WITH RECURSIVE inside(type) AS (
      SELECT a.atttypid
      UNION SELECT part FROM inside JOIN pg_type t ON t.oid = type,
        unnest(ARRAY[t.typbasetype, t.typelem] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid)) part
      WHERE part >= 16384)
    SELECT part FROM (
      SELECT 0::oid AS age, concat(type, array_agg(f.attnum ORDER BY f.attnum)) AS part FROM inside JOIN pg_type t ON t.oid = type
        JOIN pg_attribute f ON f.attrelid = t.typrelid AND f.attnum > 0 AND NOT f.attisdropped GROUP BY type
      UNION ALL SELECT e.oid, e.enumlabel FROM inside JOIN pg_enum e ON e.enumtypid = type) parts
    ORDER BY age, part) END AS type_parts,
  CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END AS missing,
  CASE WHEN a.attgenerated = '' THEN NULL WHEN c.oid NOT IN (%s) THEN
    (SELECT pg_get_expr(adbin, adrelid, true) FROM pg_attrdef WHERE (adrelid, adnum) = (c.oid, a.attnum)) END AS expression
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
WHERE c.oid = ANY (?::oid[]) ORDER BY a.attrelid, a.attnum
