package io.lockstep.sink.speculation;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.TableSchema;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.OpenTransaction;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.scheduler.regroup.Payload;
import io.lockstep.scheduler.speculation.SpeculativeTransaction;
import io.lockstep.sink.apply.StatementPipeline;
import io.lockstep.sink.apply.TargetTransaction;
import io.lockstep.sink.apply.TransactionHook;
import io.lockstep.sink.decode.ChangeDecoder;
import io.lockstep.sink.pipeline.Pipeline;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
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
final class SpeculativeWorker implements SpeculativeTransaction, OpenTransaction {
  private static final Logger LOG = LoggerFactory.getLogger(SpeculativeWorker.class);

  /** The network timeout. Messages are small, so a server that is silent this long has gone. */
  private static final int SILENCE_MILLIS = 60_000;

  /** Something to do in the open transaction. */
  private interface Task {
    void run(TargetTransaction transaction) throws SQLException, InterruptedException;
  }

  private final Pipeline.Context context;
  private final TransactionHook hook;
  private final TableMappings tables;
  private final BlockingQueue<Task> tasks = new LinkedBlockingQueue<>();
  private final AtomicLong bytes = new AtomicLong();
  private final AtomicBoolean alive = new AtomicBoolean(true);
  private final CompletableFuture<Void> committed = new CompletableFuture<>();
  private final Thread thread = new Thread(this::run, "lockstep-speculate");
  private final AtomicReference<@Nullable Connection> connection = new AtomicReference<>();
  private volatile int rows;
  private volatile int backend;
  private volatile long xid;

  // Only its own thread touches these.
  private final List<TableSchema> schemas = new ArrayList<>();
  private final ChangeDecoder decoder;
  private final Map<KeyedTable, TableMapping> mappings = new HashMap<>();
  private int depth;

  SpeculativeWorker(Pipeline.Context context, TransactionHook hook, TableMappings tables) {
    this.hook = hook;
    this.tables = tables;
    this.context = context;
    this.decoder =
        new ChangeDecoder(
            context.config(), context.store().stream(), index -> schemas.get((int) index));
  }

  void start() {
    thread.setDaemon(true);
    thread.start();
  }

  private void run() {
    try {
      Connection own = context.connections().apply(context.store().stream());
      try {
        connection.set(own);

        own.setNetworkTimeout(Runnable::run, SILENCE_MILLIS);
        backend = Sql.backendPid(own);
        TargetTransaction transaction =
            new TargetTransaction(new StatementPipeline(own), context.store(), hook);
        transaction.begin(true);
        transaction.statements().add("SET LOCAL lock_timeout = '10s'");
        while (alive.get() && !committed.isDone()) {
          tasks.take().run(transaction);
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
      committed.completeExceptionally(new SQLTransientException("The speculation has ended"));
    }
  }

  @Override
  public void offer(CommitUnit unit, SpeculativeMessage message, int size) {
    xid = unit.xid();
    bytes.addAndGet(size);
    tasks.add(
        transaction -> {
          StatementPipeline statements = transaction.statements();
          while (!isReadyFor(unit)) {
            Thread.sleep(2);
          }
          if (message instanceof SpeculativeMessage.Rows more) {
            apply(statements, unit, more);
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
    ApplyProgress target = context.state().committed();
    return !target.loading() && target.isAtOrPast(unit.generation(), unit.from());
  }

  /** Applies a message's rows, with a savepoint wherever a subtransaction begins. */
  private void apply(StatementPipeline statements, CommitUnit unit, SpeculativeMessage.Rows message)
      throws SQLException {
    message
        .schemas()
        .forEach(json -> schemas.add((TableSchema) ControlMessageCodec.read(json).orElseThrow()));
    List<RowEvent> events = new ArrayList<>();
    for (SpeculativeMessage.Nested row : message.rows()) {
      for (; depth < row.depth(); depth++) {
        apply(statements, new Payload.Rows(unit, events));
        events.clear();
        statements.add("SAVEPOINT s" + depth);
      }
      events.add(row.event());
    }
    apply(statements, new Payload.Rows(unit, events));
  }

  private void apply(StatementPipeline statements, Payload.Rows payload) throws SQLException {
    List<RowChange> changes = new ArrayList<>(payload.events().size());
    for (Change change : decoder.decode(List.of(payload))) {
      if (change instanceof RowChange row) {
        changes.add(row);
      } else {
        statements.send();
        mappings.put(change.table(), tables.mapWithoutDdl(statements.connection(), change));
      }
    }
    for (StatementGroup group : StatementGroup.netOf(changes)) {
      statements.add(group, requireNonNull(mappings.get(group.table())));
    }
  }

  @Override
  public OpenTransaction adopt(int count) {
    rows = count;
    return this;
  }

  @Override
  public int rows() {
    return rows;
  }

  @Override
  public CompletableFuture<Void> commit(Batch batch, long predecessorLock) {
    tasks.add(
        transaction -> {
          transaction.statements().add("SET LOCAL lock_timeout = 0");
          transaction.takeTurn(batch, predecessorLock);
          transaction.finish(batch);
          if (alive.getAndSet(false)) {
            SpeculativeWorkerPool.count(context.metrics(), true, 1);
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
      SpeculativeWorkerPool.count(context.metrics(), false, 1);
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
