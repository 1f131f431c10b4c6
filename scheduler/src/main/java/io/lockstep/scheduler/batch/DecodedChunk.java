package io.lockstep.scheduler.batch;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.scheduler.regroup.Chunk;
import java.util.List;

/**
 * A chunk of a unit, decoded. The other fields are as in {@link Chunk}.
 *
 * @param rows how many of the changes concern a row
 * @param ordered whether they must not be collapsed: they have a barrier, or a load's rows among a
 *     transaction's
 * @param speculated whether a speculator has made them, so that they are not here
 */
public record DecodedChunk(
    CommitUnit unit,
    ApplyProgress from,
    List<Change> changes,
    long bytes,
    boolean first,
    boolean last,
    int rows,
    boolean ordered,
    boolean speculated) {
  /** A chunk, and the changes that were in it. */
  public static DecodedChunk of(Chunk<?> chunk, List<Change> changes, long bytes) {
    int rows = chunk.speculated();
    boolean mixed = false;
    for (Change change : changes) {
      rows += change.kind().isRow() ? 1 : 0;
      mixed |= change.unit().kind() != chunk.unit().kind();
    }
    return new DecodedChunk(
        chunk.unit(),
        chunk.from(),
        changes,
        bytes,
        chunk.first(),
        chunk.last(),
        rows,
        mixed || rows < changes.size(),
        chunk.speculated() > 0);
  }

  /** Whether it has rows that a snapshot read, which may overwrite others. */
  boolean loads() {
    return rows > 0 && unit.kind() != CommitUnit.Kind.TRANSACTION;
  }

  boolean isWhole() {
    return first && last;
  }

  /** What it counts for towards the size of a batch. */
  int weight() {
    return Math.max(1, changes.size());
  }
}
