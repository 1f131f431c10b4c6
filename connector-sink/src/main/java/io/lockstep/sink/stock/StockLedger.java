package io.lockstep.sink.stock;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.stock.Reading;
import io.lockstep.protocol.stock.StockRegrouper;
import io.lockstep.scheduler.Batch;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Ledger;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.database.UncheckedSqlException;
import io.lockstep.sink.statement.Command;
import io.lockstep.sink.table.Bindings;
import io.lockstep.sink.table.TargetColumn;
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
public final class StockLedger {
  private static final String SAVE =
      """
      INSERT INTO lockstep.readings SELECT ?, unnest(?), unnest(?), unnest(?), unnest(?)
      ON CONFLICT (name, topic, partition) DO UPDATE SET next_offset = excluded.next_offset, snapshot = excluded.snapshot
      """;

  private final Connection connection;
  private final Ledger ledger;

  /**
   * By the end of the unit that they are to be stored with. The task adds, and the workers remove.
   */
  private final ConcurrentNavigableMap<Position, Map<Partition, Reading>> expected =
      new ConcurrentSkipListMap<>();

  public StockLedger(Connection control, Ledger ledger) {
    this.connection = control;
    this.ledger = ledger;
  }

  StockRegrouper.Start start(
      SinkConfig config, Supplier<Optional<Map<Partition, Long>>> groupOffsets)
      throws SQLException {
    if (ledger.start().cursor().equals(Cursor.NONE)) {
      boolean takesOver = config.stock().startFrom() == SinkConfig.StartFrom.GROUP;
      if (takesOver) {
        ledger.save(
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
          ledger.stream());
    }
    Map<Partition, Reading> readings = new HashMap<>();
    Sql.query(
            connection,
            "SELECT topic, partition, next_offset, snapshot FROM lockstep.readings WHERE name = ?",
            row ->
                Map.entry(
                    new Partition(row.getString(1), row.getInt(2)),
                    new Reading(row.getLong(3), row.getLong(4))),
            ledger.stream())
        .forEach(each -> readings.put(each.getKey(), each.getValue()));
    long otherSinkUntil =
        Sql.query(
                connection,
                "SELECT other_sink_until FROM lockstep.streams WHERE name = ?",
                row -> row.getLong(1),
                ledger.stream())
            .get(0);
    return new StockRegrouper.Start(ledger.start(), readings, otherSinkUntil, config.skipped());
  }

  void expect(Unit unit, Map<Partition, Reading> readings) {
    expected.put(unit.to(), readings);
  }

  /** The statement that stores what goes with a batch that commits, if anything does. */
  public Optional<Command> saving(Batch batch) {
    if (expected.isEmpty()) {
      return Optional.empty();
    }
    Map<Position, Map<Partition, Reading>> due =
        expected.subMap(batch.from().position(), false, batch.to().position(), true);
    Map<Partition, Reading> readings = new LinkedHashMap<>();
    due.values().forEach(readings::putAll);
    due.clear();
    return readings.isEmpty()
        ? Optional.empty()
        : Optional.of(
            Command.of(
                SAVE,
                ledger.stream(),
                readings.keySet().stream().map(Partition::topic).toArray(String[]::new),
                readings.keySet().stream().mapToInt(Partition::number).toArray(),
                readings.values().stream().mapToLong(Reading::nextOffset).toArray(),
                readings.values().stream().mapToLong(Reading::snapshot).toArray()));
  }

  /** The columns of a table of the target; none, if there is no such table. */
  Map<String, TargetColumn> targetColumns(Name table) {
    try {
      return Bindings.columns(connection, table);
    } catch (SQLException e) {
      throw new UncheckedSqlException(e);
    }
  }
}
