package io.lockstep.simulation;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.OpenTransaction;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.scheduler.speculation.SpeculativeTransaction;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/** A spare connection to the model database. Every error ends it. */
final class ModelSpeculativeTransaction implements SpeculativeTransaction, OpenTransaction {
  private record Task(StreamPosition after, int depth, StatementGroup group) {}

  final ModelDatabase.Transaction transaction;
  private int rows;
  private final ModelDatabase database;
  private final ArrayDeque<Task> tasks = new ArrayDeque<>();
  private final List<Map<Long, RowChange>> savepoints = new ArrayList<>();

  ModelSpeculativeTransaction(ModelDatabase database) {
    this.database = database;
    this.transaction = database.begin();
  }

  static SpeculativeMessage.Nested row(Change change, int depth) {
    RowChange row = (RowChange) change;
    return new SpeculativeMessage.Nested(
        depth,
        new RowEvent(
            RecordType.valueOf(row.kind().name()),
            row.table().equals(History.KEYED) ? 0 : 1,
            row.before(),
            row.after(),
            ""));
  }

  static RowChange change(RowEvent event) {
    return History.change(
        event.schemaId() == 0 ? History.KEYED : History.BAG, event.before(), event.after());
  }

  @Override
  public void offer(CommitUnit unit, SpeculativeMessage message, int bytes) {
    if (message instanceof SpeculativeMessage.Rows more) {
      StatementGroup.netOf(
              more.rows().stream()
                  .map(SpeculativeMessage.Nested::event)
                  .map(ModelSpeculativeTransaction::change)
                  .toList())
          .forEach(group -> tasks.add(new Task(unit.from(), more.rows().get(0).depth(), group)));
    } else if (message instanceof SpeculativeMessage.Rollback rollback) {
      tasks.add(new Task(unit.from(), rollback.depth(), null));
    }
  }

  /** Makes one step, unless it must wait. */
  void work() {
    Task task = tasks.peek();
    if (task == null
        || !isAlive()
        || database.progress.loading()
        || database.progress.position().isBefore(task.after())) {
      return;
    }
    while (savepoints.size() > task.depth()) {
      transaction.writes = savepoints.remove(savepoints.size() - 1);
    }
    while (task.group() != null && savepoints.size() < task.depth()) {
      savepoints.add(transaction.writes);
    }
    if (task.group() == null
        || database.run(transaction, task.group().changes()) == ModelDatabase.Outcome.DONE) {
      tasks.remove();
    } else {
      giveUp();
    }
  }

  @Override
  public boolean isAlive() {
    return database.isOpen(transaction);
  }

  @Override
  public boolean isIdle() {
    return tasks.isEmpty();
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
    throw new UnsupportedOperationException("The model sink commits it step by step");
  }

  @Override
  public void giveUp() {
    database.rollBack(transaction);
  }
}
