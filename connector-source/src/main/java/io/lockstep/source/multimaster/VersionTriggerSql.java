package io.lockstep.source.multimaster;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.PrimaryKey;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.source.wal.MessageKind;
import java.util.List;
import java.util.Map;

/**
 * The SQL that tracks one table's row versions: a version table, and a trigger function of the same
 * name.
 *
 * <p>Before a row is written, the trigger puts its version in the WAL as a message, so the next
 * change in the stream is the one that it belongs to. An insert may still come to nothing then, as
 * under ON CONFLICT, so its version only stands once the row is there; until then it looks like a
 * tombstone, and is swept like one. Every write locks the row before its version. The triggers'
 * names make them the last to fire.
 *
 * @param table the table, as SQL
 * @param name the name of its version table and trigger function in the schema {@code lockstep}
 */
record VersionTriggerSql(String table, PrimaryKey key, String name, String node) {
  static final String REGISTRY =
      "CREATE TABLE IF NOT EXISTS lockstep.versioned (relation regclass PRIMARY KEY, versions regclass NOT NULL, node text NOT NULL);\n";

  /**
   * A node compares its trigger function with this text, so any edit reinstalls every trigger. The
   * digest makes it differ once the key's types do.
   */
  private static final String BODY = SqlFile.read(VersionTriggerSql.class, "version-trigger.sql");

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
    return SqlFile.fill(
        BODY,
        Map.ofEntries(
            Map.entry("versions", versions()),
            Map.entry("key", key.columns("")),
            Map.entry("old_key", key.columns("OLD.")),
            Map.entry("new_key", key.columns("NEW.")),
            Map.entry("node", Sql.literal(node)),
            Map.entry("key_constraint", name + "_key"),
            Map.entry("prefix", MessageKind.VERSION.prefix),
            Map.entry(
                "key_digest", Long.toHexString(ControlMessageCodec.digest(key.definitions()))),
            Map.entry("table", table),
            Map.entry("table_literal", Sql.literal(table)),
            Map.entry("same_key", key.same("t", "NEW"))));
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

  /** SQL that alters the version table's key from the types of {@code stored} to the table's. */
  String retype(PrimaryKey stored) {
    return key.parts().stream()
        .filter(part -> !stored.parts().contains(part))
        .map(
            part ->
                "ALTER TABLE %s ALTER %s TYPE %s%s USING %2$s::text::%3$s;\n"
                    .formatted(versions(), part.name(), part.type(), part.collation()))
        .collect(joining());
  }

  /** SQL for a trigger that refuses TRUNCATE on each table, as partitions do not inherit one. */
  String refuseTruncate(List<String> members) {
    return members.stream()
        .map(
            member ->
                "CREATE OR REPLACE TRIGGER \"~lockstep_truncate\" BEFORE TRUNCATE ON %s EXECUTE FUNCTION %s();\n"
                    .formatted(member, versions()))
        .collect(joining());
  }
}
