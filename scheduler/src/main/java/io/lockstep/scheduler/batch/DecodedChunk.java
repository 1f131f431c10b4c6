package io.lockstep.scheduler.batch;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.scheduler.regroup.Chunk;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A chunk of a unit, decoded. The other fields are as in {@link Chunk}.
 *
 * @param rows how many of the changes concern a row
 * @param ordered whether they must not be collapsed: they have a barrier, a load's rows among a
 *     transaction's, or deletes of rows that may be absent
 * @param applied the speculative transaction that has applied the rows, if any; {@code changes} is
 *     then empty
 * @param held whether it ends a unit that may only commit together with the next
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
    @Nullable OpenTransaction applied,
    boolean held) {
  /** A chunk, and the changes that were in it. */
  public static DecodedChunk of(Chunk chunk, List<Change> changes, long bytes, boolean held) {
    OpenTransaction applied =
        chunk.payloads().size() == 1 && chunk.payloads().get(0) instanceof OpenTransaction open
            ? open
            : null;
    int rows = applied == null ? 0 : applied.rows();
    boolean mixed = false;
    for (Change change : changes) {
      rows += change instanceof RowChange ? 1 : 0;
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
        mixed || rows < changes.size() || chunk.unit().kind() == CommitUnit.Kind.CATCH_UP,
        applied,
        held);
  }

  /** Whether it has rows that a snapshot read, which may overwrite others. */
  boolean loads() {
    return rows > 0 && unit.kind() != CommitUnit.Kind.TRANSACTION;
  }

  /**
   * Whether it has DDL, such as a new enum label, that later units can use only once it has
   * committed.
   */
  boolean changesSchema() {
    return ordered && changes.stream().anyMatch(SchemaChange.class::isInstance);
  }

  /** Whether a target transaction may end with it. */
  boolean commits() {
    return last && !held;
  }

  DecodedChunk asHeld() {
    return new DecodedChunk(unit, from, changes, bytes, first, last, rows, ordered, applied, true);
  }

  boolean isWhole() {
    return first && last;
  }

  /** What it counts for towards the size of a batch. */
  int weight() {
    return Math.max(1, changes.size());
  }
}
