package io.lockstep.cli.deploy;

import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/** What a stream does to its source, said before it starts. */
public final class SourceWarnings {
  private SourceWarnings() {}

  /** The captured tables that the connector would give a full replica identity. */
  private static List<QualifiedName> unidentified(ConnectionInfo source, ConnectorSpec capture)
      throws SQLException {
    try (Connection connection = source.open()) {
      SourceConfig config = new SourceConfig(capture.with("database.port", "1").config());
      return !config.managesPublication(connection)
          ? List.of()
          : Publication.unpublished(
                  connection, config.publication(), config.tables().capturedTables(connection))
              .stream()
              .filter(table -> !table.identified() && !table.isUnpublishable())
              .map(PublishableTable::name)
              .toList();
    }
  }

  /** Asks before tables without a replica identity are first published. */
  public static boolean mayPublish(ConnectionInfo source, ConnectorSpec capture, Terminal terminal)
      throws SQLException, IOException {
    List<QualifiedName> tables = unidentified(source, capture);
    if (tables.isEmpty()) {
      return true;
    }
    terminal.say(
        "These tables have no replica identity, without which the source refuses UPDATE and DELETE on a published table. Lockstep will run this, which locks each for a moment:");
    tables.forEach(
        table -> terminal.say("  ALTER TABLE " + table.sql() + " REPLICA IDENTITY FULL;"));
    if (terminal.confirm("Go on?")) {
      return true;
    }
    terminal.say(
        "Nothing was changed. Give those tables a primary key, leave them out with table.exclude.list, or pass --yes.");
    return false;
  }
}
