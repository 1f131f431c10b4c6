-- The tables of schema capture. Each statement can be repeated.

-- One row for each firing of a trigger. Its readers take it from the WAL. Row security keeps pg_write_all_data out.
CREATE TABLE IF NOT EXISTS lockstep.schema_log (
  entry jsonb NOT NULL,
  id bigserial PRIMARY KEY,
  xact xid8 NOT NULL DEFAULT pg_current_xact_id(),
  logged_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
ALTER TABLE lockstep.schema_log ENABLE ROW LEVEL SECURITY;

-- The connectors that read the log. With "publishes", the trigger adds each new table to the publication.
-- The last five columns are what the connector saw when it last looked for changes that fired no trigger.
CREATE TABLE IF NOT EXISTS lockstep.schema_readers (
  slot text PRIMARY KEY,
  publication text NOT NULL,
  publishes boolean NOT NULL,
  catalog_digest numeric,
  log_digest text,
  trigger_digest text,
  owners jsonb,
  owners_after bigint
);
ALTER TABLE lockstep.schema_readers ENABLE ROW LEVEL SECURITY;

-- The tables that the trigger gave REPLICA IDENTITY FULL, until they get a key.
CREATE TABLE IF NOT EXISTS lockstep.full_identities (relid oid PRIMARY KEY);
ALTER TABLE lockstep.full_identities ENABLE ROW LEVEL SECURITY;

-- The last transaction that logged a command, or 0 if it overlapped with another. A sequence shows this to any snapshot.
CREATE SEQUENCE IF NOT EXISTS lockstep.last_migration MINVALUE 0 START 3;
