package io.lockstep.source.load;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.CopyText;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.ChangeEventEmitter;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.TableFormats;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.IntConsumer;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/**
 * Sends tables' rows as an exported snapshot has them, for an initial load and for a reload alike.
 */
public final class TableCopier {

  /** What a mode adds to a load or a reload. */
  public interface Hooks {
    /** A condition in SQL that the rows to load must meet. */
    String loadCondition(Connection snapshot, PublishedTable table, String alias)
        throws SQLException;

    /**
     * Called with a new snapshot and its captured tables, before any are chosen. A transient error
     * has another taken.
     */
    default void onSnapshot(ExportedSnapshot snapshot, List<PublishedTable> tables)
        throws SQLException {}

    /**
     * Called in the first unit, before anything else. The tables' states are still those of the
     * stream.
     */
    default void beforeRows(boolean reload, List<PublishedTable> loaded) {}

    /** Called in the last unit, after every row. */
    default void afterRows(boolean reload) {}
  }

  /** The table was altered or truncated after the snapshot was taken. */
  private static final class TableChangedException extends SQLTransientException {
    TableChangedException(PublishedTable table) {
      super("Table " + table.name() + " was altered or truncated while a snapshot began");
    }
  }

  private final SourceConfig config;
  private final Function<QualifiedName, Optional<String>> snapshotQueries;
  private final TableFormats formats;
  private final Publisher publisher;
  private final ChangeEventEmitter events;
  final Hooks hooks;

  public TableCopier(
      SourceConfig config,
      TableFormats formats,
      Publisher publisher,
      ChangeEventEmitter events,
      Hooks hooks) {
    this.config = config;
    this.snapshotQueries = config.snapshotQueries();
    this.formats = formats;
    this.publisher = publisher;
    this.events = events;
    this.hooks = hooks;
  }

  PublishedTableReader catalog(ExportedSnapshot snapshot) {
    return new PublishedTableReader(config, snapshot.connection());
  }

  /** In the open unit, describes tables and says that their rows follow. */
  Map<PublishedTable, TableFormat> announce(
      List<PublishedTable> tables, PublishedTableReader catalog, boolean reload)
      throws SQLException {
    Map<PublishedTable, TableFormat> announced = new LinkedHashMap<>();
    for (PublishedTable table : tables) {
      announced.put(table, formats.loaded(table, catalog, reload));
    }
    announced
        .values()
        .forEach(format -> publisher.describe(format.schemaId(), format.description()));
    announced.values().forEach(format -> publisher.load(format.schemaId()));
    events.beginSnapshot();
    return announced;
  }

  /**
   * Locks a table against DDL until the snapshot closes. Throws if it was rewritten or truncated
   * since the snapshot was taken, as neither is MVCC-safe.
   */
  void lock(ExportedSnapshot snapshot, PublishedTable table) throws SQLException {
    Connection connection = snapshot.connection();
    try {
      // PREPARE takes the lock. Unlike LOCK TABLE, it needs no privilege on the whole table; unlike
      // SELECT, it locks no index.
      Sql.execute(
          connection,
          "PREPARE locking AS SELECT %s FROM %s; DEALLOCATE locking"
              .formatted(columns(table), from(table)));
    } catch (SQLException e) {
      throw Set.of("42P01", "42703", "3F000").contains(SqlErrors.state(e))
          ? new TableChangedException(table)
          : e;
    }
    if (!Sql.anyTrue(
        connection,
        "SELECT coalesce(pg_relation_filenode(t), 0) = ?::oid AND t = ?::oid FROM to_regclass(?) t",
        table.storage().filenode(),
        table.oid(),
        table.name().sql())) {
      throw new TableChangedException(table);
    }
  }

  private static String from(PublishedTable table) {
    return (table.partitioned() ? "" : "ONLY ") + table.name().sql();
  }

  /**
   * Sends a table's rows into the open unit. It then releases the locks that it took, since those
   * on thousands of tables and their indexes would fill the server's lock table.
   *
   * @param locked whether {@link #lock} has succeeded for it already
   * @param afterRow gets the length of each row once that is sent
   * @return false, with nothing sent, if it was not locked and cannot be: it has changed since the
   *     snapshot, or another session keeps it locked
   */
  boolean copy(
      ExportedSnapshot snapshot,
      PublishedTable table,
      TableFormat format,
      boolean locked,
      IntConsumer afterRow)
      throws SQLException {
    Sql.execute(snapshot.connection(), "SAVEPOINT copying");
    boolean readable = locked || tryLock(snapshot, table);
    if (readable) {
      read(snapshot, table, format, afterRow);
    }
    Sql.execute(snapshot.connection(), "ROLLBACK TO copying; RELEASE copying");
    return readable;
  }

  private boolean tryLock(ExportedSnapshot snapshot, PublishedTable table) throws SQLException {
    try {
      lock(snapshot, table);
      return true;
    } catch (SQLException e) {
      if (e instanceof TableChangedException
          || Set.of(SqlErrors.DEADLOCK, SqlErrors.LOCK_TIMEOUT).contains(SqlErrors.state(e))) {
        return false;
      }
      throw e;
    }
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

  /** Reads the rows with COPY, and emits them. Columns that the filters leave out are null. */
  private void read(
      ExportedSnapshot snapshot, PublishedTable table, TableFormat format, IntConsumer afterRow)
      throws SQLException {
    Connection connection = snapshot.connection();
    int fields = table.relation().fields().size();
    String query =
        "SELECT %s FROM %s given WHERE (%s) AND %s"
            .formatted(
                columns(table),
                rowsOf(connection, table),
                requireNonNullElse(table.rowFilter(), "true"),
                hooks.loadCondition(connection, table, "given"));
    try {
      CopyOut copy =
          connection
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyOut("COPY (" + query + ") TO STDOUT");
      for (byte[] line = copy.readFromCopy(); line != null; line = copy.readFromCopy()) {
        events.read(format, snapshot.lsn(), CopyText.parse(line, fields));
        afterRow.accept(line.length);
      }
    } catch (SQLException e) {
      // A table's lock does not keep its schema from being renamed.
      if (Set.of("42P01", "3F000").contains(SqlErrors.state(e))
          && snapshotQueries.apply(table.name()).isEmpty()) {
        throw new TableChangedException(table);
      }
      throw new SQLException(
          "Cannot read table " + table.name() + ": " + e.getMessage(), e.getSQLState(), e);
    }
  }

  /**
   * The FROM item: the table, or its snapshot.select.statement.overrides query. An ancestor's query
   * is limited to the partition's bounds.
   */
  private String rowsOf(Connection connection, PublishedTable table) throws SQLException {
    for (QualifiedName name : table.nameAndAncestors()) {
      String given = snapshotQueries.apply(name).orElse(null);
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
