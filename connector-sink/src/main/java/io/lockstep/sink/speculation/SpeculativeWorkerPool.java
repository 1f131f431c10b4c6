package io.lockstep.sink.speculation;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.scheduler.speculation.SpeculativeTransaction;
import io.lockstep.sink.apply.TransactionHook;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.pipeline.MaintenanceJob;
import io.lockstep.sink.pipeline.Pipeline;
import io.lockstep.sink.schema.TableMappings;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Starts speculative workers for the task's thread, and watches them from the maintenance thread.
 */
public final class SpeculativeWorkerPool implements MaintenanceJob {
  /**
   * A worker is ended once it has blocked another session at so many checks in a row. Until then a
   * rollback may be on its way.
   */
  private static final int BLOCKING_CHECKS = 3;

  private final Pipeline.Context context;
  private final Supplier<SpeculativeWorker> workers;
  private final BooleanSupplier allowed;
  private final List<SpeculativeWorker> all = new CopyOnWriteArrayList<>();

  /** The maintenance thread owns this. */
  private Map<SpeculativeWorker, Integer> blocking = Map.of();

  /** A pool that starts a worker only while {@code allowed} holds. */
  public SpeculativeWorkerPool(
      Pipeline.Context context,
      TransactionHook hook,
      TableMappings mappings,
      BooleanSupplier allowed) {
    this.workers = () -> new SpeculativeWorker(context, hook, mappings);
    this.context = context;
    this.allowed = allowed;
  }

  /** Adds to the {@code speculations} metric, as committed or as given up. */
  public static void count(SinkMetrics metrics, boolean committed, int count) {
    metrics.count("speculations", "outcome", committed ? "committed" : "given_up", count);
  }

  /** Starts a worker, or returns null if {@code streaming.workers} are running. */
  @Nullable SpeculativeTransaction take() {
    all.removeIf(worker -> !worker.isAlive());
    if (all.size() >= context.config().streamingWorkers() || !allowed.getAsBoolean()) {
      return null;
    }
    SpeculativeWorker worker = workers.get();
    all.add(worker);
    worker.start();
    return worker;
  }

  boolean areBusy() {
    return all.stream().anyMatch(SpeculativeWorker::isAlive);
  }

  /** The memory of the messages that wait. */
  long bytes() {
    return all.isEmpty() ? 0 : all.stream().mapToLong(SpeculativeWorker::bytes).sum();
  }

  @Override
  public long intervalMillis() {
    return 200;
  }

  /**
   * Ends the workers that block other sessions. An idle one can block an earlier transaction with
   * no deadlock for the server to find; or block DDL, and everybody who queues behind that.
   */
  @Override
  public void run() throws SQLException {
    int[] backends =
        all.stream()
            .filter(SpeculativeWorker::isAlive)
            .mapToInt(SpeculativeWorker::backend)
            .toArray();
    List<Integer> blockers =
        backends.length == 0
            ? List.of()
            : Sql.query(
                context.store().connection(),
                "SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted AND pid <> ALL (?)",
                row -> row.getInt(1),
                backends);
    Map<SpeculativeWorker, Integer> now = new HashMap<>();
    for (SpeculativeWorker worker : all) {
      if (blockers.contains(worker.backend())
          && now.merge(worker, blocking.getOrDefault(worker, 0) + 1, Integer::sum)
              >= BLOCKING_CHECKS) {
        worker.end("it blocks another transaction");
      }
    }
    blocking = now;
  }

  void close() {
    all.forEach(SpeculativeWorker::giveUp);
  }
}
