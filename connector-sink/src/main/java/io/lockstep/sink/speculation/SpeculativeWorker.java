package io.lockstep.sink.speculation;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.SpeculativeMessage;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.scheduler.regroup.SpeculativeTransaction;
import io.lockstep.sink.apply.StatementPipeline;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.target.CannotApplyException;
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
final class SpeculativeWorker implements SpeculativeTransaction {
  private static final Logger LOG = LoggerFactory.getLogger(SpeculativeWorker.class);

  /** The hints are small, so a server that says nothing for this long has gone. */
  private static final int SILENCE_MILLIS = 60_000;

  /** Something to do in the open transaction. */
  private interface Task {
    void run(StatementPipeline statements) throws SQLException, InterruptedException;
  }

  private final SpeculativeWorkerPool.Shared shared;
  private final BlockingQueue<Task> tasks = new LinkedBlockingQueue<>();
  private final AtomicLong bytes = new AtomicLong();
  private final AtomicBoolean alive = new AtomicBoolean(true);
  private final CompletableFuture<Void> committed = new CompletableFuture<>();
  private final Thread thread = new Thread(this::run, "lockstep-speculate");
  private final AtomicReference<@Nullable Connection> connection = new AtomicReference<>();
  private volatile @Nullable CommitUnit adopted;
  private volatile int backend;
  private volatile long xid;

  // Only its own thread touches these.
  private final HintDecoder decoder;
  private final Map<KeyedTable, TableMapping> mappings = new HashMap<>();
  private int depth;

  SpeculativeWorker(SpeculativeWorkerPool.Shared shared) {
    this.shared = shared;
    this.decoder = new HintDecoder(shared.config());
    thread.setDaemon(true);
    thread.start();
  }

  private void run() {
    try {
      Connection own = shared.connections().apply(shared.store().stream());
      try {
        connection.set(own);

        own.setNetworkTimeout(Runnable::run, SILENCE_MILLIS);
        backend = Sql.backendPid(own);
        StatementPipeline statements = new StatementPipeline(own);
        statements.add("BEGIN; SET LOCAL lock_timeout = '10s'");
        while (alive.get() && !committed.isDone()) {
          tasks.take().run(statements);
        }
      } finally {
        disconnect();
      }
    } catch (SQLException e) {
      end(SqlErrors.describe(e));
    } catch (InterruptedException | RuntimeException e) {
      end(
          e instanceof CannotApplyException
              ? String.valueOf(e.getMessage())
              : e.getClass().getName());
    } finally {
      alive.set(false);
      committed.completeExceptionally(ended());
    }
  }

  static SQLException ended() {
    return new SQLException("The speculation has ended", "40001");
  }

  @Override
  public void offer(CommitUnit unit, SpeculativeMessage message, int size) {
    xid = unit.xid();
    bytes.addAndGet(size);
    tasks.add(
        statements -> {
          while (!isReadyFor(unit)) {
            Thread.sleep(2);
          }
          if (message instanceof SpeculativeMessage.Rows rows) {
            apply(statements, unit, rows);
          } else if (message instanceof SpeculativeMessage.Rollback rollback
              && rollback.depth() < depth) {
            depth = rollback.depth();
            statements.add("ROLLBACK TO s" + depth + "; RELEASE s" + depth);
          }
          statements.send();
          bytes.addAndGet(-size);
        });
  }

  private boolean isReadyFor(CommitUnit unit) {
    ApplyProgress target = shared.committed().get();
    return !target.loading() && target.isAtOrPast(unit.stream(), unit.from());
  }

  private void apply(StatementPipeline statements, CommitUnit unit, SpeculativeMessage.Rows hint)
      throws SQLException {
    for (HintDecoder.Stretch stretch : decoder.decode(unit, hint)) {
      for (; depth < stretch.depth(); depth++) {
        statements.add("SAVEPOINT s" + depth);
      }
      List<Change> rows = new ArrayList<>(stretch.changes().size());
      for (Change change : stretch.changes()) {
        if (change.kind().isRow()) {
          rows.add(change);
        } else {
          statements.send();
          mappings.put(
              change.table(),
              TableMappings.asItStands(
                  statements.connection(), shared.config(), shared.store().stream(), change));
        }
      }
      for (StatementGroup group : StatementGroup.netOf(rows)) {
        statements.add(group, requireNonNull(mappings.get(group.table())));
      }
    }
  }

  @Override
  public void adopt(CommitUnit unit) {
    adopted = unit;
  }

  boolean isFor(CommitUnit unit) {
    return unit.equals(adopted);
  }

  CompletableFuture<Void> commit(Batch batch, long predecessor) {
    tasks.add(
        statements -> {
          statements.add("SET LOCAL lock_timeout = 0");
          statements.takeTurn(shared.store(), batch, predecessor);
          statements.add("COMMIT");
          statements.send();
          if (alive.getAndSet(false)) {
            shared.metrics().speculation(true);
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
      shared.metrics().speculation(false);
      tasks.clear();
      thread.interrupt();
      disconnect();
    }
  }

  private void disconnect() {
    Connection own = connection.getAndSet(null);
    if (own != null) {
      Sessions.abort(own);
    }
  }
}
