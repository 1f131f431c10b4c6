package io.lockstep.cli;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.stream.Scope;
import io.lockstep.embedded.Connector;
import io.lockstep.embedded.Database;
import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Publication;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;

/** What a stream does to its source, said before it starts and when it stops. */
final class Footprint {
  private Footprint() {}

  /** The captured tables whose updates and deletes would begin to fail once they are published. */
  private static List<Name> endangered(Database source, Connector capture) throws SQLException {
    try (Connection connection = Scope.open(source)) {
      Publication publication = new Publication(new SourceConfig(capture.config()), connection);
      return publication.unpublished(publication.captured()).stream()
          .filter(table -> !table.identified())
          .map(Publication.Candidate::name)
          .toList();
    }
  }

  private static String setting(Connector connector, String key) {
    return requireNonNull(connector.config().get(key));
  }

  /** Asks before tables without a replica identity are first published. */
  static boolean mayPublish(Database source, Connector capture, Terminal terminal)
      throws SQLException, IOException {
    List<Name> tables = endangered(source, capture);
    if (tables.isEmpty()) {
      return true;
    }
    terminal.say(
        "These tables have no replica identity. Once they are published, the source will refuse UPDATE and DELETE on them. To prevent that, first run:");
    tables.forEach(
        table -> terminal.say("  ALTER TABLE " + table.sql() + " REPLICA IDENTITY FULL;"));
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
