package io.lockstep.source.load;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.packed.StageMessage;
import io.lockstep.protocol.packed.StagedRows;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.RowEvents;
import io.lockstep.source.format.StagedEvents;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.TableFormats;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A reload whose rows go out between the stream's transactions, together with its tables' changes
 * since the snapshot. A sink stages both, and replaces the rows on a connection of its own after
 * the end. Until then the tables keep their states, so a later epoch begins the reload again. The
 * capture thread owns it.
 */
final class StagedReload implements ParallelCopy.Handler, AutoCloseable {

  private static final int PIECE_CHARS = 192 << 10;

  /** One table, with the format of its copied rows and that of its changes. */
  private static final class Table {
    final PublishedTable published;
    final TableFormat copied;
    @Nullable TableFormat changed;

    Table(PublishedTable published, TableFormat copied) {
      this.published = published;
      this.copied = copied;
    }
  }

  private final ExportedSnapshot snapshot;
  private final Publisher publisher;
  private final TableFormats formats;
  private final StagedEvents events;
  private final ParallelCopy copy;
  private final long id;
  private final int pieceChars;
  private final Map<Long, Table> tables = new LinkedHashMap<>();
  private final StagedRows rows = new StagedRows();
  private long pieces;

  StagedReload(
      SourceConfig config,
      ExportedSnapshot snapshot,
      TableCopier copier,
      Publisher publisher,
      StagedEvents events,
      long id) {
    this.snapshot = snapshot;
    this.publisher = publisher;
    this.formats = copier.formats;
    this.events = events;
    this.copy = new ParallelCopy(config, snapshot, copier, 0);
    this.id = id;
    this.pieceChars = (int) Math.min(PIECE_CHARS, config.largestRecord() / 2);
  }

  /** Whether the tables are large enough, on a server that can be made to write WAL. */
  static boolean suits(ExportedSnapshot snapshot, List<PublishedTable> tables, long leastBytes)
      throws SQLException {
    return leastBytes > 0
        && Sql.anyTrue(
            snapshot.connection(),
            """
        SELECT NOT pg_is_in_recovery() AND sum(pg_table_size(coalesce(relid, t))) >= ?
        FROM unnest(?::oid[]) t LEFT JOIN LATERAL pg_partition_tree(t) ON true""",
            leastBytes,
            tables.stream().mapToLong(PublishedTable::oid).toArray());
  }

  /** Begins to read tables that the snapshot has locked. */
  void start(List<PublishedTable> copied, PublishedTableReader catalog) throws SQLException {
    for (PublishedTable table : copied) {
      tables.put(table.oid(), new Table(table, formats.inSnapshot(table, catalog)));
    }
    copy.start();
    copy.request(copied.stream().map(TableRange::whole));
  }

  boolean has(long oid) {
    return tables.containsKey(oid);
  }

  /** Takes note that the WAL describes a table anew. */
  void forgetFormat(long oid) {
    if (has(oid)) {
      requireNonNull(tables.get(oid)).changed = null;
    }
  }

  /**
   * Stages a change to one of the tables. Returns false if the reload cannot go on.
   *
   * @param streamed whether the stream has the change too
   */
  boolean change(WalMessage.Relation relation, WalMessage.RowChange change, boolean streamed)
      throws SQLException {
    Table table = requireNonNull(tables.get(change.oid()));
    TableFormat format =
        table.changed != null ? table.changed : formats.ifFits(relation, table.published);
    if (format == null
        || format.schemaId() != table.copied.schemaId()
        || RowEvents.lacksValues(format, change)) {
      return false;
    }
    table.changed = format;
    add(RowEvents.of(format, change, "", ""), false);
    return events.change(format, change, streamed);
  }

  /** Call before a transaction's unit ends. */
  void commit() {
    send(false);
  }

  boolean isCopied() {
    return copy.isDone();
  }

  /** Between units: sends one batch of rows, if it has been read. */
  void copyMore() throws SQLException, InterruptedException {
    copy.poll(this, Duration.ZERO);
  }

  @Override
  public void rows(TableRange range, List<Row> batch) {
    TableFormat format = requireNonNull(tables.get(range.table().oid())).copied;
    // From the snapshot's LSN on, no sink can have an earlier epoch's unit in this one's place.
    publisher.begin(CommitUnit.Kind.HEARTBEAT, snapshot.lsn());
    events.read(format, snapshot.lsn(), batch);
    batch.forEach(row -> add(RowEvents.read(format, row), true));
    send(true);
    publisher.end();
  }

  @Override
  public void end(TableRange range, boolean read) throws SQLException {
    if (!read) {
      throw new SQLTransientException(
          "Table " + range.table().name() + " changed while it was reloaded");
    }
  }

  private void add(RowEvent event, boolean copied) {
    rows.add(event);
    if (rows.isFull()) {
      send(copied);
    }
  }

  private void send(boolean copied) {
    String text = rows.isEmpty() ? "" : rows.finish();
    for (int at = 0; at < text.length(); at += pieceChars) {
      int end = Math.min(text.length(), at + pieceChars);
      publisher.stage(
          new StageMessage.Piece(
              id, pieces++, copied, end == text.length(), text.substring(at, end)));
    }
  }

  /** The message that ends it. Call it before the tables stream again. */
  StageMessage.End end(CapturedTables captured) {
    return new StageMessage.End(
        id,
        pieces,
        tables.values().stream().map(table -> table.copied.schemaId()).toList(),
        tables.values().stream()
            .filter(table -> captured.isSuspended(table.published.oid()))
            .map(table -> table.copied.schemaId())
            .toList());
  }

  @Override
  public void close() {
    copy.close();
  }
}
