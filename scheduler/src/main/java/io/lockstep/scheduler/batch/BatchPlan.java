package io.lockstep.scheduler.batch;

import io.lockstep.protocol.Row;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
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
    return new BatchPlan(List.of(), List.of(), new WriteSet());
  }

  /** A plan in which every statement group waits until the earlier batches have committed. */
  static BatchPlan allDependent(List<Change> changes) {
    return new BatchPlan(
        List.of(), StatementGroup.netOf(Change.cast(changes, RowChange.class)), new WriteSet());
  }

  /** Splits row changes by whether one of the {@code earlier} batches touches their rows. */
  static BatchPlan splitByDependency(List<Change> changes, List<WriteSet> earlier) {
    WriteSet keys = new WriteSet();
    Map<KeyedTable, List<RowChange>> byTable =
        NetEffects.byTable(Change.cast(changes, RowChange.class));
    List<RowChange> early = new ArrayList<>(changes.size());
    List<RowChange> late = new ArrayList<>();
    byTable.forEach(
        (table, effects) -> {
          if (table.isAppendOnly()) {
            early.addAll(effects);
            return;
          }
          List<KeySet> blockers = blockers(table, effects, earlier);
          WriteSet.Part touched = keys.of(table);
          for (RowChange effect : effects) {
            boolean waits;
            if (effect.kind() == RowChange.Kind.INSERT) {
              touched.inserts.add(effect);
              waits =
                  !blockers.isEmpty() && isBlocked(table.conflictKey(effect.newRow()), blockers);
            } else {
              waits = touch(table, effect.before(), touched.changed, blockers);
              if (!Objects.equals(effect.before(), effect.after())) {
                waits |= touch(table, effect.after(), touched.changed, blockers);
              }
            }
            (waits ? late : early).add(effect);
          }
        });
    return new BatchPlan(NetEffects.groups(early), NetEffects.groups(late), keys);
  }

  /**
   * The keys that a table's changes must wait for. An earlier insert has no bearing on a later one,
   * unless a change between them frees the key.
   */
  private static List<KeySet> blockers(
      KeyedTable table, List<RowChange> effects, List<WriteSet> earlier) {
    boolean onlyInserts = NetEffects.areInserts(effects);
    List<KeySet> blockers = new ArrayList<>();
    for (WriteSet batch : earlier) {
      WriteSet.Part part = batch.find(table);
      if (part != null) {
        blockers.add(part.changed);
        if (!onlyInserts) {
          blockers.add(part.inserted());
        }
      }
    }
    blockers.removeIf(KeySet::isEmpty);
    if (!blockers.isEmpty() && !onlyInserts) {
      blockers.add(changedKeys(effects));
    }
    return blockers;
  }

  /** Adds the row's key to {@code keys}, and says whether a blocker has it. */
  private static boolean touch(
      KeyedTable table, @Nullable Row row, KeySet keys, List<KeySet> blockers) {
    if (row == null) {
      return false;
    }
    long key = table.conflictKey(row);
    keys.add(key);
    return isBlocked(key, blockers);
  }

  private static boolean isBlocked(long key, List<KeySet> blockers) {
    for (KeySet blocker : blockers) {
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
  private static KeySet changedKeys(List<RowChange> effects) {
    KeySet keys = new KeySet(0);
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
