package io.lockstep.postgres.synchronous;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.StreamStateException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Optional;

/** A synchronous node's row in {@code lockstep.node}. */
public record NodeIdentity(
    String stream, String name, long installation, String slot, boolean removed) {
  private static final int VERSION = 1;

  /**
   * Whether the database is a node, or was one until a removal that has not ended. Any role can
   * ask.
   */
  public static boolean exists(Connection connection) throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT true FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = ('lockstep', 'node')");
  }

  public static boolean exists(ConnectionInfo database) throws SQLException {
    try (Connection connection = database.open()) {
      return exists(connection);
    }
  }

  /** The node, unless a removal has begun. */
  public static Optional<NodeIdentity> read(Connection connection) throws SQLException {
    return readAny(connection).filter(node -> !node.removed);
  }

  public static Optional<NodeIdentity> readAny(Connection connection) throws SQLException {
    return !exists(connection)
        ? Optional.empty()
        : Sql.first(
            connection,
            "SELECT * FROM lockstep.node",
            row -> {
              if (row.getInt("version") > VERSION) {
                throw new StreamStateException(
                    "A later release of Lockstep has set up this node. Install that release.");
              }
              return new NodeIdentity(
                  row.getString("stream"),
                  row.getString("name"),
                  row.getLong("installation"),
                  row.getString("slot"),
                  row.getBoolean("removed"));
            });
  }
}
