package io.lockstep.sink.speculation;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.regroup.SpeculativeTransaction;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.target.TargetConnections;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The connections that speculate. The task, the planner and the keeper all call it. */
public final class SpeculativeWorkerPool implements AutoCloseable {
  /**
   * A speculator that blocks somebody for this many looks on end is ended. A rollback may be on its
   * way.
   */
  private static final int LOOKS = 3;

  /** What speculators share. */
  record Shared(
      SinkConfig config,
      TargetConnections connections,
      ProgressStore store,
      SinkMetrics metrics,
      Supplier<ApplyProgress> committed) {}

  private final Shared shared;
  private final List<SpeculativeWorker> all = new CopyOnWriteArrayList<>();

  /** The keeper's own. */
  private Map<SpeculativeWorker, Integer> blocking = Map.of();

  public SpeculativeWorkerPool(
      SinkConfig config,
      TargetConnections connections,
      ProgressStore store,
      SinkMetrics metrics,
      Supplier<ApplyProgress> committed) {
    this.shared = new Shared(config, connections, store, metrics, committed);
  }

  /** A new speculator, or null if there are as many as {@code streaming.workers}. */
  public @Nullable SpeculativeTransaction take() {
    all.removeIf(worker -> !worker.isAlive());
    if (all.size() >= shared.config().streamingWorkers()) {
      return null;
    }
    SpeculativeWorker worker = new SpeculativeWorker(shared);
    all.add(worker);
    return worker;
  }

  public boolean areBusy() {
    return all.stream().anyMatch(SpeculativeWorker::isAlive);
  }

  /** The memory of the hints that wait. */
  public long bytes() {
    long bytes = 0;
    for (SpeculativeWorker worker : all) {
      bytes += worker.bytes();
    }
    return bytes;
  }

  /** Commits the speculator that was adopted for a batch, after the predecessor's ticket. */
  public void commit(
      Batch batch, long predecessor, Runnable onCommit, Consumer<Throwable> onFailure) {
    SpeculativeWorker adopted =
        all.stream().filter(worker -> worker.isFor(batch.last())).findAny().orElse(null);
    if (adopted == null) {
      onFailure.accept(SpeculativeWorker.ended());
    } else {
      adopted
          .commit(batch, predecessor)
          .thenRun(onCommit)
          .exceptionally(
              e -> {
                onFailure.accept(SpeculativeWorker.ended());
                return null;
              });
    }
  }

  /**
   * The watchdog. An idle speculator can block an earlier transaction with no deadlock for the
   * server to find; or block DDL, and with it everybody behind that.
   */
  public void watch() throws SQLException {
    int[] backends =
        all.stream()
            .filter(SpeculativeWorker::isAlive)
            .mapToInt(SpeculativeWorker::backend)
            .toArray();
    List<Integer> blockers =
        backends.length == 0
            ? List.of()
            : Sql.query(
                shared.store().connection(),
                "SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted AND pid <> ALL (?)",
                row -> row.getInt(1),
                backends);
    Map<SpeculativeWorker, Integer> now = new HashMap<>();
    for (SpeculativeWorker worker : all) {
      if (blockers.contains(worker.backend())) {
        now.put(worker, blocking.getOrDefault(worker, 0) + 1);
      }
    }
    blocking = now;
    now.forEach(
        (worker, looks) -> {
          if (looks >= LOOKS) {
            worker.end("it blocks another transaction");
          }
        });
  }

  @Override
  public void close() {
    all.forEach(SpeculativeWorker::giveUp);
  }
}
