package io.lockstep.scheduler;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Unit;
import java.util.List;

/**
 * A chunk of a unit, decoded. The other fields are as in {@link Chunk}.
 *
 * @param rows how many of the changes concern a row
 * @param ordered whether they must not be collapsed: they have a barrier, or a load's rows among a
 *     transaction's
 */
public record Work(
    Unit unit,
    Cursor from,
    List<Change> changes,
    long bytes,
    boolean first,
    boolean last,
    int rows,
    boolean ordered) {
  public static Work of(
      Unit unit, Cursor from, List<Change> changes, long bytes, boolean first, boolean last) {
    int rows = 0;
    boolean mixed = false;
    for (Change change : changes) {
      rows += change.kind().isRow() ? 1 : 0;
      mixed |= change.unit().kind() != unit.kind();
    }
    return new Work(unit, from, changes, bytes, first, last, rows, mixed || rows < changes.size());
  }

  /** Whether it has rows that a snapshot read, which may overwrite others. */
  boolean loads() {
    return rows > 0 && unit.kind() != Unit.Kind.TRANSACTION;
  }

  boolean isWhole() {
    return first && last;
  }

  /** What it counts for towards the size of a batch. */
  int weight() {
    return Math.max(1, changes.size());
  }
}
