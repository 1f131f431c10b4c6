package io.lockstep.scheduler;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Collapses row changes into one for each row. A row is followed through its key changes, so every
 * net update or delete names a row as it was before them all. A delete and an insert of one key
 * stay two changes, because the new row owes nothing to the old.
 */
final class NetEffects {
  /** One row's history. */
  private static final class Lineage {
    final @Nullable Row origin;
    Change last;
    @Nullable Row current;

    /** The next row with the same identity, in a multiset. */
    @Nullable Lineage twin;

    Lineage(Change first) {
      origin = first.before();
      last = first;
    }
  }

  private final Map<Table, Map<Object, Lineage>> living = new HashMap<>();
  private final List<Lineage> lineages = new ArrayList<>();

  private NetEffects() {}

  /** The net effect of row changes, in the order in which the rows were first touched. */
  static List<Change> of(List<Change> changes) {
    if (changes.stream().allMatch(change -> change.kind() == Change.Kind.INSERT)) {
      return changes;
    }
    NetEffects effects = new NetEffects();
    changes.forEach(effects::add);
    return effects.result();
  }

  private void add(Change change) {
    Table table = change.table();
    Map<Object, Lineage> rows = living.computeIfAbsent(table, unused -> new HashMap<>());
    Lineage lineage =
        change.before() == null ? null : remove(rows, table.identity(change.oldRow()));
    if (lineage == null) {
      lineage = new Lineage(change);
      lineages.add(lineage);
    }
    Row after = change.after();
    lineage.last = change;
    lineage.current =
        after == null || lineage.current == null ? after : after.over(lineage.current);
    if (after != null && !table.isAppendOnly()) {
      lineage.twin = rows.put(table.identity(after), lineage);
    }
  }

  private static @Nullable Lineage remove(Map<Object, Lineage> rows, Object identity) {
    Lineage lineage = rows.remove(identity);
    if (lineage != null && lineage.twin != null) {
      rows.put(identity, lineage.twin);
    }
    return lineage;
  }

  private List<Change> result() {
    List<Change> result = new ArrayList<>(lineages.size());
    for (Lineage row : lineages) {
      if (row.origin != null || row.current != null) {
        Change.Kind kind =
            row.origin == null
                ? Change.Kind.INSERT
                : row.current == null ? Change.Kind.DELETE : Change.Kind.UPDATE;
        result.add(new Change(row.last.unit(), kind, row.last.table(), row.origin, row.current));
      }
    }
    return result;
  }

  /** Groups net effects into steps: all deletes, then all updates, then all inserts. */
  static List<Step> steps(List<Change> effects) {
    record Group(Change.Kind kind, Table table, Object presence) {}
    Map<Group, Step> steps = new LinkedHashMap<>();
    for (Change effect : effects) {
      Row after = effect.after();
      Group group =
          new Group(
              effect.kind(), effect.table(), after == null ? effect.kind() : after.presence());
      steps
          .computeIfAbsent(group, unused -> new Step(effect.kind(), new ArrayList<>()))
          .changes()
          .add(effect);
    }
    // A fixed order of tables makes the same statements recur, so that they stay prepared.
    return steps.values().stream()
        .sorted(
            Comparator.comparing(Step::kind)
                .thenComparingInt(step -> step.table().name().hashCode()))
        .toList();
  }
}
