package io.lockstep.sink.metrics;

import static java.util.Objects.requireNonNull;

import io.lockstep.metrics.TaskRegistry;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import javax.management.ObjectName;

/**
 * One task's metrics, as MBeans named {@code io.lockstep:type=sink,connector=...,task=0,name=...}.
 * Any thread may report.
 */
public final class SinkMetrics implements AutoCloseable {
  private final MeterRegistry registry;
  private final Counter rows;
  private final Counter transactions;
  private final Counter batches;
  private final Counter replays;
  private final Counter reconnects;
  private final Map<Stage, Counter> stages = new EnumMap<>(Stage.class);
  private volatile long batchRows;
  private volatile long appliedMicros;
  private volatile int busy;
  private volatile long buffered;
  private volatile int problems;
  private final Map<String, Gauge> problemTables = new HashMap<>();

  public SinkMetrics(String connector) {
    registry = TaskRegistry.of("sink", connector);
    rows = registry.counter("rows");
    transactions = registry.counter("transactions");
    batches = registry.counter("batches");
    replays = registry.counter("replays");
    reconnects = registry.counter("reconnects");
    Gauge.builder(
            "lag_seconds",
            () ->
                appliedMicros == 0
                    ? Double.NaN
                    : Math.max(0, System.currentTimeMillis() / 1e3 - appliedMicros / 1e6))
        .register(registry);

    // JMX shows a counter as a whole number.
    for (Stage stage : Stage.values()) {
      stages.put(
          stage,
          registry.counter("stage_microseconds", "stage", stage.name().toLowerCase(Locale.ROOT)));
    }
    Gauge.builder("batch_rows", () -> batchRows).register(registry);
    Gauge.builder("busy_connections", () -> busy).register(registry);
    Gauge.builder("buffered_bytes", () -> buffered).register(registry);
    Gauge.builder("problems", () -> problems).register(registry);
  }

  public void applied(long rowCount, int transactionCount) {
    rows.increment((double) rowCount);
    transactions.increment(transactionCount);
    batches.increment();
    if (rowCount > 0) {
      batchRows = rowCount;
    }
  }

  /** Adds to the time that transactions have spent in a stage, summed over them. */
  public void spent(Stage stage, double seconds) {
    requireNonNull(stages.get(stage)).increment(seconds * 1e6);
  }

  /** The target has everything that the source had at this time. */
  public void reached(long sourceMicros) {
    appliedMicros = sourceMicros;
  }

  public void problems(int count) {
    problems = count;
  }

  /** Registers a {@code table_problem} gauge for each of these tables, and removes the others. */
  public synchronized void problemTables(Set<String> tables) {
    for (String table : Set.copyOf(problemTables.keySet())) {
      if (!tables.contains(table)) {
        registry.remove(requireNonNull(problemTables.remove(table)));
      }
    }
    for (String table : tables) {
      problemTables.computeIfAbsent(
          table,
          name ->
              Gauge.builder("table_problem", () -> 1)
                  .tag("table", ObjectName.quote(name))
                  .register(registry));
    }
  }

  public void busyConnections(int count) {
    busy = count;
  }

  public void bufferedBytes(long bytes) {
    buffered = bytes;
  }

  public void replay() {
    replays.increment();
  }

  public void reconnect() {
    reconnects.increment();
  }

  public void conflicts(String kind, int count) {
    count("conflicts", "kind", kind, count);
  }

  /**
   * Adds to a counter that has one tag. Adding 0 registers it, so that monitoring sees its first
   * increase.
   */
  public void count(String name, String tag, String value, int count) {
    registry.counter(name, tag, value).increment(count);
  }

  /** Adds to a counter that has no tag. */
  public void count(String name, double count) {
    registry.counter(name).increment(count);
  }

  @Override
  public void close() {
    registry.close();
  }
}
