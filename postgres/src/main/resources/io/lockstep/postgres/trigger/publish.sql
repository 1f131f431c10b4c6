-- Whether a publication sends a table's rows.
CREATE OR REPLACE FUNCTION lockstep.is_published(relid oid, publication text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
  line oid[] := relid || ARRAY(SELECT up.relid::oid FROM pg_partition_ancestors(relid) up);
BEGIN
  RETURN EXISTS (SELECT FROM pg_publication p WHERE pubname = publication AND (
    puballtables OR EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = ANY (line)) ${by_schema}));
END
$$;

-- Publishes those of these tables that are new, so that the transaction's next rows are decoded, and keeps a replica
-- identity on the published ones, without which their updates would fail. Returns the tables that the command created,
-- and that are published from their first row. The connector publishes and loads any that it cannot.
CREATE OR REPLACE FUNCTION lockstep.publish_tables(changed oid[]) RETURNS oid[] LANGUAGE plpgsql AS $$
DECLARE
  t record;
  lacking text[];
  published boolean;
  publication_name text;
  empty oid[] := '{}';
BEGIN
  FOR t IN
    SELECT c.oid, c.relreplident, coalesce(bool_or(indisprimary), false) AS keyed, coalesce(bool_or(indisreplident), false) AS indexed,
      EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v') AS virtual,
      -- Reading a table that others write could fail a serializable transaction at its commit.
      CASE WHEN relreplident = 'f' AND current_setting('transaction_isolation') <> 'serializable'
        THEN EXISTS (SELECT FROM lockstep.full_identities WHERE relid = c.oid) ELSE false END AS made_full
    FROM pg_class c LEFT JOIN pg_index ON indrelid = c.oid AND indisvalid AND indimmediate AND (current_setting('server_version_num')::int >= 180000
      OR NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY ((indkey::int2[])[0 : indnkeyatts - 1]) AND attgenerated <> ''))
    WHERE c.oid = ANY (changed) AND relkind = 'r' AND relpersistence = 'p' AND c.oid >= 16384
      AND relnamespace::regnamespace::text NOT IN ('lockstep', 'repack') GROUP BY c.oid, c.relreplident
  LOOP
    SELECT array_agg(publication) FILTER (WHERE publishes AND NOT sent), coalesce(bool_or(sent), false) INTO lacking, published
    FROM lockstep.schema_readers, lockstep.is_published(t.oid, publication) sent WHERE publication IN (SELECT pubname FROM pg_publication);
    BEGIN
      IF t.made_full AND t.keyed THEN
        DELETE FROM lockstep.full_identities WHERE relid = t.oid;
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY DEFAULT', t.oid::regclass);
        t.relreplident := 'd';
      END IF;
      IF NOT (t.relreplident = 'd' AND t.keyed OR t.relreplident = 'i' AND t.indexed) THEN
        -- Under a full identity, a virtual column makes every update fail.
        IF t.virtual THEN
          FOR publication_name IN SELECT pubname FROM lockstep.schema_readers JOIN pg_publication p ON pubname = publication
            JOIN pg_publication_rel ON prpubid = p.oid AND prrelid = t.oid WHERE publishes
          LOOP
            EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', publication_name, t.oid::regclass);
          END LOOP;
          CONTINUE;
        END IF;
        IF t.relreplident <> 'f' AND (published OR lacking IS NOT NULL) THEN
          EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', t.oid::regclass);
          INSERT INTO lockstep.full_identities VALUES (t.oid) ON CONFLICT DO NOTHING;
        END IF;
      END IF;
      -- ALTER PUBLICATION locks until the commit, so only one transaction at a time does it, and the others do not wait.
      IF lacking IS NOT NULL AND pg_try_advisory_xact_lock(1280527186, -1) THEN
        FOREACH publication_name IN ARRAY lacking LOOP
          EXECUTE format('ALTER PUBLICATION %I ADD TABLE ONLY %s', publication_name, t.oid::regclass);
        END LOOP;
        published := true;
      END IF;
      IF published AND pg_relation_size(t.oid) = 0 AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = t.oid AND attnum = -1 AND lockstep.is_written(xmin, cmin)) THEN
        empty := empty || t.oid;
      END IF;
    EXCEPTION WHEN OTHERS THEN
      RAISE LOG 'Lockstep leaves table % to its connector: %', t.oid::regclass, SQLERRM;
    END;
  END LOOP;
  RETURN empty;
END
$$;

-- Takes out of the publications the tables that the client's text makes unlogged, which the server refuses for a
-- published one. Nothing else names a command's table before it runs. Returns them, to be published again if that was a mistake.
CREATE OR REPLACE FUNCTION lockstep.unpublish_unlogged() RETURNS oid[] LANGUAGE plpgsql AS $$
DECLARE
  member record;
  tables oid[] := '{}';
BEGIN
  FOR member IN
    SELECT DISTINCT pubname, c.oid
    FROM regexp_matches(current_query(), 'ALTER\s+TABLE\s+(?:IF\s+EXISTS\s+)?(?:ONLY\s+)?((?:"[^"]*"|[^\s";])+)\s[^;]*\mSET\s+UNLOGGED\M', 'gi') named,
      parse_ident(named[1], false) parts, pg_class c JOIN pg_publication_rel ON prrelid = c.oid JOIN pg_publication p ON p.oid = prpubid
    WHERE relname = parts[cardinality(parts)]::name AND pubname IN (SELECT publication FROM lockstep.schema_readers WHERE publishes)
      -- Any role's text comes here, and must not touch another's table.
      AND pg_has_role(session_user, relowner, 'MEMBER')
  LOOP
    EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', member.pubname, member.oid::regclass);
    tables := tables || member.oid;
  END LOOP;
  RETURN tables;
END
$$;
