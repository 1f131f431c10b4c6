package io.lockstep.cli.stream;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.embedded.ConnectionInfo;
import io.lockstep.protocol.Lsn;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Optional;
import java.util.Set;

/**
 * How far a target has come.
 *
 * @param lagSeconds how old the source's last applied commit or heartbeat is
 * @param changes the rows changed so far, those of loads included
 * @param busyConnections how many of the stream's connections are in a transaction
 */
public record Progress(
    long lsn,
    boolean loading,
    double lagSeconds,
    long transactions,
    long changes,
    int busyConnections) {
  private static final Set<String> NOT_INSTALLED = Set.of("42P01", "3F000");

  /** The stream's progress, or none if no sink has started on it. */
  public static Optional<Progress> read(Connection target, String stream) throws SQLException {
    try (PreparedStatement statement =
        target.prepareStatement(
            """
        SELECT lsn, loading, greatest(0, extract(epoch FROM clock_timestamp() - source_time)), transactions, changes,
          (SELECT count(*) FROM pg_stat_activity WHERE pid IN (SELECT lockstep.sessions(name)) AND xact_start IS NOT NULL)
        FROM lockstep.progress WHERE name = ?
        """)) {
      statement.setString(1, stream);
      try (ResultSet row = statement.executeQuery()) {
        return row.next()
            ? Optional.of(
                new Progress(
                    Lsn.parse(row.getString(1)),
                    row.getBoolean(2),
                    row.getDouble(3),
                    row.getLong(4),
                    row.getLong(5),
                    row.getInt(6)))
            : Optional.empty();
      }
    } catch (SQLException e) {
      if (NOT_INSTALLED.contains(requireNonNullElse(e.getSQLState(), ""))) {
        return Optional.empty();
      }
      throw e;
    }
  }

  /** A position that lies after every transaction that the source has committed. */
  public static long sourceEnd(ConnectionInfo source) throws SQLException {
    return Lsn.parse(
        source.query("SELECT pg_logical_emit_message(true, 'lockstep.mark', '')").get(0));
  }

  public boolean hasReached(long sourceLsn) {
    return !loading && lsn >= sourceLsn;
  }
}
