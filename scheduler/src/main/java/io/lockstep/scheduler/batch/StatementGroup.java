package io.lockstep.scheduler.batch;

import java.util.ArrayList;
import java.util.List;

/** Row changes of one kind, to one table and with the same columns, that one statement can make. */
public record StatementGroup(RowChange.Kind kind, List<RowChange> changes) {
  public KeyedTable table() {
    return changes.get(0).table();
  }

  /** The statement groups that have the net effect of these row changes. */
  public static List<StatementGroup> netOf(List<RowChange> changes) {
    return NetEffects.groups(NetEffects.of(changes));
  }

  /** The statement groups for changes of which no two concern one row. */
  public static List<StatementGroup> of(List<RowChange> changes) {
    return NetEffects.groups(changes);
  }

  /** The statement groups that make these row changes one after another, as the source did. */
  public static List<StatementGroup> inSourceOrder(List<RowChange> changes) {
    List<StatementGroup> groups = new ArrayList<>();
    for (RowChange change : changes) {
      append(groups, change);
    }
    return groups;
  }

  /** One statement inserts its rows in order, so neighbouring inserts share a statement group. */
  private static void append(List<StatementGroup> groups, RowChange change) {
    StatementGroup last = groups.isEmpty() ? null : groups.get(groups.size() - 1);
    if (last != null
        && last.kind == RowChange.Kind.INSERT
        && change.kind() == last.kind
        && last.table().equals(change.table())) {
      last.changes.add(change);
    } else {
      groups.add(new StatementGroup(change.kind(), new ArrayList<>(List.of(change))));
    }
  }
}
