package io.lockstep.scheduler;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A batch's steps, split by whether they must wait for earlier batches.
 *
 * @param keys the conflict keys that it touches, old and new
 */
record Plan(List<Step> early, List<Step> late, KeySet keys) {

  /** No steps: the changes are made one by one, after every earlier batch. */
  static Plan inOrder() {
    return new Plan(List.of(), List.of(), new KeySet(0));
  }

  /** Everything waits. */
  static Plan allLate(List<Change> changes) {
    return new Plan(List.of(), Step.netOf(changes), new KeySet(0));
  }

  /** Splits row changes by whether one of the {@code earlier} batches touches their rows. */
  static Plan around(List<Change> changes, List<KeySet> earlier) {
    List<Change> effects = NetEffects.of(changes);
    List<KeySet> blockers = new ArrayList<>(earlier);
    if (!earlier.isEmpty()) {
      blockers.add(handedOn(effects));
    }
    KeySet keys = new KeySet(effects.size());
    List<Change> early = new ArrayList<>(effects.size());
    List<Change> late = new ArrayList<>();
    for (Change effect : effects) {
      boolean waits = touch(effect.table(), effect.before(), keys, blockers);
      if (!Objects.equals(effect.before(), effect.after())) {
        waits |= touch(effect.table(), effect.after(), keys, blockers);
      }
      (waits ? late : early).add(effect);
    }
    return new Plan(NetEffects.steps(early), NetEffects.steps(late), keys);
  }

  /** Adds the row's key to {@code keys}, and says whether a blocker has it. */
  private static boolean touch(Table table, @Nullable Row row, KeySet keys, List<KeySet> blockers) {
    if (row == null || table.isAppendOnly()) {
      return false;
    }
    long key = table.conflictKey(row);
    keys.add(key);
    for (KeySet blocker : blockers) {
      if (blocker.contains(key)) {
        return true;
      }
    }
    return false;
  }

  /** The keys that rows leave or take. If one side of a hand-over waits, the other must too. */
  private static KeySet handedOn(List<Change> effects) {
    KeySet keys = new KeySet(0);
    for (Change effect : effects) {
      if (effect.kind() == Change.Kind.UPDATE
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
