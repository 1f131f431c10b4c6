-- Drops a writable node's triggers with their functions and tables of versions, and then the schema if it is empty.
DO $$
DECLARE
  own oid := to_regnamespace('lockstep');
  name text;
BEGIN
  SET LOCAL lock_timeout = '30s';
  IF EXISTS (SELECT FROM pg_class WHERE (relnamespace, relname) = (own, 'versioned')) THEN
    FOR name IN SELECT proname FROM pg_proc WHERE pronamespace = own AND proname ~ '^versions_' LOOP
      EXECUTE format('DROP FUNCTION lockstep.%I CASCADE; DROP TABLE IF EXISTS lockstep.%1$I', name);
    END LOOP;
    DROP FUNCTION IF EXISTS lockstep.local_write CASCADE;
    DROP TABLE lockstep.versioned;
  END IF;
  IF own IS NOT NULL AND NOT EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass AND refobjid = own) THEN
    DROP SCHEMA lockstep;
  END IF;
END
$$
