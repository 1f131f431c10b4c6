package io.lockstep.scheduler.batch;

import io.lockstep.protocol.Row;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A batch's statement groups, split by whether they must wait for earlier batches.
 *
 * @param keys the conflict keys that it touches, old and new
 */
record BatchPlan(List<StatementGroup> independent, List<StatementGroup> dependent, WriteSet keys) {

  /** No statement groups: the changes are made one by one, after every earlier batch. */
  static BatchPlan inOrder() {
    return new BatchPlan(List.of(), List.of(), new WriteSet(0));
  }

  /** A plan in which every statement group waits until the earlier batches have committed. */
  static BatchPlan allDependent(List<Change> changes) {
    return new BatchPlan(
        List.of(), StatementGroup.netOf(Change.cast(changes, RowChange.class)), new WriteSet(0));
  }

  /** Splits row changes by whether one of the {@code earlier} batches touches their rows. */
  static BatchPlan splitByDependency(List<Change> changes, List<WriteSet> earlier) {
    List<RowChange> effects = NetEffects.of(Change.cast(changes, RowChange.class));
    List<WriteSet> blockers = new ArrayList<>(earlier);
    if (!earlier.isEmpty()) {
      blockers.add(changedKeys(effects));
    }
    WriteSet keys = new WriteSet(effects.size());
    List<RowChange> early = new ArrayList<>(effects.size());
    List<RowChange> late = new ArrayList<>();
    for (RowChange effect : effects) {
      boolean waits = touch(effect.table(), effect.before(), keys, blockers);
      if (!Objects.equals(effect.before(), effect.after())) {
        waits |= touch(effect.table(), effect.after(), keys, blockers);
      }
      (waits ? late : early).add(effect);
    }
    return new BatchPlan(NetEffects.groups(early), NetEffects.groups(late), keys);
  }

  /** Adds the row's key to {@code keys}, and says whether a blocker has it. */
  private static boolean touch(
      KeyedTable table, @Nullable Row row, WriteSet keys, List<WriteSet> blockers) {
    if (row == null || table.isAppendOnly()) {
      return false;
    }
    long key = table.conflictKey(row);
    keys.add(key);
    for (WriteSet blocker : blockers) {
      if (blocker.contains(key)) {
        return true;
      }
    }
    return false;
  }

  /**
   * The old and new keys of updates that change a key. Changes to those are all dependent, since a
   * row cannot take a key before another has given it up.
   */
  private static WriteSet changedKeys(List<RowChange> effects) {
    WriteSet keys = new WriteSet(0);
    for (RowChange effect : effects) {
      if (effect.kind() == RowChange.Kind.UPDATE
          && effect.table().hasUniqueKeys()
          && !effect.oldRow().equals(effect.after())) {
        long left = effect.table().conflictKey(effect.oldRow());
        long taken = effect.table().conflictKey(effect.newRow());
        if (left != taken) {
          keys.add(left);
          keys.add(taken);
        }
      }
    }
    return keys;
  }
}
