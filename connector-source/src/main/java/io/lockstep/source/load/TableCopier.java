package io.lockstep.source.load;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.CopyText;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.ChangeEmitter;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.ForeignTopics;
import io.lockstep.source.schema.TableFormats;
import io.lockstep.source.wal.WalMessage;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/**
 * Reads tables' rows as an exported snapshot has them, for an initial load and for a reload alike.
 */
public final class TableCopier {

  /** What a mode adds to a load or a reload. */
  public interface Hooks {
    /** A condition in SQL that the rows to load must meet. */
    String loadCondition(Connection snapshot, PublishedTable table, String alias)
        throws SQLException;

    /**
     * Whether a row that nobody writes goes on meeting {@link #loadCondition}, or not meeting it.
     */
    default boolean mayResumeLoad() {
      return true;
    }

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

  /** Takes a table's rows, each with its length in COPY's text. */
  interface RowHandler {
    void accept(Row row, int length) throws InterruptedException;
  }

  /** The table was altered or truncated after the snapshot was taken. */
  private static final class TableChangedException extends SQLTransientException {
    TableChangedException(PublishedTable table) {
      super("Table " + table.name() + " was altered or truncated while a snapshot began");
    }
  }

  /**
   * Whether a table has the file, the name and the column names that the snapshot shows. The
   * functions see the latest catalog.
   */
  private static final String UNCHANGED =
      """
    SELECT coalesce(pg_relation_filenode(t), 0) = ?::oid AND t = ?::oid AND NOT EXISTS (
      SELECT FROM pg_attribute WHERE attrelid = t AND attnum > 0 AND NOT attisdropped
      AND (pg_identify_object_as_address('pg_class'::regclass, t, attnum)).object_names[3] IS DISTINCT FROM attname::text)
    FROM to_regclass(?) t""";

  private final SourceConfig config;
  private final Function<QualifiedName, Optional<String>> snapshotQueries;
  final TableFormats formats;
  private final Publisher publisher;
  final ChangeEmitter events;
  final Hooks hooks;
  final ForeignTopics foreign;

  public TableCopier(
      SourceConfig config,
      TableFormats formats,
      Publisher publisher,
      ChangeEmitter events,
      Hooks hooks,
      ForeignTopics foreign) {
    this.foreign = foreign;
    this.config = config;
    this.snapshotQueries = config.tables().snapshotQueries();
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
    Map<PublishedTable, TableFormat> announced = formats(tables, catalog, reload);
    announced
        .values()
        .forEach(format -> publisher.describe(format.schemaId(), format.description()));
    announced.values().forEach(format -> publisher.load(format.schemaId()));
    events.beginSnapshot();
    return announced;
  }

  /** The formats of tables that an earlier epoch has announced. */
  Map<PublishedTable, TableFormat> announcedEarlier(
      List<PublishedTable> tables, PublishedTableReader catalog) throws SQLException {
    Map<PublishedTable, TableFormat> announced = formats(tables, catalog, false);
    events.beginSnapshot();
    return announced;
  }

  private Map<PublishedTable, TableFormat> formats(
      List<PublishedTable> tables, PublishedTableReader catalog, boolean reload)
      throws SQLException {
    Map<PublishedTable, TableFormat> loaded = new LinkedHashMap<>();
    for (PublishedTable table : tables) {
      loaded.put(table, formats.loaded(table, catalog, reload));
    }
    return loaded;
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
        connection, UNCHANGED, table.storage().filenode(), table.oid(), table.name().sql())) {
      throw new TableChangedException(table);
    }
  }

  private static String from(PublishedTable table) {
    return (table.partitioned() ? "" : "ONLY ") + table.name().sql();
  }

  /**
   * Reads a range's rows, on any thread. It then releases the locks that it took, since those on
   * thousands of tables and their indexes would fill the server's lock table.
   *
   * @param locked whether {@link #lock} has succeeded for it already
   * @return false, with nothing read, if it was not locked and cannot be: it has changed since the
   *     snapshot, or another session keeps it locked
   */
  boolean copy(ExportedSnapshot snapshot, TableRange range, boolean locked, RowHandler handler)
      throws SQLException, InterruptedException {
    // Without these settings the planner could scan the whole table for each range.
    Sql.execute(
        snapshot.connection(),
        "SAVEPOINT copying"
            + (range.isWhole()
                ? ""
                : "; SET LOCAL enable_seqscan = off; SET LOCAL enable_tidscan = on"));
    boolean readable = locked || tryLock(snapshot, range.table());
    if (readable) {
      read(snapshot, range, handler);
    }
    Sql.execute(snapshot.connection(), "ROLLBACK TO copying; RELEASE copying");
    return readable;
  }

  /** Adds a snapshot's row to the open unit. */
  void send(TableFormat format, ExportedSnapshot snapshot, Row row) {
    events.read(format, snapshot.lsn(), row);
  }

  /** Adds the delete of a row, which only needs its key, to the open unit. */
  void delete(TableFormat format, long oid, long lsn, Row row) {
    events.change(format, new WalMessage.RowChange(lsn, RecordType.DELETE, oid, row, null), "");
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

  /** Reads the rows with COPY. Columns that the filters leave out are null. */
  private void read(ExportedSnapshot snapshot, TableRange range, RowHandler handler)
      throws SQLException, InterruptedException {
    Connection connection = snapshot.connection();
    PublishedTable table = range.table();
    List<String> more = foreign.moreColumns(table);
    int fields = table.relation().fields().size() + more.size();
    String query =
        "SELECT %s FROM %s %s WHERE (%s) AND %s AND %s"
            .formatted(
                Stream.concat(Stream.of(columns(table)), more.stream().map(QualifiedName::quote))
                    .filter(list -> !list.isEmpty())
                    .collect(joining(", ")),
                rowsOf(connection, table),
                TableRange.ALIAS,
                requireNonNullElse(table.rowFilter(), "true"),
                range.condition(),
                hooks.loadCondition(connection, table, TableRange.ALIAS));
    try {
      CopyOut copy =
          connection
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyOut("COPY (" + query + ") TO STDOUT");
      for (byte[] line = copy.readFromCopy(); line != null; line = copy.readFromCopy()) {
        handler.accept(CopyText.parse(line, fields), line.length);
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
