package io.lockstep.scheduler.batch;

import io.lockstep.protocol.CommitUnit;

/**
 * A change to a table as a whole. It is a barrier: earlier batches commit before it is applied, and
 * later ones begin after it has committed.
 */
public record TableChange(CommitUnit unit, Kind kind, KeyedTable table) implements Change {
  /** What happened. */
  public enum Kind {
    /** The table has this schema from here on. */
    DESCRIBE,
    /** The rows that follow replace those that the stream put there before. */
    LOAD,
    /** A partition has left its parent, and its rows with it. */
    DETACH,
    TRUNCATE
  }
}
