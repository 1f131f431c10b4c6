package io.lockstep.simulation;

import io.lockstep.protocol.Hint;
import io.lockstep.protocol.Op;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Speculator;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Row;
import io.lockstep.scheduler.Step;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;

/** A spare connection to the model database. Every error ends it. */
final class ModelSpeculator implements Speculator {
  private record Task(Position after, int depth, Step step) {}

  final ModelDatabase.Transaction transaction;
  Unit adopted;
  private final ModelDatabase database;
  private final ArrayDeque<Task> tasks = new ArrayDeque<>();
  private final List<Map<Long, Change>> savepoints = new ArrayList<>();

  ModelSpeculator(ModelDatabase database) {
    this.database = database;
    this.transaction = database.begin();
  }

  static Hint.Row row(Change change, int depth) {
    int columns = change.table().shape().columns().size();
    Function<Row, List<String>> values =
        row -> row == null ? null : IntStream.range(0, columns).mapToObj(row::get).toList();
    return new Hint.Row(
        depth,
        change.table().equals(History.KEYED) ? 0 : 1,
        Op.valueOf(change.kind().name()),
        values.apply(change.before()),
        values.apply(change.after()),
        IntStream.range(0, columns)
            .filter(column -> change.after() != null && !change.after().has(column))
            .boxed()
            .toList());
  }

  static Change change(Hint.Row row) {
    return History.change(
        Change.Kind.valueOf(row.op().name()),
        row.shape() == 0 ? History.KEYED : History.BAG,
        row.before() == null ? null : History.row(row.before().toArray(String[]::new)),
        row.after() == null ? null : new Row(row.after().toArray(String[]::new), row.unchanged()));
  }

  @Override
  public void offer(Unit unit, Hint hint, int bytes) {
    if (hint instanceof Hint.Rows rows) {
      Step.netOf(rows.rows().stream().map(ModelSpeculator::change).toList())
          .forEach(step -> tasks.add(new Task(unit.from(), rows.rows().get(0).depth(), step)));
    } else if (hint instanceof Hint.Rollback rollback) {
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
    while (task.step() != null && savepoints.size() < task.depth()) {
      savepoints.add(transaction.writes);
    }
    if (task.step() == null
        || database.run(transaction, task.step()) == ModelDatabase.Outcome.DONE) {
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
  public void adopt(Unit unit) {
    adopted = unit;
  }

  @Override
  public void giveUp() {
    database.rollBack(transaction);
  }
}
