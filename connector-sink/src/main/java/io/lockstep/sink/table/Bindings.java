package io.lockstep.sink.table;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Name;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Table;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The stream's tables on the target. Every worker reads it. A worker changes it only with a
 * barrier, when the earlier batches have committed and no later one has begun.
 */
public final class Bindings {
  private final SinkConfig config;
  private final String stream;
  private final Map<Table, Binding> bindings = new ConcurrentHashMap<>();
  private volatile boolean anyTriggers;

  public Bindings(SinkConfig config, String stream) {
    this.config = config;
    this.stream = stream;
  }

  /** The columns of a table of the target; none, if there is no such table. */
  public static Map<String, TargetColumn> columns(Connection connection, Name table)
      throws SQLException {
    return new Catalog(connection).table(table).map(TargetTable::columns).orElse(Map.of());
  }

  public Binding of(Table table) {
    return requireNonNull(bindings.get(table));
  }

  /** Whether any of these row changes fires a trigger, which must see them in source order. */
  public boolean fireTriggers(List<Change> changes) {
    return anyTriggers
        && changes.stream().anyMatch(change -> of(change.table()).target().replicaTriggers());
  }

  /**
   * Applies neighbouring barriers that belong together: a unit's loads, its truncates, or
   * descriptions.
   */
  public void apply(Connection connection, List<Change> barriers) throws SQLException {
    Barrier barrier = new Barrier(connection, config, stream);
    if (barriers.get(0).kind() == Change.Kind.TRUNCATE) {
      barrier.truncate(barriers, this);
      return;
    }
    barrier
        .bind(barriers)
        .forEach(
            (table, binding) -> {
              bindings.put(table, binding);
              if (binding.target().replicaTriggers()) {
                anyTriggers = true;
              }
            });
  }
}
