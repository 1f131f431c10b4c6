package io.lockstep.sink.debezium;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.jdbc.BoundStatement;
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
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.target.UncheckedSqlException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentNavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Supplier;

/** What the target keeps for a stream of stock Debezium, besides its progress. */
public final class SnapshotOffsetStore {
  private static final String SAVE =
      """
      INSERT INTO lockstep.readings SELECT ?, unnest(?), unnest(?), unnest(?), unnest(?)
      ON CONFLICT (name, topic, partition) DO UPDATE SET next_offset = excluded.next_offset, snapshot = excluded.snapshot
      """;

  private final Connection connection;
  private final ProgressStore store;

  /**
   * By the end of the unit that they are to be stored with. The task adds, and the workers remove.
   */
  private final ConcurrentNavigableMap<StreamPosition, Map<KafkaPartition, SnapshotOffset>>
      expected = new ConcurrentSkipListMap<>();

  public SnapshotOffsetStore(Connection control, ProgressStore store) {
    this.connection = control;
    this.store = store;
  }

  DebeziumRegrouper.Start start(
      SinkConfig config, Supplier<Optional<Map<KafkaPartition, Long>>> groupOffsets)
      throws SQLException {
    if (store.start().equals(ApplyProgress.NONE)) {
      boolean takesOver = config.stock().startFrom() == SinkConfig.StartFrom.GROUP;
      if (takesOver) {
        store.save(
            groupOffsets
                .get()
                .orElseThrow(
                    () -> new SQLException("Kafka did not give the group's offsets", "08006")),
            List.of());
      }
      Sql.run(
          connection,
          "UPDATE lockstep.streams SET other_sink_until = ? WHERE name = ?",
          takesOver ? System.currentTimeMillis() : 0,
          store.stream());
    }
    Map<KafkaPartition, SnapshotOffset> snapshotOffsets = new HashMap<>();
    Sql.query(
            connection,
            "SELECT topic, partition, next_offset, snapshot FROM lockstep.readings WHERE name = ?",
            row ->
                Map.entry(
                    new KafkaPartition(row.getString(1), row.getInt(2)),
                    new SnapshotOffset(row.getLong(3), row.getLong(4))),
            store.stream())
        .forEach(each -> snapshotOffsets.put(each.getKey(), each.getValue()));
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

  /** The statement that stores what goes with a batch that commits, if anything does. */
  public Optional<BoundStatement> saving(Batch batch) {
    if (expected.isEmpty()) {
      return Optional.empty();
    }
    Map<StreamPosition, Map<KafkaPartition, SnapshotOffset>> due =
        expected.subMap(batch.from().position(), false, batch.to().position(), true);
    Map<KafkaPartition, SnapshotOffset> snapshotOffsets = new LinkedHashMap<>();
    due.values().forEach(snapshotOffsets::putAll);
    due.clear();
    return snapshotOffsets.isEmpty()
        ? Optional.empty()
        : Optional.of(
            BoundStatement.of(
                SAVE,
                store.stream(),
                snapshotOffsets.keySet().stream().map(KafkaPartition::topic).toArray(String[]::new),
                snapshotOffsets.keySet().stream().mapToInt(KafkaPartition::number).toArray(),
                snapshotOffsets.values().stream().mapToLong(SnapshotOffset::nextOffset).toArray(),
                snapshotOffsets.values().stream().mapToLong(SnapshotOffset::snapshot).toArray()));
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
