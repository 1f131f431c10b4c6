package io.lockstep.sink.schema;

import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.SchemaChange;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;

/**
 * Keeps the target's tables fit for the stream's rows, in the way that {@code schema.evolution}
 * asks for.
 */
public interface SchemaFollower {
  /** Applies consecutive loads or table schemas of one unit, and maps those tables. */
  Map<KeyedTable, TableMapping> bind(Connection connection, List<TableChange> barriers)
      throws SQLException;

  void truncate(Connection connection, List<TableChange> truncates, TableMappings mappings)
      throws SQLException;

  /** Drops a column's NOT NULL if a row shows that the source did, and says whether it did. */
  default boolean allowNull(
      Connection connection, RowChange row, TableDefinition table, String column)
      throws SQLException {
    return false;
  }

  /** Applies a schema event. The decoder makes none for a follower that ignores them. */
  default void apply(Connection connection, SchemaChange change) throws SQLException {
    throw new IllegalStateException("Only schema.evolution=full takes schema events");
  }

  /** The follower that has only table schemas to go by: {@code basic} and {@code none}. */
  static SchemaFollower byTableSchemas(SinkConfig config, SchemaPolicy policy, String stream) {
    return new SchemaFollower() {
      @Override
      public Map<KeyedTable, TableMapping> bind(Connection connection, List<TableChange> barriers)
          throws SQLException {
        return new BarrierApplier(connection, config, policy, stream).bind(barriers);
      }

      @Override
      public void truncate(
          Connection connection, List<TableChange> truncates, TableMappings mappings)
          throws SQLException {
        new BarrierApplier(connection, config, policy, stream).truncate(truncates, mappings);
      }

      @Override
      public boolean allowNull(
          Connection connection, RowChange row, TableDefinition table, String column)
          throws SQLException {
        return new BarrierApplier(connection, config, policy, stream).allowNull(row, table, column);
      }
    };
  }
}
