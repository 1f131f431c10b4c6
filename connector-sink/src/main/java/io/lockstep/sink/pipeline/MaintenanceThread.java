package io.lockstep.sink.pipeline;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.HoldStore;
import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.postgres.state.StatusReporter;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.batch.Scheduler;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.sink.multimaster.TombstoneCleaner;
import io.lockstep.sink.speculation.SpeculativeWorkerPool;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The thread that owns the control connection: it saves offsets, obeys holds, watches the
 * speculators, and notices a connection that has gone silent.
 */
public final class MaintenanceThread implements AutoCloseable {
  private static final long ROUND_MILLIS = 1_000;
  private static final long HELD_ROUND_MILLIS = 50;
  private static final long SPECULATING_ROUND_MILLIS = 200;
  private static final int SILENT_ROUNDS = 20;

  private record Unsaved(Checkpoint checkpoint, List<String> facts) {}

  /** What the server said of a backend, and for how many rounds on end. */
  private record Sighting(String activity, int rounds) {}

  private final ProgressStore store;
  private final StatusReporter holds;
  private final ProblemBoard problems;
  private final TombstoneCleaner tombstones;
  private final Dispatcher dispatcher;
  private final ApplyWorkerPool pool;
  private final SpeculativeWorkerPool speculativeWorkers;
  private final Consumer<Trouble> troubles;
  private final Thread thread;
  private volatile @Nullable Unsaved pending;
  private volatile Map<KafkaPartition, Long> saved = Map.of();
  private volatile String awaited = "";
  private Map<Integer, Sighting> sightings = Map.of();
  private boolean held;

  public MaintenanceThread(
      String name,
      ProgressStore store,
      StatusReporter holds,
      ProblemBoard problems,
      TombstoneCleaner tombstones,
      Dispatcher dispatcher,
      ApplyWorkerPool pool,
      SpeculativeWorkerPool speculativeWorkers,
      Consumer<Trouble> troubles)
      throws SQLException {
    this.speculativeWorkers = speculativeWorkers;
    this.holds = holds;
    this.problems = problems;
    this.tombstones = tombstones;
    this.store = store;
    this.dispatcher = dispatcher;
    this.pool = pool;
    this.troubles = troubles;
    // A hold that an earlier pipeline answered must stop this one before its first batch.
    held = HoldStore.current(store).map(hold -> dispatcher.limit(hold.lsn())).isPresent();
    this.thread = ApplyWorkerPool.daemon(name + "-keep", this::run);
    thread.start();
  }

  public boolean wantsBookmark() {
    return pending == null;
  }

  /** Saves these once the target has reached the bookmark. */
  public void keep(Checkpoint checkpoint, List<String> facts) {
    pending = new Unsaved(checkpoint, facts);
  }

  /** Takes note of what the front end is waiting for, for operators to read. */
  public void report(String what) {
    awaited = what;
  }

  public Map<KafkaPartition, Long> saved() {
    return saved;
  }

  private void run() {
    try {
      while (true) {
        for (long slept = 0; slept < ROUND_MILLIS; ) {
          long pause =
              held
                  ? HELD_ROUND_MILLIS
                  : speculativeWorkers.areBusy() ? SPECULATING_ROUND_MILLIS : ROUND_MILLIS;
          Thread.sleep(pause);
          slept += pause;
          obey();
          speculativeWorkers.watch();
        }
        holds.waitingFor(awaited);
        // The offsets never pass a list of problems that is not yet written down.
        ApplyProgress committed = dispatcher.committed();
        problems.update(committed, dispatcher.bytes() == 0 && awaited.isEmpty());
        save(committed);
        watch();
        tombstones.sweep(dispatcher.committed());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (SQLException | ExecutionException | RuntimeException | Error e) {
      troubles.accept(new Trouble(e, null));
    }
  }

  private void obey() throws SQLException, InterruptedException, ExecutionException {
    HoldStore.Hold hold = HoldStore.current(store).orElse(null);
    if (hold != null) {
      HoldStore.answer(store, hold, dispatcher.limit(hold.lsn()).get());
    } else if (held) {
      dispatcher.limit(Scheduler.NO_LIMIT).get();
    }
    held = hold != null;
  }

  private void save(ApplyProgress committed) throws SQLException {
    Unsaved checkpoint = pending;
    if (checkpoint != null && committed.hasReached(checkpoint.checkpoint().progress())) {
      store.save(checkpoint.checkpoint().offsets(), checkpoint.facts());
      saved = checkpoint.checkpoint().offsets();
      pending = null;
    }
  }

  /**
   * A statement may take any time, so a worker has no timeout. But it never waits for a backend
   * that waits for it.
   */
  private void watch() throws SQLException {
    int[] busy = pool.busyBackends();
    Map<Integer, String> activity =
        Sql.map(
            store.connection(),
            "SELECT pid, concat(CASE wait_event_type WHEN 'Client' THEN state_change ELSE clock_timestamp() END) FROM pg_stat_activity WHERE pid = ANY (?)",
            row -> row.getInt(1),
            row -> row.getString(2),
            busy);
    Map<Integer, Sighting> now = new HashMap<>();
    for (int backend : busy) {
      String mark = activity.getOrDefault(backend, "");
      Sighting before = sightings.get(backend);
      int rounds = before != null && before.activity().equals(mark) ? before.rounds() + 1 : 1;
      if (rounds > SILENT_ROUNDS) {
        throw new SQLException(
            "The connection to backend " + backend + " has gone silent", "08006");
      }
      now.put(backend, new Sighting(mark, rounds));
    }
    sightings = now;
  }

  @Override
  public void close() {
    thread.interrupt();
  }
}
