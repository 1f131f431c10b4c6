package io.lockstep.sink.schema;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.TableMappingStore;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.SchemaChange;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The stream's tables on the target. Every worker reads it. A worker changes it only with a
 * barrier, when the earlier batches have committed and no later one has begun.
 */
public final class TableMappings {
  private final SinkConfig config;
  private final SchemaFollower follower;
  private final String stream;
  private final Map<KeyedTable, TableMapping> mappings = new ConcurrentHashMap<>();
  private volatile boolean anyTriggers;

  public TableMappings(SinkConfig config, SchemaFollower follower, String stream) {
    this.follower = follower;
    this.config = config;
    this.stream = stream;
  }

  /**
   * Maps a table for a speculative worker, without changing the target.
   *
   * @throws CannotApplyException if the target lacks that schema yet, or has triggers that would
   *     fire
   */
  public TableMapping mapWithoutDdl(Connection connection, Change describe) throws SQLException {
    TableMappingStore store = new TableMappingStore(connection, stream);
    TableMappingStore.Destination destination =
        store.destination(describe.table().name()).orElse(null);
    if (destination != null) {
      Sql.execute(connection, "LOCK ONLY " + destination.target().sql() + " IN ROW EXCLUSIVE MODE");
      TableDefinition table =
          new CatalogReader(connection).table(destination.target()).orElseThrow();
      TableSchema schema = describe.table().schema();
      if (table.replicaTriggers() || table.unwantedTriggers()) {
        throw new CannotApplyException(describe, "it has triggers that would fire");
      }
      if (destination.partition() == !schema.ancestors().isEmpty()
          && store
              .layout(SchemaEvolver.familyOf(table, schema))
              .filter(layout -> layout.schema().columns().equals(schema.columns()))
              .isPresent()
          && schema.columns().stream()
              .allMatch(
                  column ->
                      table.columns().containsKey(column.name())
                          || !config.router().applies(schema, column.name()))) {
        return new TableMapping(
            describe,
            table,
            column -> config.router().applies(schema, column),
            destination.merged());
      }
    }
    throw new CannotApplyException(describe, "the target has yet to follow its columns");
  }

  /** Maps a table that the sink writes for itself, which the target has as it is. */
  public void mapOwn(Connection connection, KeyedTable table) throws SQLException {
    mappings.put(
        table,
        TableMapping.whole(table, new CatalogReader(connection).table(table.name()).orElseThrow()));
  }

  public TableMapping of(KeyedTable table) {
    return requireNonNull(mappings.get(table));
  }

  /** Whether any of these row changes fires a trigger, which must see them in source order. */
  public boolean fireTriggers(List<? extends Change> changes) {
    return anyTriggers
        && changes.stream().anyMatch(change -> of(change.table()).target().replicaTriggers());
  }

  public void apply(Connection connection, SchemaChange change) throws SQLException {
    follower.apply(connection, change);
  }

  /** Applies consecutive barriers of one kind: a unit's loads, truncates or table schemas. */
  public void apply(Connection connection, List<TableChange> barriers) throws SQLException {

    if (barriers.get(0).kind() == TableChange.Kind.TRUNCATE) {
      follower.truncate(connection, barriers, this);
      return;
    }
    follower
        .bind(connection, barriers)
        .forEach(
            (table, mapping) -> {
              mappings.put(table, mapping);
              if (mapping.target().replicaTriggers()) {
                anyTriggers = true;
              }
            });
  }

  /**
   * Drops a column's NOT NULL when a row has NULL in it, and says whether it did. The source may
   * have dropped and restored the constraint between two checks of its catalog.
   */
  public boolean allowNull(Connection connection, RowChange row, String column)
      throws SQLException {
    return follower.allowNull(connection, row, of(row.table()).target(), column);
  }
}
