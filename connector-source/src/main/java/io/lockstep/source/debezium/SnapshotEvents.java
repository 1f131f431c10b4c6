package io.lockstep.source.debezium;

import io.debezium.connector.SnapshotRecord;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.data.Envelope.Operation;
import io.debezium.relational.Table;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.ChangedKeys;
import io.lockstep.source.format.StagedEvents;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.format.TopicNames;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import org.jspecify.annotations.Nullable;

/** Sends the rows of loads and reloads as Debezium's snapshots do. The capture thread owns it. */
final class SnapshotEvents {
  /**
   * A load's latest row, which waits until it is known whether it is the last of its table, or of
   * all.
   */
  private record Held(long oid, Struct source, Runnable send) {}

  private final SourceConfig config;
  private final DebeziumCatalog catalog;
  private final CapturedTables captured;
  private final EventWriter events;
  private final ForeignRecords out;
  private final TopicNames topics;
  private long firstTable;
  private @Nullable Held held;

  /** The table that is being loaded: its own topic first, and then its ancestors'. */
  private List<EventTable> targets = List.of();

  private long targetsOid;

  SnapshotEvents(
      SourceConfig config,
      DebeziumCatalog catalog,
      CapturedTables captured,
      EventWriter events,
      ForeignRecords out) {
    this.config = config;
    this.catalog = catalog;
    this.captured = captured;
    this.events = events;
    this.out = out;
    this.topics = new TopicNames(config);
  }

  /**
   * Debezium's snapshot has the generated columns, which its stream lacks. They could show what a
   * mask hides, so such a table's are left out.
   */
  List<String> generatedColumns(PublishedTable table) {
    List<PublishedTable.Attribute> columns =
        table.attributes().stream().filter(column -> !column.dropped()).toList();
    List<String> generated =
        columns.stream()
            .filter(column -> column.generated() && !column.sent())
            .map(PublishedTable.Attribute::name)
            .toList();
    return generated.isEmpty()
            || columns.stream()
                .anyMatch(column -> config.columns().hides(table.names(), column.name()))
        ? List.of()
        : generated;
  }

  void begin(List<PublishedTable> tables) {
    firstTable = tables.isEmpty() ? 0 : tables.get(0).oid();
  }

  /** The table, with the rows' columns, under its own name or an ancestor's. */
  private EventTable describe(PublishedTable table, QualifiedName name, String topic)
      throws SQLException {
    List<String> fields =
        Stream.concat(table.relation().fieldNames().stream(), generatedColumns(table).stream())
            .toList();
    Table found = catalog.snapshotted(name, fields);
    boolean alteredSince = name.equals(table.name()) && found.columns().size() < fields.size();
    return new EventTable(
        config,
        catalog,
        alteredSince ? catalog.streamed(table.relation()) : found,
        fields,
        table.names(),
        topic);
  }

  /**
   * Debezium reads a parent with its partitions and children, so their rows go to its topic too.
   */
  private List<EventTable> targets(PublishedTable table) throws SQLException {
    if (targetsOid != table.oid()) {
      targetsOid = table.oid();
      targets = List.of(); // If it fails, that is dealt with once.

      List<EventTable> found =
          new ArrayList<>(List.of(describe(table, table.name(), captured.topic(table))));
      for (QualifiedName ancestor :
          table.oidAndParents().count() > 1
              ? catalog.ancestors(table.oid())
              : List.<QualifiedName>of()) {
        if (config.tables().passes(ancestor) && config.tables().loads(List.of(ancestor))) {
          found.add(describe(table, ancestor, topics.topic(ancestor, false)));
        }
      }
      targets = found;
    }
    return targets;
  }

  void load(PublishedTable table, long lsn, Row row) throws SQLException {
    List<EventTable> all = targets(table);
    if (all.isEmpty()) {
      return;
    }
    for (EventTable ancestor : all.subList(1, all.size())) {
      out.send(events.read(ancestor, lsn, row, SnapshotRecord.TRUE), Row.heapBytes(row));
    }
    boolean opensTable = held == null || held.oid() != table.oid();
    SnapshotRecord marker =
        held == null && table.oid() == firstTable
            ? SnapshotRecord.FIRST
            : opensTable ? SnapshotRecord.FIRST_IN_DATA_COLLECTION : SnapshotRecord.TRUE;
    SourceRecord record = events.read(all.get(0), lsn, row, marker);
    release(opensTable ? SnapshotRecord.LAST_IN_DATA_COLLECTION : null);
    held =
        new Held(
            table.oid(),
            ((Struct) record.value()).getStruct("source"),
            out.later(record, Row.heapBytes(row)));
  }

  /**
   * Sends the row that waits, with a mark if it is a last one. The first of all keeps its own,
   * unless it is also the last.
   */
  void release(@Nullable SnapshotRecord last) {
    if (held != null) {
      if (last == SnapshotRecord.LAST
          || (last != null && SnapshotRecord.fromSource(held.source()) != SnapshotRecord.FIRST)) {
        last.toSource(held.source());
      }
      held.send().run();
      held = null;
    }
  }

  /**
   * A reload is an incremental snapshot to other consumers. Like that, it leaves out the rows whose
   * keys have changed since it was read.
   */
  StagedEvents reload(List<PublishedTable> resent) {
    Map<Long, EventTable> tables = new HashMap<>();
    resent.forEach(
        table ->
            events.attempt(
                table.name(),
                () ->
                    tables.put(table.oid(), describe(table, table.name(), captured.topic(table)))));
    ChangedKeys changed = new ChangedKeys();
    return new StagedEvents() {
      @Override
      public boolean change(TableFormat format, WalMessage.RowChange change, boolean streamed) {
        return !tables.containsKey(change.oid())
            || change.op() == RecordType.INSERT
            || (replacesRow(format, change) && changed.add(format, change));
      }

      @Override
      public void read(TableFormat format, long lsn, List<Row> rows) {
        EventTable table = tables.get(format.schema().definition().oid());
        for (Row row : rows) {
          if (table != null && !changed.has(format, row)) {
            events.attempt(
                format.schema().table(),
                () ->
                    out.send(
                        events.read(table, lsn, row, SnapshotRecord.INCREMENTAL),
                        Row.heapBytes(row)));
          }
        }
      }
    };
  }

  /**
   * Whether an update's or a delete's event can stand in for the snapshot's row: the row is known
   * by a key, and the event has all of it.
   */
  private boolean replacesRow(TableFormat format, WalMessage.RowChange change) {
    Row after = change.after();
    PostgresConnectorConfig settings = config.debezium();
    return format.hasKey()
        && (after == null
            || (after.hasAll()
                && !settings.skipMessagesWithoutChange()
                && !settings.getSkippedOperations().contains(Operation.UPDATE)));
  }
}
