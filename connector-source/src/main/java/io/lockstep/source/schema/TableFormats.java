package io.lockstep.source.schema;

import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.format.TableFormatFactory;
import io.lockstep.source.wal.SourceServer;
import io.lockstep.source.wal.WalMessage;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Provides each table's {@link TableFormat}. It first checks the table against the catalog, and
 * then records which table schema is sent. The capture thread owns it.
 */
public final class TableFormats {
  private final CapturedTables captured;
  private final TableFormatFactory factory;
  private final PublishedTableReader catalog;
  private final SourceServer server;
  private final TableNotes notes;
  private final boolean capturesSchema;

  public TableFormats(
      SourceConfig config, Connection connection, CapturedTables captured, TableNotes notes) {
    this.captured = captured;
    this.factory = new TableFormatFactory(config);
    this.catalog = new PublishedTableReader(config, connection);
    this.server = new SourceServer(connection);
    this.notes = notes;
    this.capturesSchema = config.capturesSchema();
  }

  public CapturedTables captured() {
    return captured;
  }

  /**
   * Waits until the catalog shows a committed transaction's DDL. Returns false if it cannot,
   * because the commit waits for this connector.
   */
  public boolean awaitVisible(long xid) throws SQLException, InterruptedException {
    return server.awaitEnd(xid);
  }

  /** The format of a relation whose rows are about to be sent, or null if they are left out. */
  public @Nullable TableFormat of(WalMessage.Relation relation) throws SQLException {
    TableFormat format = expected(relation);
    return format == null ? null : streamed(relation.oid(), format);
  }

  /** What {@link #of} would return now, without recording the table schema as sent. */
  public @Nullable TableFormat expected(WalMessage.Relation relation) throws SQLException {
    if (!captured.isStrict() || !catalog.isRowFilterLocked()) {
      review(relation.oid());
    }
    if (capturesSchema && catalog.lacksTypeOf(relation)) {
      captured.suspend(relation.oid(), "the type of one of its columns has been dropped since");
    }
    PublishedTable table = captured.tableOf(relation);
    return table == null ? null : factory.of(relation, table, catalog, captured.topic(table));
  }

  /**
   * The format for rows that are sent ahead of the stream, or null unless the relation matches the
   * catalog.
   */
  public @Nullable TableFormat ifMatchesCatalog(WalMessage.Relation relation) throws SQLException {
    PublishedTable table = captured.isStrict() ? null : review(relation.oid()).orElse(null);
    return table != null && !captured.isSuspended(table.oid()) ? ifFits(relation, table) : null;
  }

  /**
   * Whether the stream has come to the names that the catalog has for a table. Schema events can be
   * ahead of a poll, or behind it.
   */
  boolean isCurrent(PublishedTable table) {
    return captured
        .find(table.oid())
        .filter(
            known ->
                known.logged == null
                    || (known.name == table.name().hashCode()
                        && known.logged.hasSameNames(LoggedColumns.of(table))))
        .isPresent();
  }

  /** The format of a table whose new definition the stream follows. */
  TableFormat of(PublishedTable table) throws SQLException {
    return streamed(
        table.oid(), factory.of(table.relation(), table, catalog, captured.topic(table)));
  }

  /**
   * The format of a table that is about to be loaded. {@code snapshot} reads the load's catalog.
   */
  public TableFormat loaded(PublishedTable table, PublishedTableReader snapshot, boolean reload)
      throws SQLException {
    TableFormat format = inSnapshot(table, snapshot);
    CapturedTable known = captured.find(table.oid()).orElseThrow();
    return described(known, format, reload && known.schemaId != format.schemaId(), true);
  }

  /**
   * The format of a table's rows under a relation, which is not recorded as sent; or null if the
   * two differ.
   */
  public @Nullable TableFormat ifFits(WalMessage.Relation relation, PublishedTable table)
      throws SQLException {
    return table.relation().equals(table.carried(relation))
        ? factory.of(relation, table, catalog, captured.topic(table))
        : null;
  }

  /** What {@link #loaded} returns, without recording the table schema as sent. */
  public TableFormat inSnapshot(PublishedTable table, PublishedTableReader snapshot)
      throws SQLException {
    return factory.of(table.relation(), table, snapshot, captured.topic(table));
  }

  private TableFormat streamed(long oid, TableFormat format) throws SQLException {
    CapturedTable known = captured.find(oid).orElseThrow();
    return described(
        known, format, known.schemaId == 0 && known.root != 0 && !capturesSchema, false);
  }

  private TableFormat described(
      CapturedTable known, TableFormat format, boolean needsNote, boolean reloaded)
      throws SQLException {
    captured.described(known, format.schemaId());
    if (needsNote) {
      notes.write(known, reloaded, format.description());
    }
    return format;
  }

  /**
   * Reviews a table. A new partition is followed only if the others of its root are, so they are
   * reviewed first.
   */
  private Optional<PublishedTable> review(long oid) throws SQLException {
    Optional<PublishedTable> table = catalog.table(oid);
    if (table.filter(PublishedTable::bornPartition).isPresent()
        && !captured.has(oid)
        && !capturesSchema) {
      List<PublishedTable> all = catalog.tables();
      captured.reviewAll(all);
      return all.stream().filter(each -> each.oid() == oid).findAny();
    }
    table.ifPresent(found -> captured.review(found, Set.of()));
    return table;
  }
}
