package io.lockstep.cli;

import static java.util.Objects.requireNonNull;

import io.lockstep.embedded.Connector;
import io.lockstep.embedded.Database;
import io.lockstep.protocol.Name;
import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;

/** What a stream does to its source, said before it starts and when it stops. */
final class Footprint {
  private static final String WITHOUT_IDENTITY =
      """
      SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_class r ON r.oid = coalesce(pg_partition_root(c.oid), c.oid) JOIN pg_namespace rn ON rn.oid = r.relnamespace,
        LATERAL (SELECT ARRAY[n.nspname || '.' || c.relname, rn.nspname || '.' || r.relname] AS names) known
      WHERE c.relkind = 'r' AND c.relpersistence = 'p' AND c.relreplident <> 'f'
        AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'lockstep')
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate
          AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident ELSE false END)
        AND NOT EXISTS (SELECT FROM pg_publication_tables WHERE (pubname, schemaname, tablename) = (?, n.nspname, c.relname))
        AND n.nspname ~* ? AND n.nspname !~* ?
        AND EXISTS (SELECT FROM unnest(names) name WHERE name ~* ?) AND NOT EXISTS (SELECT FROM unnest(names) name WHERE name ~* ?)
      ORDER BY 1
      """;

  private Footprint() {}

  /** The captured tables whose updates and deletes would begin to fail once they are published. */
  static List<String> endangered(Database source, Connector capture) throws SQLException {
    return source.query(
        WITHOUT_IDENTITY,
        setting(capture, "publication.name"),
        anyOf(capture, "schema.include.list", ".*"),
        anyOf(capture, "schema.exclude.list", ""),
        anyOf(capture, "table.include.list", ".*"),
        anyOf(capture, "table.exclude.list", ""));
  }

  private static String anyOf(Connector connector, String list, String otherwise) {
    return "^(?:"
        + connector.config().getOrDefault(list, otherwise).strip().replaceAll("\\s*,\\s*", "|")
        + ")$";
  }

  private static String setting(Connector connector, String key) {
    return requireNonNull(connector.config().get(key));
  }

  /** Asks before tables without a replica identity are first published. */
  static boolean mayPublish(Database source, Connector capture, Terminal terminal)
      throws SQLException, IOException {
    List<String> tables = endangered(source, capture);
    if (tables.isEmpty()) {
      return true;
    }
    terminal.say(
        "These tables have no replica identity. Once they are published, the source will refuse UPDATE and DELETE on them. To prevent that, first run:");
    tables.forEach(table -> terminal.say("  ALTER TABLE " + table + " REPLICA IDENTITY FULL;"));
    if (terminal.confirm("Publish them as they are?")) {
      return true;
    }
    terminal.say("Nothing was changed. If those tables only take inserts, pass --yes.");
    return false;
  }

  /** How to release what a stopped stream holds on its source, unless it holds nothing. */
  static Optional<String> farewell(Database source, Connector capture) {
    String slot = setting(capture, "slot.name");
    return !mayHaveSlot(source, slot)
        ? Optional.empty()
        : Optional.of(
            "The replication slot "
                + slot
                + " keeps WAL on the source until you run this again, and can fill its disk.\nTo stop for good, run on the source:\n"
                + "  SELECT pg_drop_replication_slot('"
                + slot
                + "');\n  DROP PUBLICATION "
                + Name.quote(setting(capture, "publication.name"))
                + ";");
  }

  private static boolean mayHaveSlot(Database source, String slot) {
    try {
      return !source
          .query("SELECT 1 FROM pg_replication_slots WHERE slot_name = ?", slot)
          .isEmpty();
    } catch (SQLException e) {
      return true;
    }
  }
}
