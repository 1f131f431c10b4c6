package io.lockstep.source.postgres;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/**
 * The database as it was at one WAL position: it has every commit before {@link #lsn}, no other.
 */
public final class Snapshot implements AutoCloseable {
  private static final int SILENCE_WHILE_COPYING_MILLIS = 600_000;

  /** Takes each row of a table. */
  public interface Rows {
    void accept(Tuple row) throws SQLException;
  }

  private final SourceConfig config;
  private final Connection connection;
  private final long lsn;

  private Snapshot(SourceConfig config, Connection connection, long lsn) {
    this.config = config;
    this.connection = connection;
    this.lsn = lsn;
  }

  /** Creates the connector's slot, and takes the snapshot at which it starts. */
  public static Snapshot ofNewSlot(Sessions sessions, SourceConfig config) throws SQLException {
    return take(sessions, config, Name.quote(config.slot()), Duration.ZERO);
  }

  /**
   * Takes a snapshot through a slot that goes away at once. That waits for the transactions in
   * progress, each for {@code patience} at most, or for ever if it is zero.
   */
  public static Snapshot ofTemporarySlot(Sessions sessions, SourceConfig config, Duration patience)
      throws SQLException {
    return take(
        sessions,
        config,
        "lockstep_snapshot_"
            + Long.toHexString(ThreadLocalRandom.current().nextLong())
            + " TEMPORARY",
        patience);
  }

  private static Snapshot take(
      Sessions sessions, SourceConfig config, String slot, Duration patience) throws SQLException {
    record Exported(long lsn, String name) {}
    try (Connection replication = sessions.openReplication()) {
      replication.setNetworkTimeout(Runnable::run, 0);
      Sql.execute(replication, "SET lock_timeout = " + patience.toMillis());
      boolean failover =
          config.createsFailoverSlot()
              && !slot.endsWith(" TEMPORARY")
              && replication.getMetaData().getDatabaseMajorVersion() >= 17;
      String create =
          "CREATE_REPLICATION_SLOT "
              + slot
              + " LOGICAL pgoutput "
              + (failover ? "(SNAPSHOT 'export', FAILOVER true)" : "EXPORT_SNAPSHOT");
      Exported exported =
          Sql.query(
                  replication,
                  create,
                  row -> new Exported(Lsn.parse(row.getString(2)), row.getString(3)))
              .get(0);
      Connection connection = sessions.open();
      try {
        connection.setNetworkTimeout(Runnable::run, SILENCE_WHILE_COPYING_MILLIS);
        Sql.execute(
            connection,
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "
                + Sql.literal(exported.name())
                + "; SET lock_timeout = "
                + patience.toMillis());
        return new Snapshot(config, connection, exported.lsn());
      } catch (SQLException e) {
        connection.close();
        throw e;
      }
    }
  }

  public long lsn() {
    return lsn;
  }

  /** A name by which other sessions can share this snapshot, while it is open. */
  public String export() throws SQLException {
    return Sql.text(connection, "SELECT pg_export_snapshot()");
  }

  public Catalog catalog() {
    return new Catalog(config, connection);
  }

  /**
   * Keeps the tables as they are until this snapshot closes. A rewrite or a truncate is not
   * MVCC-safe, so one that came first spoils the snapshot.
   */
  public void hold(List<CatalogTable> tables) throws SQLException {
    for (CatalogTable table : tables) {
      try {
        // Unlike LOCK TABLE, this works with the right to read only some columns.
        Sql.execute(connection, "SELECT FROM " + from(table) + " LIMIT 0");
      } catch (SQLException e) {
        throw "42P01".equals(e.getSQLState()) ? changed(table) : e;
      }
      if (!Sql.holds(
          connection,
          "SELECT coalesce(pg_relation_filenode(t), 0) = ?::oid AND t = ?::oid FROM to_regclass(?) t",
          table.filenode(),
          table.oid(),
          table.name().sql())) {
        throw changed(table);
      }
    }
  }

  private static SQLException changed(CatalogTable table) {
    return new SQLException(
        "Table " + table.name() + " was altered or truncated while a snapshot began", "40001");
  }

  private static String from(CatalogTable table) {
    return (table.partitioned() ? "" : "ONLY ") + table.name().sql();
  }

  /** Reads a table's rows, with the fields of its relation. Those that are not wanted are null. */
  public void copy(CatalogTable table, Rows rows) throws SQLException {
    List<WalMessage.Field> fields = table.relation().fields();
    String columns =
        fields.stream()
            .map(
                field ->
                    (field.identifying() && table.identity() != 'f')
                            || config.captures(table.name(), field.name())
                        ? Name.quote(field.name())
                        : "NULL")
            .collect(joining(", "));
    String override = config.snapshotQuery(table.name());
    String source =
        (override != null ? "(" + override.replaceFirst(";\\s*$", "") + ")" : from(table))
            + " given";
    String filter =
        " WHERE ("
            + requireNonNullElse(table.rowFilter(), "true")
            + ") AND "
            + new Versioning(config, connection).isOwnRow(table, "given");
    CopyOut copy;
    try {
      copy =
          connection
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyOut("COPY (SELECT " + columns + " FROM " + source + filter + ") TO STDOUT");
    } catch (SQLException e) {
      throw "42703".equals(e.getSQLState()) && override == null ? changed(table) : e;
    }
    for (byte[] line = copy.readFromCopy(); line != null; line = copy.readFromCopy()) {
      rows.accept(CopyText.parse(line, fields.size()));
    }
  }

  @Override
  public void close() throws SQLException {
    connection.abort(Runnable::run);
  }
}
