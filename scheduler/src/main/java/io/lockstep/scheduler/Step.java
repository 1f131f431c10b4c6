package io.lockstep.scheduler;

import java.util.ArrayList;
import java.util.List;
/**
 * Changes of one kind that one statement can make. Row changes are all to one table, and have the
 * same columns; a barrier may name several tables.
 */
public record Step(Change.Kind kind, List<Change> changes) {
  public Table table() {
    return changes.get(0).table();
  }

  /** The steps that make the changes one after another, as the source did. */
  public static List<Step> inSourceOrder(List<Change> changes) {
    List<Step> steps = new ArrayList<>();
    for (Change change : changes) {
      append(steps, change);
    }
    return steps;
  }

  /** Adds a change to the last step if order cannot matter within it, and else as a new step. */
  static void append(List<Step> steps, Change change) {
    Step last = steps.isEmpty() ? null : steps.get(steps.size() - 1);
    boolean joins =
        last != null && last.kind == change.kind()
            && (!change.kind().isRow() || (change.kind() == Change.Kind.INSERT && last.table().equals(change.table())));
    if (last != null && joins) {
      last.changes.add(change);
    } else {
      steps.add(new Step(change.kind(), new ArrayList<>(List.of(change))));
    }
  }
}
