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

-- Logs what a command dropped, rewrote and changed. If it cannot describe that for certain, it logs a gap, after which
-- the connector sends every definition. It never fails the command.
CREATE OR REPLACE FUNCTION lockstep.capture_schema() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER
SET lock_timeout = '100ms' SET plan_cache_mode = force_generic_plan ${pinned} AS $$
DECLARE
  changed oid[];
  created oid[];
  entry jsonb;
  command cid;
BEGIN
  IF current_setting('lockstep.capturing', true) = 'on' THEN
    RETURN;
  END IF;
  BEGIN
    IF tg_event = 'ddl_command_start' THEN
      IF current_query() ~* '\mUNLOGGED\M' THEN
        PERFORM set_config('lockstep.capturing', 'on', true);
        PERFORM set_config('lockstep.trimmed', lockstep.unpublish_unlogged()::text, true);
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
        INSERT INTO lockstep.schema_log VALUES (jsonb_build_object('dropped', entry));
        -- Any role can set this too, which only has more tables described.
        PERFORM set_config('lockstep.trimmed', (changed || nullif(current_setting('lockstep.trimmed', true), '')::oid[])::text, true);
      END IF;
      RETURN;
    END IF;
    changed := lockstep.changed_objects(tg_tag, nullif(current_setting('lockstep.trimmed', true), '')::oid[]);
    IF changed = '{}' AND coalesce(current_setting('lockstep.trimmed', true), '') = '' AND tg_tag <> 'ALTER DEFAULT PRIVILEGES' THEN
      RETURN;
    END IF;
    PERFORM set_config('lockstep.capturing', 'on', true), set_config('lockstep.trimmed', '', true);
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
      -- Taking the locks first makes the description see whatever their last holder has committed.
      entry := CASE WHEN lockstep.is_alone(changed, '{}') THEN lockstep.describe_objects(changed) END;
      entry := CASE WHEN entry IS NULL OR NOT lockstep.is_alone('{}', entry) THEN jsonb_build_object('gap', 'another transaction changed the schema at the same time')
        -- Under an old snapshot the catalog's tables are old, and the functions that print definitions are not.
        WHEN current_setting('transaction_isolation') NOT LIKE 'read %' AND (SELECT last_value FROM lockstep.schema_log_id_seq WHERE is_called)
          IS DISTINCT FROM (SELECT max(id) FROM lockstep.schema_log) THEN jsonb_build_object('gap', 'the schema changed after the transaction''s snapshot')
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
