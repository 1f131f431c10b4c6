package io.lockstep.source.postgres;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.debezium.spi.schema.DataCollectionId;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.QueryExecutor;

/**
 * The database as it was at one WAL position: it has every commit before {@link #lsn}, no other.
 */
public final class Snapshot implements AutoCloseable {
  private static final int SILENCE_WHILE_COPYING_MILLIS = 600_000;

  /** Takes each row of a table. */
  public interface Rows {
    void accept(Tuple row) throws SQLException;
  }

  /** Learns how the slot of a snapshot is coming along. */
  public interface Listener {
    /** That WAL sender is creating it. */
    default void creating(int backend) {}

    /** It exists. If it is temporary, it goes away after this. */
    default void created(String slot) throws SQLException {}
  }

  private final SourceConfig config;
  private final Connection connection;
  private final long lsn;
  private final Map<DataCollectionId, String> queries;

  private Snapshot(SourceConfig config, Connection connection, long lsn) {
    this.config = config;
    this.connection = connection;
    this.lsn = lsn;
    this.queries = config.snapshotQueries();
  }

  /** Creates the connector's slot, and takes the snapshot at which it starts. */
  public static Snapshot ofNewSlot(
      SourceConnections connections, SourceConfig config, Listener listener) throws SQLException {
    return take(connections, config, config.slot(), Duration.ZERO, listener);
  }

  /**
   * Takes a snapshot through a slot that goes away at once. That waits for the transactions in
   * progress, each for {@code patience} at most, or for ever if it is zero.
   */
  public static Snapshot ofTemporarySlot(
      SourceConnections connections, SourceConfig config, Duration patience, Listener listener)
      throws SQLException {
    return take(
        connections,
        config,
        "lockstep_snapshot_" + Long.toHexString(ThreadLocalRandom.current().nextLong()),
        patience,
        listener);
  }

  private static Snapshot take(
      SourceConnections connections,
      SourceConfig config,
      String slot,
      Duration patience,
      Listener listener)
      throws SQLException {
    try (Connection replication = connections.openReplication()) {
      replication.setNetworkTimeout(Runnable::run, 0);
      Sql.execute(replication, "SET lock_timeout = " + patience.toMillis());
      listener.creating(Integer.parseInt(Sql.text(replication, "SELECT pg_backend_pid()")));
      Exported exported = createSlot(replication, config, slot);
      listener.created(slot);
      Connection connection = connections.open();
      try {
        connection.setNetworkTimeout(Runnable::run, SILENCE_WHILE_COPYING_MILLIS);
        Sql.execute(
            connection,
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "
                + Sql.literal(exported.name()));
        return new Snapshot(config, connection, exported.lsn());
      } catch (SQLException e) {
        connection.close();
        throw e;
      }
    }
  }

  private record Exported(long lsn, String name) {}

  private static Exported createSlot(Connection replication, SourceConfig config, String slot)
      throws SQLException {
    boolean lasting = slot.equals(config.slot());
    boolean failover =
        lasting
            && config.createsFailoverSlot()
            && replication.getMetaData().getDatabaseMajorVersion() >= 17;
    QueryExecutor executor = replication.unwrap(BaseConnection.class).getQueryExecutor();
    try {
      return Sql.query(
              replication,
              "CREATE_REPLICATION_SLOT "
                  + QualifiedName.quote(slot)
                  + (lasting ? "" : " TEMPORARY")
                  + " LOGICAL pgoutput "
                  + (failover ? "(SNAPSHOT 'export', FAILOVER true)" : "EXPORT_SNAPSHOT"),
              row -> new Exported(Lsn.parse(row.getString(2)), row.getString(3)))
          .get(0);
    } catch (SQLException e) {
      if (replication.isClosed()) {
        // A WAL sender that waits for a transaction does not notice that its client has gone.
        executor.sendQueryCancel();
      }
      throw e;
    }
  }

  /** From here on it waits no longer than this for a table's lock. */
  public void waitAtMost(Duration patience) throws SQLException {
    Sql.execute(connection, "SET lock_timeout = " + patience.toMillis());
  }

  public long lsn() {
    return lsn;
  }

  /** A name by which other sessions can share this snapshot, while it is open. */
  public String export() throws SQLException {
    return Sql.text(connection, "SELECT pg_export_snapshot()");
  }

  public PublishedTableReader catalog() {
    return new PublishedTableReader(config, connection);
  }

  /**
   * Keeps a table as it is until this snapshot closes. A rewrite or a truncate is not MVCC-safe, so
   * one that came first spoils the snapshot for that table.
   */
  public void lock(PublishedTable table) throws SQLException {
    try {
      // Unlike LOCK TABLE, this needs no right on the whole table. Unlike SELECT, it locks no
      // index.
      Sql.execute(
          connection,
          "PREPARE locking AS SELECT "
              + columns(table)
              + " FROM "
              + from(table)
              + "; DEALLOCATE locking");
    } catch (SQLException e) {
      throw Set.of("42P01", "42703", "3F000").contains(Sql.state(e)) ? changed(table) : e;
    }
    if (!Sql.holds(
        connection,
        "SELECT coalesce(pg_relation_filenode(t), 0) = ?::oid AND t = ?::oid FROM to_regclass(?) t",
        table.storage().filenode(),
        table.oid(),
        table.name().sql())) {
      throw changed(table);
    }
  }

  private static SQLException changed(PublishedTable table) {
    return new SQLException(
        "Table " + table.name() + " was altered or truncated while a snapshot began", "40001");
  }

  private static String from(PublishedTable table) {
    return (table.partitioned() ? "" : "ONLY ") + table.name().sql();
  }

  /**
   * Reads the rows of a table that is not locked, and says whether it could: not if the table has
   * changed since the snapshot, or somebody else keeps it locked.
   */
  public boolean copyUnlessChanged(PublishedTable table, Rows rows) throws SQLException {
    Sql.execute(connection, "SAVEPOINT copying");
    try {
      lock(table);
    } catch (SQLException e) {
      if (!Set.of("40001", "40P01", "55P03").contains(Sql.state(e))) {
        throw e;
      }
      releaseLocks();
      return false;
    }
    read(table, rows);
    releaseLocks();
    return true;
  }

  /**
   * Reads a locked table's rows, with the fields of its relation. Those that are not wanted are
   * null.
   */
  public void copy(PublishedTable table, Rows rows) throws SQLException {
    Sql.execute(connection, "SAVEPOINT copying");
    read(table, rows);
    releaseLocks();
  }

  /**
   * The locks on thousands of tables and their indexes would fill the server's lock table, which
   * the application needs too.
   */
  private void releaseLocks() throws SQLException {
    Sql.execute(connection, "ROLLBACK TO copying; RELEASE copying");
  }

  private String columns(PublishedTable table) {
    return table.relation().fields().stream()
        .map(
            field ->
                (field.identifying() && table.identity() != 'f')
                        || config.columns().captures(table.names(), field.name())
                    ? QualifiedName.quote(field.name())
                    : "NULL")
        .collect(joining(", "));
  }

  private void read(PublishedTable table, Rows rows) throws SQLException {
    int fields = table.relation().fields().size();
    String query =
        "SELECT "
            + columns(table)
            + " FROM "
            + rowsOf(table)
            + " given WHERE ("
            + requireNonNullElse(table.rowFilter(), "true")
            + ") AND "
            + new VersionTriggerInstaller(config, connection).isOwnRow(table, "given");
    try {
      CopyOut copy =
          connection
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyOut("COPY (" + query + ") TO STDOUT");
      for (byte[] line = copy.readFromCopy(); line != null; line = copy.readFromCopy()) {
        rows.accept(CopyText.parse(line, fields));
      }
    } catch (SQLException e) {
      throw new SQLException(
          "Cannot read table " + table.name() + ": " + e.getMessage(), e.getSQLState(), e);
    }
  }

  /**
   * The table, or the user's query for it. Of a query for an ancestor, a partition takes the rows
   * within its bounds.
   */
  private String rowsOf(PublishedTable table) throws SQLException {
    for (QualifiedName name : table.line()) {
      String given = queries.get(SourceConfig.id(name));
      if (given != null) {
        String query = "(" + given.replaceFirst(";\\s*$", "") + ")";
        return name.equals(table.name())
            ? query
            : "(SELECT * FROM "
                + query
                + " whole WHERE "
                + Sql.text(
                    connection,
                    "SELECT coalesce(pg_get_partition_constraintdef(?::oid), 'true')",
                    table.oid())
                + ")";
      }
    }
    return from(table);
  }

  @Override
  public void close() throws SQLException {
    connection.abort(Runnable::run);
  }
}
