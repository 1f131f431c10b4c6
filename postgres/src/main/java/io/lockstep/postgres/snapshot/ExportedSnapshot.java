package io.lockstep.postgres.snapshot;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.QueryExecutor;

/**
 * An open transaction that sees every commit before {@link #lsn} and no other. Only a replication
 * slot that is being created can export such a snapshot.
 */
public record ExportedSnapshot(Connection connection, long lsn) implements AutoCloseable {
  private static final int COPY_TIMEOUT_MILLIS = 600_000;

  /** Follows the creation of the slot. */
  public interface Listener {
    Listener NONE = new Listener() {};

    /** Called before the slot is created, with the pid of the WAL sender. */
    default void creating(int backend) {}

    /** Called once the slot exists. A temporary slot is dropped right after this. */
    default void created(String slot) throws SQLException {}
  }

  /** Creates a permanent slot, and takes the snapshot at which it starts. */
  public static ExportedSnapshot ofNewSlot(Sessions sessions, String slot, Listener listener)
      throws SQLException {
    return take(sessions, slot, " LOGICAL pgoutput EXPORT_SNAPSHOT", Duration.ZERO, listener);
  }

  /**
   * Takes a snapshot through a temporary slot. That waits for the transactions in progress, each
   * for {@code lockTimeout} at most, or for ever if it is zero.
   */
  public static ExportedSnapshot ofTemporarySlot(
      Sessions sessions, Duration lockTimeout, Listener listener) throws SQLException {
    String slot = "lockstep_snapshot_" + Long.toHexString(ThreadLocalRandom.current().nextLong());
    return take(
        sessions, slot, " TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT", lockTimeout, listener);
  }

  private static ExportedSnapshot take(
      Sessions sessions, String slot, String options, Duration lockTimeout, Listener listener)
      throws SQLException {
    try (Connection replication = sessions.openReplication()) {
      replication.setNetworkTimeout(Runnable::run, 0);
      Sql.execute(replication, "SET lock_timeout = " + lockTimeout.toMillis());
      listener.creating(Sql.backendPid(replication));
      List<String> lsnAndName = createSlot(replication, QualifiedName.quote(slot) + options);
      listener.created(slot);
      Connection connection = begin(sessions, lsnAndName.get(1));
      connection.setNetworkTimeout(Runnable::run, COPY_TIMEOUT_MILLIS);
      return new ExportedSnapshot(connection, Lsn.parse(lsnAndName.get(0)));
    }
  }

  private static List<String> createSlot(Connection replication, String definition)
      throws SQLException {
    QueryExecutor executor = replication.unwrap(BaseConnection.class).getQueryExecutor();
    try {
      return Sql.query(
              replication,
              "CREATE_REPLICATION_SLOT " + definition,
              row -> List.of(row.getString(2), row.getString(3)))
          .get(0);
    } catch (SQLException e) {
      if (replication.isClosed()) {
        // Cancel: a WAL sender that waits for a transaction does not notice its client has gone.
        executor.sendQueryCancel();
      }
      throw e;
    }
  }

  /**
   * Opens a read-only transaction in the snapshot of that name, or in a new one if that is null.
   */
  static Connection begin(Sessions sessions, @Nullable String snapshot) throws SQLException {
    Connection connection = sessions.open();
    try {
      Sql.execute(
          connection,
          "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
              + (snapshot == null ? "" : "; SET TRANSACTION SNAPSHOT " + Sql.literal(snapshot)));
      return connection;
    } catch (SQLException e) {
      Sessions.abort(connection);
      throw e;
    }
  }

  /** A name by which other sessions can {@link #join} the snapshot while it is open. */
  public String export() throws SQLException {
    return Sql.text(connection, "SELECT pg_export_snapshot()");
  }

  /** The same snapshot on a new session. */
  public ExportedSnapshot join(Sessions sessions, String name) throws SQLException {
    Connection joined = begin(sessions, name);
    joined.setNetworkTimeout(Runnable::run, COPY_TIMEOUT_MILLIS);
    return new ExportedSnapshot(joined, lsn);
  }

  /** From here on, waits no longer than this for a table's lock. */
  public void setLockTimeout(Duration timeout) throws SQLException {
    Sql.execute(connection, "SET lock_timeout = " + timeout.toMillis());
  }

  @Override
  public void close() {
    Sessions.abort(connection);
  }
}
