package io.lockstep.sink.speculate;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Hint;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Speculator;
import io.lockstep.scheduler.Batch;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Step;
import io.lockstep.scheduler.Table;
import io.lockstep.sink.apply.Flight;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.database.SqlErrors;
import io.lockstep.sink.table.Binding;
import io.lockstep.sink.table.Bindings;
import io.lockstep.sink.table.Refusal;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One speculation, on a thread and a connection that last as long as it does. It is strict: any
 * error ends it.
 */
final class Spare implements Speculator {
  private static final Logger LOG = LoggerFactory.getLogger(Spare.class);

  /** The hints are small, so a server that says nothing for this long has gone. */
  private static final int SILENCE_MILLIS = 60_000;

  /** Something to do in the open transaction. */
  private interface Task {
    void run(Flight flight) throws SQLException, InterruptedException;
  }

  private final Spares.Shared shared;
  private final BlockingQueue<Task> tasks = new LinkedBlockingQueue<>();
  private final AtomicLong bytes = new AtomicLong();
  private final AtomicBoolean alive = new AtomicBoolean(true);
  private final CompletableFuture<Void> committed = new CompletableFuture<>();
  private final Thread thread = new Thread(this::run, "lockstep-speculate");
  private final AtomicReference<@Nullable Connection> connection = new AtomicReference<>();
  private volatile @Nullable Unit adopted;
  private volatile int backend;
  private volatile long xid;

  // Only its own thread touches these.
  private final HintDecoder decoder;
  private final Map<Table, Binding> bindings = new HashMap<>();
  private int depth;

  Spare(Spares.Shared shared) {
    this.shared = shared;
    this.decoder = new HintDecoder(shared.config());
    thread.setDaemon(true);
    thread.start();
  }

  private void run() {
    try {
      Connection own = shared.sessions().apply(shared.ledger().stream());
      try {
        connection.set(own);

        own.setNetworkTimeout(Runnable::run, SILENCE_MILLIS);
        backend = Sql.query(own, "SELECT pg_backend_pid()", row -> row.getInt(1)).get(0);
        Flight flight = new Flight(own);
        flight.add("BEGIN; SET LOCAL lock_timeout = '10s'");
        while (alive.get() && !committed.isDone()) {
          tasks.take().run(flight);
        }
      } finally {
        disconnect();
      }
    } catch (SQLException e) {
      end(SqlErrors.describe(e));
    } catch (InterruptedException | RuntimeException e) {
      end(e instanceof Refusal ? String.valueOf(e.getMessage()) : e.getClass().getName());
    } finally {
      alive.set(false);
      committed.completeExceptionally(ended());
    }
  }

  static SQLException ended() {
    return new SQLException("The speculation has ended", "40001");
  }

  @Override
  public void offer(Unit unit, Hint hint, int size) {
    xid = unit.xid();
    bytes.addAndGet(size);
    tasks.add(
        flight -> {
          while (!isReadyFor(unit)) {
            Thread.sleep(2);
          }
          if (hint instanceof Hint.Rows rows) {
            apply(flight, unit, rows);
          } else if (hint instanceof Hint.Rollback rollback && rollback.depth() < depth) {
            depth = rollback.depth();
            flight.add("ROLLBACK TO s" + depth + "; RELEASE s" + depth);
          }
          flight.send();
          bytes.addAndGet(-size);
        });
  }

  private boolean isReadyFor(Unit unit) {
    Cursor target = shared.committed().get();
    return !target.loading() && target.isAtOrPast(unit.stream(), unit.from());
  }

  private void apply(Flight flight, Unit unit, Hint.Rows hint) throws SQLException {
    for (HintDecoder.Stretch stretch : decoder.decode(unit, hint)) {
      for (; depth < stretch.depth(); depth++) {
        flight.add("SAVEPOINT s" + depth);
      }
      List<Change> rows = new ArrayList<>(stretch.changes().size());
      for (Change change : stretch.changes()) {
        if (change.kind().isRow()) {
          rows.add(change);
        } else {
          flight.send();
          bindings.put(
              change.table(),
              Bindings.asItStands(
                  flight.connection(), shared.config(), shared.ledger().stream(), change));
        }
      }
      for (Step step : Step.netOf(rows)) {
        flight.add(step, requireNonNull(bindings.get(step.table())));
      }
    }
  }

  @Override
  public void adopt(Unit unit) {
    adopted = unit;
  }

  boolean isFor(Unit unit) {
    return unit.equals(adopted);
  }

  CompletableFuture<Void> commit(Batch batch, long predecessor) {
    tasks.add(
        flight -> {
          flight.add("SET LOCAL lock_timeout = 0");
          flight.takeTurn(shared.ledger(), batch, predecessor);
          flight.add("COMMIT");
          flight.send();
          if (alive.getAndSet(false)) {
            shared.meters().speculation(true);
          }
          committed.complete(null);
        });
    return committed;
  }

  @Override
  public boolean isAlive() {
    return alive.get();
  }

  @Override
  public boolean isIdle() {
    return bytes.get() == 0;
  }

  long bytes() {
    return alive.get() ? bytes.get() : 0;
  }

  int backend() {
    return backend;
  }

  void end(String reason) {
    if (alive.get()) {
      LOG.info(
          "Transaction {} will be applied after its commit, because its speculation has ended: {}",
          xid,
          reason);
    }
    giveUp();
  }

  @Override
  public void giveUp() {
    if (alive.getAndSet(false)) {
      shared.meters().speculation(false);
      tasks.clear();
      thread.interrupt();
      disconnect();
    }
  }

  private void disconnect() {
    Connection own = connection.getAndSet(null);
    if (own != null) {
      shared.sessions().discard(own);
    }
  }
}
