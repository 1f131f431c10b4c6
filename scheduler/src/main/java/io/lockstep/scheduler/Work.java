package io.lockstep.scheduler;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Unit;
import java.util.List;

/** A chunk of a unit, decoded. The fields are as in {@link Chunk}. */
public record Work(
    Unit unit, Cursor from, List<Change> changes, long bytes, boolean first, boolean last) {
  boolean isWhole() {
    return first && last;
  }

  /** What it counts for towards the size of a batch. */
  int weight() {
    return Math.max(1, changes.size());
  }
}
