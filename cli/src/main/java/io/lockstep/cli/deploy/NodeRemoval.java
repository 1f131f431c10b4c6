package io.lockstep.cli.deploy;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.PostgresUrl;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.StateRemover;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.SinkConfigDef;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Optional;

/**
 * Takes down one synchronous node. The database comes first and needs nothing else, so the node
 * takes ordinary commits again even if Kafka and Connect are gone.
 */
public record NodeRemoval(ConnectionInfo database, NodeIdentity node) {
  private static final int SYNC_SECONDS = 5;

  /** The name of the node's sink connector, if that has ever started. */
  public Optional<String> sinkName() throws SQLException {
    return database
        .query("SELECT connector FROM lockstep.streams WHERE name = ?", node.stream())
        .stream()
        .findFirst();
  }

  /**
   * Says whether the node could take a last round, and so has all that its peers have committed.
   */
  public boolean catchUp() throws SQLException {
    try (Connection connection = database.open();
        Statement statement = connection.createStatement()) {
      statement.setQueryTimeout(SYNC_SECONDS);
      try {
        return statement.execute("SELECT lockstep.sync()");
      } catch (SQLException e) {
        return false;
      }
    }
  }

  /** Whether a source or a sink names this very host, port and database. */
  public boolean isAddressedBy(ConnectorSpec connector) {
    String url =
        connector.get(SinkConfigDef.URL).isEmpty()
            ? PostgresUrl.of(
                connector.get("database.hostname"),
                connector.config().getOrDefault("database.port", "5432"),
                connector.get("database.dbname"))
            : connector.get(SinkConfigDef.URL);
    return url.replaceFirst("\\?.*", "").equals(database.jdbcUrl().replaceFirst("\\?.*", ""));
  }

  /** Removes all that the node has in its database. It can be run again after a failure. */
  public void run(boolean keepsState) throws SQLException {
    try (Connection connection = database.open()) {
      Sql.execute(connection, "SET lock_timeout = '40s'");
      NodeSchema schema = new NodeSchema(connection);
      schema.release(node.stream());
      dropSlot(connection, node.slot());
      schema.drop();
      if (!keepsState) {
        new StateRemover(connection).remove(node.stream());
        new StateRemover(connection).removeRest();
      }
    }
  }

  private static void dropSlot(Connection connection, String slot) throws SQLException {
    // A source connector that waits for Kafka would keep its WAL sender.
    Sql.run(
        connection,
        "SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()",
        slot);
    Sql.run(
        connection,
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()",
        slot);
    for (String publication :
        Sql.texts(
            connection,
            "SELECT pubname FROM pg_publication WHERE obj_description(oid, 'pg_publication') = ?",
            Publication.COMMENT + slot)) {
      Sql.execute(connection, "DROP PUBLICATION " + QualifiedName.quote(publication));
    }
  }
}
