-- A synchronous node's functions. The source connector replaces them at each start.

-- Writes an entry of the commit log to the WAL, signed, as LogEntryCodec describes it. Without the
-- flush it could stay in the server for seconds.
CREATE OR REPLACE FUNCTION lockstep.send(kind bytea, body bytea) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM pg_logical_emit_message(false, ${prefix}, sha256(secret || sha256(entry)) || entry, true)
  FROM (SELECT secret, 'LSC\001'::bytea || kind || int8send((date_part('epoch', clock_timestamp()) * 1e6)::bigint)
          || int8send(installation) || convert_to(name, 'UTF8') || '\x00'::bytea || body AS entry
        FROM lockstep.node WHERE NOT removed OFFSET 0) own;
  IF NOT FOUND THEN
    RAISE serialization_failure USING MESSAGE = 'this transaction began before the database became a synchronous node, or ceased to be one';
  END IF;
END
$$;

CREATE OR REPLACE FUNCTION lockstep.too_large() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE program_limit_exceeded USING MESSAGE = 'a transaction on a synchronous node can change at most 16 MB, counting old and new rows as text',
    HINT = 'Split it into smaller transactions.';
END
$$;

-- Keeps a change's rows, and queues the seal. The setting lockstep.written only lets a large transaction
-- fail early: any role can change it, so the seal counts again.
CREATE OR REPLACE FUNCTION lockstep.capture() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER ${printing} SET enable_seqscan = off SET enable_indexscan = on AS $$
DECLARE
  own xid8 := pg_current_xact_id();
  written text := current_setting('lockstep.written', true);
  change bytea;
  queued boolean;
BEGIN
  IF TG_OP = 'TRUNCATE' THEN
    RAISE feature_not_supported USING MESSAGE = 'TRUNCATE cannot run on a synchronous node', HINT = 'Use DELETE.';
  ELSIF current_setting('transaction_isolation') = 'serializable' THEN
    RAISE feature_not_supported USING MESSAGE = 'a SERIALIZABLE transaction cannot write on a synchronous node',
      HINT = 'Use REPEATABLE READ, and read FOR SHARE the rows that a write depends on.';
  ELSIF written = 'sealed' THEN
    RAISE feature_not_supported USING MESSAGE = 'a cursor WITH HOLD cannot write during COMMIT on a synchronous node',
      DETAIL = 'The transaction''s earlier writes are committed on every node.';
  END IF;
  change := convert_to(format('%s', OLD), 'UTF8') || '\x00'::bytea || convert_to(format('%s', NEW), 'UTF8') || '\x00'::bytea;
  written := set_config('lockstep.written', (coalesce(nullif(written, '')::bigint, 0) + length(change))::text, true);
  IF written::bigint > ${most_bytes} THEN
    PERFORM lockstep.too_large();
  END IF;
  INSERT INTO lockstep.writes VALUES (own, written::bigint, TG_RELID, change) RETURNING EXISTS (SELECT FROM lockstep.seals WHERE xid = own) INTO queued;
  IF NOT queued THEN
    INSERT INTO lockstep.seals VALUES (own, false);
  END IF;
  RETURN NULL;
END
$$;

-- Waits until new tables have their triggers, and makes this transaction take a round at COMMIT.
CREATE OR REPLACE FUNCTION lockstep.sync() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  deadline timestamptz := clock_timestamp() + interval '30 seconds';
BEGIN
  WHILE (SELECT NOT is_called OR last_value <> (${catalog_digest}) FROM lockstep.examined) LOOP
    IF clock_timestamp() > deadline THEN
      RAISE transaction_resolution_unknown USING MESSAGE = 'the source connector has not given every table its triggers',
        HINT = 'Run lockstep status. Call lockstep.sync() in a transaction of its own.';
    END IF;
    PERFORM pg_sleep(0.05);
  END LOOP;
  INSERT INTO lockstep.seals VALUES (pg_current_xact_id(), false);
END
$$;

-- Takes a transaction's rows out of lockstep.writes, in the form that TableRows reads.
CREATE OR REPLACE FUNCTION lockstep.take_writes(own xid8) RETURNS bytea
LANGUAGE plpgsql AS $$
DECLARE
  result bytea;
  recent oid[];
BEGIN
  WITH taken AS (DELETE FROM lockstep.writes WHERE xid = own RETURNING *)
  SELECT coalesce(string_agg(convert_to(nspname::text, 'UTF8') || '\x00'::bytea || convert_to(relname::text, 'UTF8') || '\x00'::bytea
           || columns || convert_to(changes::text, 'UTF8') || '\x00'::bytea || rows, '' ORDER BY first), ''),
         array_agg(relation) FILTER (WHERE c.oid IS NULL OR age(c.xmin) <= 0 OR altered)
  INTO result, recent
  FROM (SELECT relation, min(place) AS first, count(*) AS changes, string_agg(change, '') AS rows FROM taken GROUP BY relation) t
  LEFT JOIN pg_class c ON c.oid = relation LEFT JOIN pg_namespace n ON n.oid = relnamespace,
  LATERAL (
    SELECT bool_or(age(xmin) <= 0) AS altered, convert_to((count(*) FILTER (WHERE NOT attisdropped))::text, 'UTF8') || '\x00'::bytea
      || coalesce(string_agg(convert_to(${column}, 'UTF8') || '\x00'::bytea, '' ORDER BY attnum) FILTER (WHERE NOT attisdropped), '') AS columns
    FROM pg_attribute WHERE attrelid = relation AND attnum > 0) a;
  -- Rows from before an ALTER TABLE do not fit the columns after it. Only a lock shows that the DDL was this transaction's.
  IF recent IS NOT NULL THEN
    IF EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND relation = ANY (recent) AND mode = 'AccessExclusiveLock') THEN
      RAISE feature_not_supported USING MESSAGE = 'a transaction on a synchronous node cannot both alter a table and write to it',
        HINT = 'Run the DDL on every node, and then the writes on one.';
    END IF;
  END IF;
  IF length(result) > ${most_bytes} THEN
    PERFORM lockstep.too_large();
  END IF;
  RETURN result;
END
$$;

-- Reads a verdict, or NULL. A REPEATABLE READ snapshot hides it, but the unique index does not: an insert
-- that always rolls back meets it.
CREATE OR REPLACE FUNCTION lockstep.verdict(proposal bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  answer boolean;
BEGIN
  IF current_setting('transaction_isolation') = 'read committed' THEN
    RETURN (SELECT yes FROM lockstep.verdicts WHERE id = proposal);
  END IF;
  FOREACH answer IN ARRAY ARRAY[true, false] LOOP
    BEGIN
      INSERT INTO lockstep.verdicts VALUES (proposal, answer);
      RAISE SQLSTATE 'LS000';
    EXCEPTION
      WHEN unique_violation THEN RETURN answer;
      WHEN SQLSTATE 'LS000' THEN NULL;
    END;
  END LOOP;
  RETURN NULL;
END
$$;

-- Proposes the transaction, and waits for its verdict. It must run last, and only at COMMIT. So it queues
-- a copy of itself, a probe, and proposes only as a probe after which nothing has written.
CREATE OR REPLACE FUNCTION lockstep.seal() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off SET standard_conforming_strings = on
  SET lock_timeout = '30s' SET enable_seqscan = off SET enable_indexscan = on SET enable_nestloop = on SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
  own xid8 := pg_current_xact_id();
  command bigint;
  proposal bigint;
  rows bytea;
  problem text;
  unused text; -- An assignment costs a fraction of a PERFORM.
  deadline timestamptz;
  remaining bigint;
  wakeup int;
  last_wakeup int;
  yes boolean;
BEGIN
  IF pg_trigger_depth() > 1 THEN
    -- It has fired at once, so constraints are immediate, and this is not COMMIT.
    SET CONSTRAINTS lockstep.seal DEFERRED;
    INSERT INTO lockstep.seals VALUES (own, false);
    RETURN NULL;
  END IF;
  -- The last probe fires after the verdict, finds no rows, and queues no other.
  INSERT INTO lockstep.seals SELECT own, true FROM lockstep.seals WHERE xid = own LIMIT 1 RETURNING cmin::text::bigint INTO command;
  IF NOT FOUND OR NOT NEW.probe OR command <> NEW.cmin::text::bigint + 1 THEN
    RETURN NULL;
  ELSIF EXISTS (SELECT FROM lockstep.seals WHERE xid = own AND cmin::text::bigint > command) THEN
    RETURN NULL; -- The new probe has fired at once.
  ELSIF right(current_query(), 400) ~* '(^|;|\n|\*/)\s*prepare\s+transaction\s+''[^'']*''[\s;]*\Z' THEN
    RAISE feature_not_supported USING MESSAGE = 'PREPARE TRANSACTION cannot run on a synchronous node', HINT = 'Use COMMIT.';
  END IF;
  rows := lockstep.take_writes(own);
  WITH sealed AS (DELETE FROM lockstep.seals WHERE xid = own)
  INSERT INTO lockstep.commits VALUES (uuid_hash_extended(gen_random_uuid(), 0)) RETURNING id, (SELECT obstacle FROM lockstep.node) INTO proposal, problem;
  IF problem IS NOT NULL AND rows <> '' THEN
    RAISE feature_not_supported USING MESSAGE = 'this synchronous node takes no writes until its schema is mended', DETAIL = problem;
  END IF;
  deadline := clock_timestamp() + interval '30 seconds';
  -- The locks are taken inside the block, so that an error releases them before any row lock. A sink
  -- that sees them knows that the rows are still locked.
  BEGIN
    -- The lock's number is read before each look for a verdict, so that no wake-up is missed.
    wakeup := pg_sequence_last_value('lockstep.wakeup');
    unused := concat(set_config('lockstep.written', 'sealed', true), pg_advisory_xact_lock(proposal), pg_advisory_xact_lock_shared(${sealed_lock}, proposal::bit(32)::int));
    unused := lockstep.send('P', int8send(proposal) || int8send(own::xid::text::bigint) || int4send(0) || int4send(1) || rows);
    LOOP
      unused := pg_advisory_xact_lock_shared(${wakeup_lock}, wakeup);
      last_wakeup := wakeup;
      wakeup := pg_sequence_last_value('lockstep.wakeup');
      yes := lockstep.verdict(proposal);
      IF yes THEN
        RETURN NULL;
      ELSIF NOT yes THEN
        RAISE SQLSTATE 'LS005';
      END IF;
      remaining := date_part('epoch', deadline - clock_timestamp()) * 1000;
      IF remaining <= 0 THEN
        RAISE lock_not_available;
      ELSIF wakeup IS NOT DISTINCT FROM last_wakeup THEN
        PERFORM pg_sleep(0.02); -- No sink holds the lock.
      END IF;
      unused := set_config('lock_timeout', remaining::text, true);
    END LOOP;
  EXCEPTION
    WHEN SQLSTATE 'LS005' THEN
      RAISE serialization_failure USING MESSAGE = 'could not serialize access due to a concurrent transaction on another node',
        HINT = 'The transaction might succeed if retried.';
    WHEN query_canceled OR OTHERS THEN
      RAISE transaction_resolution_unknown USING MESSAGE = 'the transaction is committed on every node or on none, and it is not known which',
        DETAIL = CASE WHEN SQLSTATE = '55P03' THEN 'No verdict came in 30 s. Run lockstep status.' ELSE SQLERRM END,
        HINT = 'Call lockstep.sync() on this node, and look.';
  END;
END
$$;

REVOKE ALL ON FUNCTION lockstep.send, lockstep.too_large, lockstep.capture, lockstep.take_writes, lockstep.verdict, lockstep.seal FROM PUBLIC;
GRANT EXECUTE ON FUNCTION lockstep.sync TO PUBLIC;
