#variable_conflict use_variable
DECLARE -- ${key_digest}
  lockstep_at bigint := (extract(epoch FROM clock_timestamp()) * 1000000)::bigint;
  lockstep_amounts text;
  lockstep_moves boolean;
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    RAISE EXCEPTION 'TRUNCATE cannot converge between writable nodes' USING HINT = 'Use DELETE.', ERRCODE = 'feature_not_supported';
  END IF;
  lockstep_moves := TG_OP <> 'UPDATE' OR NOT record_image_eq(ROW(${old_key}), ROW(${new_key}));
  IF TG_WHEN = 'BEFORE' AND TG_OP <> 'DELETE' AND lockstep_moves THEN
    IF to_regclass(${table_literal}) = coalesce(pg_partition_root(TG_RELID), TG_RELID) THEN -- Unless it was just renamed.
      PERFORM FROM ${table} t WHERE ${same_key} FOR NO KEY UPDATE;
    END IF;
    INSERT INTO ${versions} AS v (${key}, lockstep_next, lockstep_buried) VALUES (${new_key}, lockstep_at, lockstep_at) ON CONFLICT ON CONSTRAINT ${key_constraint}
    DO UPDATE SET lockstep_next = CASE
      -- An earlier row of this statement may have announced that version.
      WHEN v.lockstep_next > greatest(v.lockstep_time, extract(epoch FROM statement_timestamp()) * 1000000) THEN v.lockstep_next
      ELSE greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1) END
    RETURNING v.lockstep_next, v.lockstep_carried INTO lockstep_at, lockstep_amounts;
  END IF;
  IF TG_OP <> 'INSERT' THEN
    INSERT INTO ${versions} AS v (${key}, lockstep_time, lockstep_node, lockstep_buried)
    VALUES (${old_key}, lockstep_at, ${node}, CASE WHEN lockstep_moves THEN lockstep_at END) ON CONFLICT ON CONSTRAINT ${key_constraint}
    DO UPDATE SET lockstep_time = greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1), lockstep_node = ${node}, lockstep_carried = '',
      lockstep_buried = CASE WHEN lockstep_moves THEN greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1) END
    RETURNING v.lockstep_time INTO lockstep_at;
  END IF;
  IF TG_WHEN = 'AFTER' OR (TG_OP = 'UPDATE' AND lockstep_moves) THEN
    INSERT INTO ${versions} AS v (${key}) VALUES (${new_key}) ON CONFLICT ON CONSTRAINT ${key_constraint}
    DO UPDATE SET lockstep_time = CASE TG_WHEN WHEN 'AFTER' THEN v.lockstep_next ELSE lockstep_at END, lockstep_node = ${node}, lockstep_buried = NULL
    WHERE TG_WHEN = 'BEFORE' OR v.lockstep_next > v.lockstep_time;
  END IF;
  IF TG_WHEN = 'BEFORE' THEN
    PERFORM pg_logical_emit_message(true, '${prefix}', concat(lockstep_at, lockstep_amounts));
  END IF;
  IF TG_OP = 'DELETE' THEN
    RETURN OLD;
  END IF;
  RETURN NEW;
END
