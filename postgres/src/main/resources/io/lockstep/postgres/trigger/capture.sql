CREATE OR REPLACE FUNCTION lockstep.describe_objects(changed oid[]) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $describe$
#variable_conflict use_column
DECLARE
  lockstep_scope oid[] := ${scope};
BEGIN
  RETURN ${definitions};
END
$describe$;

-- Whether no other transaction can be changing the described objects or what they name. Two that did could commit
-- their descriptions in the wrong order. The locks are few, since the lock table is the application's too, and nobody waits for them.
CREATE OR REPLACE FUNCTION lockstep.is_alone(changed oid[], definitions jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN NOT EXISTS (SELECT FROM unnest(changed) object WHERE NOT pg_try_advisory_xact_lock(1280527186, (object::int8 % 509)::int))
    AND NOT EXISTS (SELECT FROM jsonb_array_elements(definitions -> 'dependencies') each
      WHERE NOT pg_try_advisory_xact_lock_shared(1280527186, (split_part(each ->> 'referenced', '/', 2)::int8 % 509)::int));
END
$$;

-- Records that this transaction changes the schema, and says whether its snapshot sees every other that has.
CREATE OR REPLACE FUNCTION lockstep.sees_all_migrations() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  last xid8;
BEGIN
  PERFORM pg_advisory_xact_lock_shared(1280527186, -2);
  last := (SELECT last_value::text::xid8 FROM lockstep.last_migration);
  IF pg_try_advisory_lock(1280527186, -2) THEN
    PERFORM setval('lockstep.last_migration', pg_current_xact_id()::text::int8), pg_advisory_unlock(1280527186, -2);
  ELSE
    PERFORM setval('lockstep.last_migration', 0);
  END IF;
  RETURN current_setting('transaction_isolation') LIKE 'read %'
    OR last = pg_current_xact_id() OR (last <> '0' AND pg_visible_in_snapshot(last, pg_current_snapshot()));
END
$$;

-- Logs the first part of a command, with the tables to describe at its end.
CREATE OR REPLACE FUNCTION lockstep.log_part(part jsonb, tables oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  place tid;
BEGIN
  INSERT INTO lockstep.schema_log VALUES (part || jsonb_build_object('tables', tables::int8[])) RETURNING ctid INTO place;
  PERFORM set_config('lockstep.parts', concat(current_setting('lockstep.parts', true), place), true);
END
$$;

-- The tables of the command's parts. Any role can change the setting, so it only says where this transaction's own rows are.
CREATE OR REPLACE FUNCTION lockstep.tables_of_parts() RETURNS oid[] LANGUAGE sql SET enable_seqscan = off AS $$
  SELECT ARRAY(SELECT jsonb_array_elements_text(entry -> 'tables')::oid FROM lockstep.schema_log
    WHERE ctid = ANY (ARRAY(SELECT place[1]::tid FROM regexp_matches(current_setting('lockstep.parts', true), '\(\d{1,9},\d{1,4}\)', 'g') place))
      AND xact = pg_current_xact_id_if_assigned() AND entry ? 'tables')
$$;

-- Logs what a command dropped, rewrote and changed. If it cannot describe that for certain, it logs a gap, after which
-- the connector sends every definition. It never fails the command.
CREATE OR REPLACE FUNCTION lockstep.capture_schema() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET lock_timeout = '100ms' SET plan_cache_mode = force_generic_plan ${pinned} AS $$
DECLARE
  changed oid[];
  created oid[];
  entry jsonb;
  command cid;
  is_current boolean;
BEGIN
  IF current_setting('lockstep.capturing', true) = 'on' THEN
    RETURN;
  END IF;
  BEGIN
    IF tg_event = 'ddl_command_start' THEN
      IF current_query() ~* '\mSET\s+UNLOGGED\M' THEN
        PERFORM set_config('lockstep.capturing', 'on', true);
        PERFORM lockstep.log_part('{"dropped": []}', lockstep.unpublish_unlogged());
        PERFORM set_config('lockstep.capturing', '', true);
      END IF;
      RETURN;
    ELSIF tg_event = 'table_rewrite' THEN
      -- The other reasons move rows and change none.
      IF pg_event_trigger_table_rewrite_reason() & 7 <> 0 THEN
        INSERT INTO lockstep.schema_log SELECT jsonb_build_object('rewritten', oid::int8)
        FROM pg_class WHERE oid = pg_event_trigger_table_rewrite_oid() AND relkind = 'r' AND relpersistence <> 't';
      END IF;
      RETURN;
    ELSIF tg_event = 'sql_drop' THEN
      SELECT jsonb_agg(concat_ws('/', classid::regclass, objid, nullif(objsubid, 0))) || coalesce(jsonb_agg('index ' || object_identity) FILTER (WHERE object_type = 'index'), '[]'),
        array_remove(array_agg(CASE WHEN objsubid > 0 THEN objid
          WHEN object_type IN ('table constraint', 'trigger', 'policy', 'rule', 'default value') THEN to_regclass(format('%I.%I', address_names[1], address_names[2]))::oid END), NULL)
          || CASE WHEN bool_or(object_type = 'index' AND original) THEN ARRAY(
            SELECT oid FROM pg_class c WHERE relreplident = 'i' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisreplident)) END
      INTO entry, changed FROM pg_event_trigger_dropped_objects()
      WHERE NOT is_temporary AND schema_name IS DISTINCT FROM 'lockstep' AND object_type !~ '^(publication|subscription|user mapping|event trigger)';
      IF entry IS NOT NULL THEN
        PERFORM lockstep.log_part(jsonb_build_object('dropped', entry), changed);
      END IF;
      RETURN;
    END IF;
    changed := lockstep.changed_objects(tg_tag, lockstep.tables_of_parts());
    IF changed = '{}' AND coalesce(current_setting('lockstep.parts', true), '') = '' AND tg_tag <> 'ALTER DEFAULT PRIVILEGES' THEN
      RETURN;
    END IF;
    PERFORM set_config('lockstep.capturing', 'on', true), set_config('lockstep.parts', '', true);
    created := lockstep.publish_tables(changed);
    PERFORM set_config('lockstep.capturing', '', true);
  EXCEPTION WHEN OTHERS THEN
    IF tg_event = 'ddl_command_start' THEN
      RETURN;
    END IF;
    changed := NULL;
    entry := jsonb_build_object('gap', SQLERRM);
  END;
  BEGIN
    IF changed IS NOT NULL THEN
      is_current := lockstep.sees_all_migrations();
      -- Taking the locks first makes the description see whatever their last holder has committed.
      entry := CASE WHEN lockstep.is_alone(changed, '{}') THEN lockstep.describe_objects(changed) END;
      entry := CASE WHEN entry IS NULL OR NOT lockstep.is_alone('{}', entry) THEN jsonb_build_object('gap', 'another transaction changed the schema at the same time')
        -- Under an old snapshot the catalog's tables are old, and the functions that print definitions are not.
        WHEN NOT is_current THEN jsonb_build_object('gap', 'the schema changed after the transaction''s snapshot')
        ELSE jsonb_build_object('definitions', entry, 'created', created::int8[]) END;
    END IF;
  EXCEPTION WHEN OTHERS THEN
    entry := jsonb_build_object('gap', SQLERRM);
  END;
  BEGIN
    INSERT INTO lockstep.schema_log VALUES (entry || jsonb_build_object('tag', tg_tag, 'changed', changed::int8[])) RETURNING cmin INTO command;
    PERFORM set_config('lockstep.command', command::text, true);
  EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'Lockstep could not log this change of the schema, and will compare the whole schema instead: %', SQLERRM;
  END;
END
$$;
