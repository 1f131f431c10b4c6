package io.lockstep.simulation;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.SpeculativeMessage;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.Row;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.scheduler.regroup.SpeculativeTransaction;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;

/** A spare connection to the model database. Every error ends it. */
final class ModelSpeculativeTransaction implements SpeculativeTransaction {
  private record Task(StreamPosition after, int depth, StatementGroup group) {}

  final ModelDatabase.Transaction transaction;
  CommitUnit adopted;
  private final ModelDatabase database;
  private final ArrayDeque<Task> tasks = new ArrayDeque<>();
  private final List<Map<Long, Change>> savepoints = new ArrayList<>();

  ModelSpeculativeTransaction(ModelDatabase database) {
    this.database = database;
    this.transaction = database.begin();
  }

  static SpeculativeMessage.Row row(Change change, int depth) {
    int columns = change.table().schema().columns().size();
    Function<Row, List<String>> values =
        row -> row == null ? null : IntStream.range(0, columns).mapToObj(row::get).toList();
    return new SpeculativeMessage.Row(
        depth,
        change.table().equals(History.KEYED) ? 0 : 1,
        RecordType.valueOf(change.kind().name()),
        values.apply(change.before()),
        values.apply(change.after()),
        IntStream.range(0, columns)
            .filter(column -> change.after() != null && !change.after().has(column))
            .boxed()
            .toList());
  }

  static Change change(SpeculativeMessage.Row row) {
    return History.change(
        Change.Kind.valueOf(row.op().name()),
        row.shape() == 0 ? History.KEYED : History.BAG,
        row.before() == null ? null : History.row(row.before().toArray(String[]::new)),
        row.after() == null ? null : new Row(row.after().toArray(String[]::new), row.unchanged()));
  }

  @Override
  public void offer(CommitUnit unit, SpeculativeMessage message, int bytes) {
    if (message instanceof SpeculativeMessage.Rows rows) {
      StatementGroup.netOf(rows.rows().stream().map(ModelSpeculativeTransaction::change).toList())
          .forEach(group -> tasks.add(new Task(unit.from(), rows.rows().get(0).depth(), group)));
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
        || database.run(transaction, task.group()) == ModelDatabase.Outcome.DONE) {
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
  public void adopt(CommitUnit unit) {
    adopted = unit;
  }

  @Override
  public void giveUp() {
    database.rollBack(transaction);
  }
}
