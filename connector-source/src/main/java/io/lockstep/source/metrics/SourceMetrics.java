package io.lockstep.source.metrics;

import io.lockstep.metrics.TaskRegistry;
import io.lockstep.protocol.RecordType;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.time.Clock;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;

/** One task's metrics. The capture thread reports, and any thread may read. */
public final class SourceMetrics implements AutoCloseable {
  /** How far the task is with an initial load. */
  enum Load {
    NONE,
    RUNNING,
    COMPLETED,
    ABORTED
  }

  private final Clock clock;
  private final List<Runnable> unregistering = new ArrayList<>();
  final AtomicLong inserts = new AtomicLong();
  final AtomicLong updates = new AtomicLong();
  final AtomicLong deletes = new AtomicLong();
  final AtomicLong transactions = new AtomicLong();
  final AtomicLong loadedRows = new AtomicLong();
  private final AtomicLong retries = new AtomicLong();
  private final AtomicLong reachedMicros = new AtomicLong();
  final AtomicLong lastEventMicros = new AtomicLong();
  volatile boolean connected;
  volatile Load load = Load.NONE;
  volatile int tables;
  final AtomicInteger loadedTables = new AtomicInteger();
  private volatile double loadedShare = 1;
  private volatile long loadBegan;
  private volatile long loadEnded;

  public SourceMetrics(Clock clock) {
    this.clock = clock;
  }

  /** Registers the MBeans. {@code queuedBytes} is what Kafka has yet to acknowledge. */
  public void register(SourceConfig config, LongSupplier queuedBytes) {
    MeterRegistry registry = TaskRegistry.of("source", config.connectorName());
    unregistering.add(registry::close);
    SlotWal wal = new SlotWal(config, clock);
    Gauge.builder("connected", () -> connected ? 1 : 0).register(registry);
    Gauge.builder("lag_seconds", () -> lagMillis() < 0 ? Double.NaN : lagMillis() / 1e3)
        .register(registry);
    Gauge.builder("slot_wal_bytes", wal::bytes).register(registry);
    Gauge.builder("load_progress", () -> loadedShare).register(registry);
    Gauge.builder("queued_bytes", queuedBytes::getAsLong).register(registry);
    FunctionCounter.builder("changes", this, SourceMetrics::changes).register(registry);
    FunctionCounter.builder("transactions", transactions, AtomicLong::get).register(registry);
    FunctionCounter.builder("loaded_rows", loadedRows, AtomicLong::get).register(registry);
    FunctionCounter.builder("retries", retries, AtomicLong::get).register(registry);
    // The names have no connector in them, so they belong to the one that streams.
    if (config.join().name().isEmpty()) {
      unregistering.add(new ConnectorMetrics(this, config, queuedBytes).register());
    }
  }

  public void connected(boolean now) {
    connected = now;
    if (!now && load == Load.RUNNING) {
      endLoad(Load.ABORTED);
    }
  }

  public void retried() {
    retries.incrementAndGet();
  }

  // One thread writes, so the counters for each row need no fence.
  public void changed(RecordType op) {
    AtomicLong count =
        op == RecordType.INSERT ? inserts : op == RecordType.UPDATE ? updates : deletes;
    count.lazySet(count.get() + 1);
  }

  public void committed(long commitMicros) {
    transactions.lazySet(transactions.get() + 1);
    reachedMicros.lazySet(commitMicros);
    lastEventMicros.lazySet(clock.micros());
  }

  /** The source has sent all that it has. */
  public void caughtUp() {
    reachedMicros.lazySet(clock.micros());
  }

  public void beginLoad(int tableCount) {
    tables = tableCount;
    loadedTables.set(0);
    loadedShare = 0;
    loadBegan = clock.micros();
    load = Load.RUNNING;
  }

  public void loaded(int rows, double share) {
    loadedRows.addAndGet(rows);
    loadedShare = share;
    lastEventMicros.lazySet(clock.micros());
  }

  public void loadedTable() {
    loadedTables.incrementAndGet();
  }

  public void completeLoad() {
    loadedShare = 1;
    loadedTables.set(tables);
    endLoad(Load.COMPLETED);
  }

  private void endLoad(Load how) {
    loadEnded = clock.micros();
    load = how;
  }

  long loadSeconds() {
    return ((load == Load.RUNNING ? clock.micros() : loadEnded) - loadBegan) / 1_000_000;
  }

  long changes() {
    return inserts.get() + updates.get() + deletes.get();
  }

  /**
   * The age of the last commit that was read, unless none was behind it; or -1 before streaming.
   */
  long lagMillis() {
    return millisSince(reachedMicros);
  }

  long millisSince(AtomicLong micros) {
    return micros.get() == 0 ? -1 : Math.max(0, clock.micros() - micros.get()) / 1000;
  }

  @Override
  public void close() {
    unregistering.forEach(Runnable::run);
  }
}
