-- Takes a connector off the log's readers. After the last one it removes everything, itself included, and gives the
-- tables that are in no publication their default replica identity back. It says whether it did that.
CREATE OR REPLACE FUNCTION lockstep.stop_capture(slot_name text) RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  identified regclass;
BEGIN
  PERFORM ${lock};
  DELETE FROM lockstep.schema_readers WHERE slot = slot_name;
  IF EXISTS (SELECT FROM lockstep.schema_readers) THEN
    RETURN false;
  END IF;
  PERFORM set_config('lockstep.capturing', 'on', true);
  DROP EVENT TRIGGER IF EXISTS lockstep_ddl_command_start;
  DROP EVENT TRIGGER IF EXISTS lockstep_ddl_command_end;
  DROP EVENT TRIGGER IF EXISTS lockstep_sql_drop;
  DROP EVENT TRIGGER IF EXISTS lockstep_table_rewrite;
  FOR identified IN SELECT c.oid FROM lockstep.full_identities JOIN pg_class c ON c.oid = relid
    WHERE relreplident = 'f' AND NOT EXISTS (SELECT FROM pg_publication WHERE lockstep.is_published(c.oid, pubname))
  LOOP
    EXECUTE format('ALTER TABLE %s REPLICA IDENTITY DEFAULT', identified);
  END LOOP;
  DROP TABLE IF EXISTS lockstep.schema_log, lockstep.schema_readers, lockstep.full_identities;
  DROP SEQUENCE IF EXISTS lockstep.last_migration;
  DROP FUNCTION IF EXISTS ${functions};
  IF NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'lockstep'::regnamespace) THEN
    DROP SCHEMA lockstep;
  END IF;
  RETURN true;
END
$$;
