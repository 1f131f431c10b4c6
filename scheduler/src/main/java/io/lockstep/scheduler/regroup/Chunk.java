package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import java.util.List;

/**
 * Records of one unit, in order. Most units are one chunk, both first and last. A large unit is
 * several, and is given up if another first chunk comes before its last.
 *
 * @param from the cursor before the unit
 * @param speculated how many rows a speculator has applied in its place, or 0
 */
public record Chunk<T>(
    CommitUnit unit,
    ApplyProgress from,
    List<StampedRecord<T>> records,
    long bytes,
    boolean first,
    boolean last,
    int speculated) {
  public Chunk(
      CommitUnit unit,
      ApplyProgress from,
      List<StampedRecord<T>> records,
      long bytes,
      boolean first,
      boolean last) {
    this(unit, from, records, bytes, first, last, 0);
  }

  /** The cursor after the whole unit. */
  public ApplyProgress to() {
    return from.after(unit);
  }
}
