package io.lockstep.sink.schedule;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.regroup.Bookmark;
import io.lockstep.scheduler.Scheduler;
import io.lockstep.sink.database.Ledger;
import io.lockstep.sink.database.Orders;
import io.lockstep.sink.mesh.Tombstones;
import io.lockstep.sink.speculate.Spares;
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
public final class Keeper implements AutoCloseable {
  private static final long ROUND_MILLIS = 1_000;
  private static final long HELD_ROUND_MILLIS = 50;
  private static final long SPECULATING_ROUND_MILLIS = 200;
  private static final int SILENT_ROUNDS = 20;

  private record Checkpoint(Bookmark bookmark, List<String> facts) {}

  /** What the server said of a backend, and for how many rounds on end. */
  private record Sighting(String activity, int rounds) {}

  private final Ledger ledger;
  private final Orders orders;
  private final ProblemBoard problems;
  private final Tombstones tombstones;
  private final Planner planner;
  private final Crew crew;
  private final Spares spares;
  private final Consumer<Trouble> troubles;
  private final Thread thread;
  private volatile @Nullable Checkpoint pending;
  private volatile Map<Partition, Long> saved = Map.of();
  private volatile String awaited = "";
  private Map<Integer, Sighting> sightings = Map.of();
  private boolean held;

  public Keeper(
      String name,
      Ledger ledger,
      Orders orders,
      ProblemBoard problems,
      Tombstones tombstones,
      Planner planner,
      Crew crew,
      Spares spares,
      Consumer<Trouble> troubles)
      throws SQLException {
    this.spares = spares;
    this.orders = orders;
    this.problems = problems;
    this.tombstones = tombstones;
    this.ledger = ledger;
    this.planner = planner;
    this.crew = crew;
    this.troubles = troubles;
    // A hold that an earlier pipeline answered must stop this one before its first batch.
    held = orders.hold().map(hold -> planner.limit(hold.lsn())).isPresent();
    this.thread = Crew.daemon(name + "-keep", this::run);
    thread.start();
  }

  public boolean wantsBookmark() {
    return pending == null;
  }

  /** Saves these once the target has reached the bookmark. */
  public void keep(Bookmark bookmark, List<String> facts) {
    pending = new Checkpoint(bookmark, facts);
  }

  /** Takes note of what the front end is waiting for, for operators to read. */
  public void report(String what) {
    awaited = what;
  }

  public Map<Partition, Long> saved() {
    return saved;
  }

  private void run() {
    try {
      while (true) {
        for (long slept = 0; slept < ROUND_MILLIS; ) {
          long pause =
              held ? HELD_ROUND_MILLIS : spares.areBusy() ? SPECULATING_ROUND_MILLIS : ROUND_MILLIS;
          Thread.sleep(pause);
          slept += pause;
          obey();
          spares.watch();
        }
        orders.report(awaited);
        // The offsets never pass a list of problems that is not yet written down.
        Cursor committed = planner.committed();
        problems.update(committed, planner.bytes() == 0 && awaited.isEmpty());
        save(committed);
        watch();
        tombstones.sweep(planner.committed());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (SQLException | ExecutionException | RuntimeException | Error e) {
      troubles.accept(new Trouble(e, null));
    }
  }

  private void obey() throws SQLException, InterruptedException, ExecutionException {
    Orders.Hold hold = orders.hold().orElse(null);
    if (hold != null) {
      orders.answer(hold, planner.limit(hold.lsn()).get());
    } else if (held) {
      planner.limit(Scheduler.NO_LIMIT).get();
    }
    held = hold != null;
  }

  private void save(Cursor committed) throws SQLException {
    Checkpoint checkpoint = pending;
    if (checkpoint != null && committed.hasReached(checkpoint.bookmark().cursor())) {
      ledger.save(checkpoint.bookmark().offsets(), checkpoint.facts());
      saved = checkpoint.bookmark().offsets();
      pending = null;
    }
  }

  /**
   * A statement may take any time, so a worker has no timeout. But it never waits for a backend
   * that waits for it.
   */
  private void watch() throws SQLException {
    int[] busy = crew.busyBackends();
    Map<Integer, String> activity = ledger.activity(busy);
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
