package io.lockstep.sink.debezium;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.debezium.DebeziumRegrouper;
import io.lockstep.scheduler.debezium.SnapshotOffset;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.sink.apply.StatementPipeline;
import io.lockstep.sink.apply.TransactionHook;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.ConsumerAccess;
import io.lockstep.sink.target.UncheckedSqlException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentNavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * Stores how far each partition's snapshot rows are applied, in the transaction that applies them.
 * It also answers the reader's other questions about the target, over the control connection.
 */
public final class SnapshotOffsetStore implements TransactionHook {
  private static final String SAVE =
      """
      INSERT INTO lockstep.readings SELECT ?, unnest(?), unnest(?), unnest(?), unnest(?)
      ON CONFLICT (name, topic, partition) DO UPDATE SET next_offset = excluded.next_offset, snapshot = excluded.snapshot
      """;

  private final Connection connection;
  private final ProgressStore store;

  /** Unsaved snapshot offsets, by their unit's end. The task's thread adds, and workers remove. */
  private final ConcurrentNavigableMap<StreamPosition, Map<KafkaPartition, SnapshotOffset>>
      expected = new ConcurrentSkipListMap<>();

  public SnapshotOffsetStore(ProgressStore store) {
    this.connection = store.connection();
    this.store = store;
  }

  /**
   * Reads where the target is. On a first start it first stores where {@code start.from} says to
   * begin.
   */
  public DebeziumRegrouper.Start start(SinkConfig config, ConsumerAccess consumer)
      throws SQLException {
    if (store.start().equals(ApplyProgress.NONE)) {
      boolean takesOver = config.debezium().startFrom() == SinkConfig.StartFrom.GROUP;
      if (takesOver) {
        store.save(consumer.groupOffsets(store.stream() + ".transaction"), List.of());
      }
      Sql.run(
          connection,
          "UPDATE lockstep.streams SET other_sink_until = ? WHERE name = ?",
          takesOver ? System.currentTimeMillis() : 0,
          store.stream());
    }
    Map<KafkaPartition, SnapshotOffset> snapshotOffsets =
        Sql.map(
            connection,
            "SELECT topic, partition, next_offset, snapshot FROM lockstep.readings WHERE name = ?",
            row -> new KafkaPartition(row.getString(1), row.getInt(2)),
            row -> new SnapshotOffset(row.getLong(3), row.getLong(4)),
            store.stream());
    long otherSinkUntil =
        Sql.query(
                connection,
                "SELECT other_sink_until FROM lockstep.streams WHERE name = ?",
                row -> row.getLong(1),
                store.stream())
            .get(0);
    return new DebeziumRegrouper.Start(
        new Checkpoint(store.start(), store.savedOffsets()),
        snapshotOffsets,
        otherSinkUntil,
        config.skipped());
  }

  void expect(CommitUnit unit, Map<KafkaPartition, SnapshotOffset> snapshotOffsets) {
    expected.put(unit.to(), snapshotOffsets);
  }

  @Override
  public void beforeCommit(StatementPipeline statements, Batch batch) throws SQLException {
    if (expected.isEmpty()) {
      return;
    }
    Map<StreamPosition, Map<KafkaPartition, SnapshotOffset>> due =
        expected.subMap(batch.from().position(), false, batch.to().position(), true);
    Map<KafkaPartition, SnapshotOffset> snapshotOffsets = new LinkedHashMap<>();
    due.values().forEach(snapshotOffsets::putAll);
    due.clear();
    if (!snapshotOffsets.isEmpty()) {
      statements.add(
          SAVE,
          store.stream(),
          snapshotOffsets.keySet().stream().map(KafkaPartition::topic).toArray(String[]::new),
          snapshotOffsets.keySet().stream().mapToInt(KafkaPartition::number).toArray(),
          snapshotOffsets.values().stream().mapToLong(SnapshotOffset::nextOffset).toArray(),
          snapshotOffsets.values().stream().mapToLong(SnapshotOffset::snapshot).toArray());
    }
  }

  /** The columns of a table of the target; none, if there is no such table. */
  Map<String, ColumnDefinition> targetColumns(QualifiedName table) {
    try {
      return CatalogReader.columns(connection, table);
    } catch (SQLException e) {
      throw new UncheckedSqlException(e);
    }
  }
}
