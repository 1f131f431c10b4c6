package io.lockstep.source.postgres;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.debezium.spi.schema.DataCollectionId;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.Set;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/** Locks tables and reads their rows, in an exported snapshot. */
public final class TableReader {

  /** Takes each row of a table. */
  public interface Rows {
    void accept(Tuple row) throws SQLException;
  }

  private final SourceConfig config;
  private final Connection connection;
  private final Map<DataCollectionId, String> queries;

  public TableReader(SourceConfig config, ExportedSnapshot snapshot) {
    this.config = config;
    this.connection = snapshot.connection();
    this.queries = config.snapshotQueries();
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
      throw Set.of("42P01", "42703", "3F000").contains(SqlErrors.state(e)) ? changed(table) : e;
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
      if (!Set.of("40001", "40P01", "55P03").contains(SqlErrors.state(e))) {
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
}
