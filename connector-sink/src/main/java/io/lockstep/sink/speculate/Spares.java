package io.lockstep.sink.speculate;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.regroup.Speculator;
import io.lockstep.scheduler.Batch;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Ledger;
import io.lockstep.sink.database.Sessions;
import io.lockstep.sink.metrics.Meters;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The connections that speculate. The task, the planner and the keeper all call it. */
public final class Spares implements AutoCloseable {
  /**
   * A speculator that blocks somebody for this many looks on end is ended. A rollback may be on its
   * way.
   */
  private static final int LOOKS = 3;

  /** What speculators share. */
  record Shared(
      SinkConfig config,
      Sessions sessions,
      Ledger ledger,
      Meters meters,
      Supplier<Cursor> committed) {}

  private final Shared shared;
  private final List<Spare> all = new CopyOnWriteArrayList<>();

  /** The keeper's own. */
  private Map<Spare, Integer> blocking = Map.of();

  public Spares(
      SinkConfig config,
      Sessions sessions,
      Ledger ledger,
      Meters meters,
      Supplier<Cursor> committed) {
    this.shared = new Shared(config, sessions, ledger, meters, committed);
  }

  /** A new speculator, or null if there are as many as {@code streaming.workers}. */
  public @Nullable Speculator take() {
    all.removeIf(spare -> !spare.isAlive());
    if (all.size() >= shared.config().streamingWorkers()) {
      return null;
    }
    Spare spare = new Spare(shared);
    all.add(spare);
    return spare;
  }

  public boolean areBusy() {
    return all.stream().anyMatch(Spare::isAlive);
  }

  /** The memory of the hints that wait. */
  public long bytes() {
    long bytes = 0;
    for (Spare spare : all) {
      bytes += spare.bytes();
    }
    return bytes;
  }

  /** Commits the speculator that was adopted for a batch, after the predecessor's ticket. */
  public void commit(
      Batch batch, long predecessor, Runnable onCommit, Consumer<Throwable> onFailure) {
    Spare adopted = all.stream().filter(spare -> spare.isFor(batch.last())).findAny().orElse(null);
    if (adopted == null) {
      onFailure.accept(Spare.ended());
    } else {
      adopted
          .commit(batch, predecessor)
          .thenRun(onCommit)
          .exceptionally(
              e -> {
                onFailure.accept(Spare.ended());
                return null;
              });
    }
  }

  /**
   * The watchdog. An idle speculator can block an earlier transaction with no deadlock for the
   * server to find; or block DDL, and with it everybody behind that.
   */
  public void watch() throws SQLException {
    int[] backends = all.stream().filter(Spare::isAlive).mapToInt(Spare::backend).toArray();
    List<Integer> blockers = backends.length == 0 ? List.of() : shared.ledger().blockers(backends);
    Map<Spare, Integer> now = new HashMap<>();
    for (Spare spare : all) {
      if (blockers.contains(spare.backend())) {
        now.put(spare, blocking.getOrDefault(spare, 0) + 1);
      }
    }
    blocking = now;
    now.forEach(
        (spare, looks) -> {
          if (looks >= LOOKS) {
            spare.end("it blocks another transaction");
          }
        });
  }

  @Override
  public void close() {
    all.forEach(Spare::giveUp);
  }
}
