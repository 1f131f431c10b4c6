package io.lockstep.sink.table;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Table;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Sql;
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

  /**
   * How a described table's rows are applied, found with no change to the target.
   *
   * @throws Refusal if the target has yet to follow that shape, or must see the rows in their turn
   */
  public static Binding asItStands(
      Connection connection, SinkConfig config, String stream, Change describe)
      throws SQLException {
    Registry registry = new Registry(connection, stream);
    Registry.Home home = registry.home(describe.table().name()).orElse(null);
    if (home != null) {
      Sql.execute(connection, "LOCK ONLY " + home.target().sql() + " IN ROW EXCLUSIVE MODE");
      TargetTable table = new Catalog(connection).table(home.target()).orElseThrow();
      Shape shape = describe.table().shape();
      if (table.replicaTriggers() || table.unwantedTriggers()) {
        throw new Refusal(describe, "it has triggers that would fire");
      }
      if (home.partition() == !shape.ancestors().isEmpty()
          && registry
              .layout(Evolution.familyOf(table, shape))
              .filter(layout -> layout.shape().columns().equals(shape.columns()))
              .isPresent()) {
        return new Binding(describe, table, config.routes(), home.merged());
      }
    }
    throw new Refusal(describe, "the target has yet to follow its columns");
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
   * descriptions. It returns nothing unless the target is a writable node.
   */
  public List<Addition> apply(Connection connection, List<Change> barriers) throws SQLException {
    Barrier barrier = new Barrier(connection, config, stream);
    if (barriers.get(0).kind() == Change.Kind.TRUNCATE) {
      barrier.truncate(barriers, this);
      return List.of();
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
    return barrier.additions();
  }

  /**
   * Follows a DROP NOT NULL that the source took back before it was seen, and says whether a row
   * shows one.
   */
  public boolean allowNull(Connection connection, Change row, String column) throws SQLException {
    return new Barrier(connection, config, stream).allowNull(row, of(row.table()).target(), column);
  }
}
