-- Says whether an object has another owner than the log last gave it, as after REASSIGN OWNED, which fires no trigger.
-- That command takes all of a role's objects, so one for each role is remembered until the next call.
WITH schema AS (SELECT oid, nspowner FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname NOT IN ('lockstep', 'information_schema')),
owned(address, owner) AS MATERIALIZED (
  SELECT 'pg_namespace/' || oid, nspowner FROM schema
  UNION ALL SELECT 'pg_class/' || oid, relowner FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm') AND relnamespace IN (SELECT oid FROM schema)
  UNION ALL SELECT 'pg_type/' || oid, typowner FROM pg_type WHERE typtype IN ('d', 'e', 'r') AND oid >= 16384 AND typnamespace IN (SELECT oid FROM schema)
  UNION ALL SELECT 'pg_proc/' || oid, proowner FROM pg_proc WHERE oid >= 16384 AND pronamespace IN (SELECT oid FROM schema)),
reader AS (SELECT * FROM lockstep.schema_readers WHERE slot = ?),
expected AS (
  SELECT DISTINCT ON (address) address, owner FROM (
    SELECT key, value, 0 FROM reader, jsonb_each_text(owners)
    UNION ALL SELECT object ->> 'parent', split_part(object -> 'needs' ->> 0, '/', 2), id
    FROM reader, lockstep.schema_log, jsonb_array_elements(entry -> 'definitions' -> 'objects') object
    WHERE id > owners_after AND object ->> 'kind' = 'OWNER') told(address, owner, id)
  ORDER BY address, id DESC)
UPDATE lockstep.schema_readers SET owners_after = (SELECT coalesce(max(id), 0) FROM lockstep.schema_log),
  owners = (SELECT jsonb_object_agg(address, owner) FROM (SELECT min(address), owner FROM owned GROUP BY owner) one(address, owner))
WHERE slot = (SELECT slot FROM reader)
RETURNING EXISTS (SELECT FROM expected JOIN owned USING (address) WHERE expected.owner <> owned.owner::text)
