package io.lockstep.scheduler;

import java.util.ArrayList;
import java.util.List;

/** Row changes of one kind, to one table and with the same columns, that one statement can make. */
public record Step(Change.Kind kind, List<Change> changes) {
  public Table table() {
    return changes.get(0).table();
  }

  /** The steps that have the net effect of these row changes. */
  public static List<Step> netOf(List<Change> changes) {
    return NetEffects.steps(NetEffects.of(changes));
  }

  /** The steps for changes of which no two concern one row. */
  public static List<Step> of(List<Change> changes) {
    return NetEffects.steps(changes);
  }

  /** The steps that make these row changes one after another, as the source did. */
  public static List<Step> inSourceOrder(List<Change> changes) {
    List<Step> steps = new ArrayList<>();
    for (Change change : changes) {
      append(steps, change);
    }
    return steps;
  }

  /** One statement inserts its rows in order, so neighbouring inserts share a step. */
  private static void append(List<Step> steps, Change change) {
    Step last = steps.isEmpty() ? null : steps.get(steps.size() - 1);
    if (last != null
        && last.kind == Change.Kind.INSERT
        && change.kind() == last.kind
        && last.table().equals(change.table())) {
      last.changes.add(change);
    } else {
      steps.add(new Step(change.kind(), new ArrayList<>(List.of(change))));
    }
  }
}
