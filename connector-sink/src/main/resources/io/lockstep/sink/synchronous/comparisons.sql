-- How a table's rows are found by its best unique key (number 0), and how its foreign keys find their parents. Each
-- comparison has the key's own operator and collation, whatever the search path, on the base types of domains.
WITH RECURSIVE own AS (SELECT ?::regclass::oid AS oid),
pairs AS (
  SELECT 0::oid AS number, indrelid AS found, attnum AS found_column, attnum AS own_column, amopopr AS operator, coll, place
  FROM (SELECT i.* FROM pg_index i JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
        WHERE indrelid = (TABLE own) AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND amname = 'btree'
          AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0 : indnkeyatts - 1]) AND NOT attnotnull)
        ORDER BY indisprimary DESC, indexrelid LIMIT 1) i,
    unnest(indkey::int2[], indclass::oid[], indcollation::oid[]) WITH ORDINALITY k(attnum, class, coll, place)
    JOIN pg_opclass c ON c.oid = class
    JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (opcfamily, opcintype, opcintype, 3)
  UNION ALL
  SELECT c.oid, confrelid, parent, child, operator, (SELECT attcollation FROM pg_attribute WHERE (attrelid, attnum) = (confrelid, parent)), place
  FROM pg_constraint c, unnest(confkey, conkey, conpfeqop) WITH ORDINALITY k(parent, child, operator, place)
  WHERE conrelid = (TABLE own) AND contype = 'f'
    -- A key to a partitioned table has one more constraint for each partition.
    AND NOT EXISTS (SELECT FROM pg_constraint p WHERE p.oid = c.conparentid AND p.conrelid = c.conrelid)),
bases(domain, base) AS (
  SELECT oid, typbasetype FROM pg_type WHERE typtype = 'd' AND oid IN (SELECT atttypid FROM pg_attribute WHERE attrelid = (TABLE own) OR attrelid IN (SELECT found FROM pairs))
  UNION SELECT domain, typbasetype FROM bases JOIN pg_type ON oid = base AND typtype = 'd'),
casts AS (SELECT domain, '::' || format_type(base, -1) AS sql FROM bases JOIN pg_type ON oid = base AND typtype <> 'd')
SELECT number, CASE WHEN relkind = 'r' THEN 'ONLY ' ELSE '' END || found::regclass AS found, mine.attname AS own_column,
  format('t.%I%s OPERATOR(%s.%s) ', theirs.attname, (SELECT sql FROM casts WHERE domain = theirs.atttypid), oprnamespace::regnamespace, oprname) AS before_value,
  concat((SELECT sql FROM casts WHERE domain = mine.atttypid), CASE WHEN coll <> 0 AND mine.attcollation <> 0 THEN ' COLLATE ' || coll::regcollation END) AS after_value
FROM pairs JOIN pg_class c ON c.oid = found JOIN pg_operator o ON o.oid = operator
JOIN pg_attribute theirs ON (theirs.attrelid, theirs.attnum) = (found, found_column)
JOIN pg_attribute mine ON (mine.attrelid, mine.attnum) = ((TABLE own), own_column)
ORDER BY number, place
