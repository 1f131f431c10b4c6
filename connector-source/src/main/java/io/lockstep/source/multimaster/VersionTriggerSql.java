package io.lockstep.source.multimaster;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.PrimaryKey;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.source.wal.MessageKind;
import java.util.List;

/**
 * The SQL that gives one table its versions: a table of them, and a trigger function of the same
 * name.
 *
 * <p>Before a row is written, the trigger puts its version in the WAL as a message, so the next
 * change in the stream is the one that it belongs to. An insert may still come to nothing then, as
 * under ON CONFLICT, so its version only stands once the row is there; until then it looks like a
 * tombstone, and is swept like one. Every write locks the row before its version. The triggers'
 * names make them the last to fire.
 *
 * @param table the table, as SQL
 * @param name the name of its versions in the schema {@code lockstep}
 */
record VersionTriggerSql(String table, PrimaryKey key, String name, String node) {
  static final String REGISTRY =
      "CREATE TABLE IF NOT EXISTS lockstep.versioned (relation regclass PRIMARY KEY, versions regclass NOT NULL, node text NOT NULL);\n";

  /** The digest makes the text differ once the key's types do. */
  private static final String BODY =
      """
      #variable_conflict use_variable
      DECLARE -- %8$x
        lockstep_at bigint := (extract(epoch FROM clock_timestamp()) * 1000000)::bigint;
        lockstep_amounts text;
        lockstep_moves boolean;
      BEGIN
        IF TG_OP = 'TRUNCATE' THEN
          RAISE EXCEPTION 'TRUNCATE cannot converge between writable nodes' USING HINT = 'Use DELETE.', ERRCODE = 'feature_not_supported';
        END IF;
        lockstep_moves := TG_OP <> 'UPDATE' OR NOT record_image_eq(ROW(%3$s), ROW(%4$s));
        IF TG_WHEN = 'BEFORE' AND TG_OP <> 'DELETE' AND lockstep_moves THEN
          IF to_regclass(%10$s) = coalesce(pg_partition_root(TG_RELID), TG_RELID) THEN -- Unless it was just renamed.
            PERFORM FROM %9$s t WHERE %11$s FOR NO KEY UPDATE;
          END IF;
          INSERT INTO %1$s AS v (%2$s, lockstep_next, lockstep_buried) VALUES (%4$s, lockstep_at, lockstep_at) ON CONFLICT ON CONSTRAINT %6$s
          DO UPDATE SET lockstep_next = CASE
            -- An earlier row of this statement may have announced that version.
            WHEN v.lockstep_next > greatest(v.lockstep_time, extract(epoch FROM statement_timestamp()) * 1000000) THEN v.lockstep_next
            ELSE greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1) END
          RETURNING v.lockstep_next, v.lockstep_carried INTO lockstep_at, lockstep_amounts;
        END IF;
        IF TG_OP <> 'INSERT' THEN
          INSERT INTO %1$s AS v (%2$s, lockstep_time, lockstep_node, lockstep_buried)
          VALUES (%3$s, lockstep_at, %5$s, CASE WHEN lockstep_moves THEN lockstep_at END) ON CONFLICT ON CONSTRAINT %6$s
          DO UPDATE SET lockstep_time = greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1), lockstep_node = %5$s, lockstep_carried = '',
            lockstep_buried = CASE WHEN lockstep_moves THEN greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1) END
          RETURNING v.lockstep_time INTO lockstep_at;
        END IF;
        IF TG_WHEN = 'AFTER' OR (TG_OP = 'UPDATE' AND lockstep_moves) THEN
          INSERT INTO %1$s AS v (%2$s) VALUES (%4$s) ON CONFLICT ON CONSTRAINT %6$s
          DO UPDATE SET lockstep_time = CASE TG_WHEN WHEN 'AFTER' THEN v.lockstep_next ELSE lockstep_at END, lockstep_node = %5$s, lockstep_buried = NULL
          WHERE TG_WHEN = 'BEFORE' OR v.lockstep_next > v.lockstep_time;
        END IF;
        IF TG_WHEN = 'BEFORE' THEN
          PERFORM pg_logical_emit_message(true, '%7$s', concat(lockstep_at, lockstep_amounts));
        END IF;
        IF TG_OP = 'DELETE' THEN
          RETURN OLD;
        END IF;
        RETURN NEW;
      END""";

  private static final String INSTALL =
      """
      CREATE TABLE IF NOT EXISTS %1$s (%3$s, lockstep_time bigint NOT NULL DEFAULT 0, lockstep_node text NOT NULL DEFAULT '',
        lockstep_next bigint NOT NULL DEFAULT 0, lockstep_buried bigint, lockstep_carried text NOT NULL DEFAULT '',
        CONSTRAINT %5$s_key PRIMARY KEY (%6$s)) WITH (fillfactor = 80);
      CREATE INDEX IF NOT EXISTS %5$s_buried ON %1$s (lockstep_buried) WHERE lockstep_buried IS NOT NULL;
      CREATE OR REPLACE FUNCTION %1$s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %4$s;
      REVOKE ALL ON FUNCTION %1$s FROM PUBLIC;
      CREATE OR REPLACE TRIGGER "~lockstep_version" BEFORE INSERT OR UPDATE OR DELETE ON %2$s FOR EACH ROW EXECUTE FUNCTION %1$s();
      CREATE OR REPLACE TRIGGER "~lockstep_inserted" AFTER INSERT ON %2$s FOR EACH ROW EXECUTE FUNCTION %1$s();
      INSERT INTO lockstep.versioned VALUES (%7$s, '%1$s', %8$s) ON CONFLICT (relation) DO UPDATE SET versions = excluded.versions, node = excluded.node;
      """;

  /**
   * For a table with no key, which has no versions: triggers that only say that a write is this
   * node's own.
   */
  static String markLocal(String table) {
    return """
        CREATE OR REPLACE FUNCTION lockstep.local_write() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS
        $$ BEGIN PERFORM pg_logical_emit_message(true, '%2$s', ''); IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW; END $$;
        REVOKE ALL ON FUNCTION lockstep.local_write FROM PUBLIC;
        CREATE OR REPLACE TRIGGER "~lockstep_local" BEFORE INSERT OR UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION lockstep.local_write();
        CREATE OR REPLACE TRIGGER "~lockstep_local_truncate" BEFORE TRUNCATE ON %1$s EXECUTE FUNCTION lockstep.local_write();
        """
        .formatted(table, MessageKind.VERSION.prefix);
  }

  String versions() {
    return "lockstep." + name;
  }

  String body() {
    return BODY.formatted(
        versions(),
        key.columns(""),
        key.columns("OLD."),
        key.columns("NEW."),
        Sql.literal(node),
        name + "_key",
        MessageKind.VERSION.prefix,
        ControlMessageCodec.digest(key.definitions()),
        table,
        Sql.literal(table),
        key.same("t", "NEW"));
  }

  String install() {
    return INSTALL.formatted(
        versions(),
        table,
        key.definitions(),
        Sql.literal(body()),
        name,
        key.columns(""),
        Sql.literal(table),
        Sql.literal(node));
  }

  /** Gives the versions' key, which is {@code stored}, the table's types. */
  String retype(PrimaryKey stored) {
    return key.parts().stream()
        .filter(part -> !stored.parts().contains(part))
        .map(
            part ->
                "ALTER TABLE %s ALTER %s TYPE %s%s USING %2$s::text::%3$s;\n"
                    .formatted(versions(), part.name(), part.type(), part.collation()))
        .collect(joining());
  }

  /** Guards the table and its partitions, which do not inherit a statement's trigger. */
  String refuseTruncate(List<String> members) {
    return members.stream()
        .map(
            member ->
                "CREATE OR REPLACE TRIGGER \"~lockstep_truncate\" BEFORE TRUNCATE ON %s EXECUTE FUNCTION %s();\n"
                    .formatted(member, versions()))
        .collect(joining());
  }
}
