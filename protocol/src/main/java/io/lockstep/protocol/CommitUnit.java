package io.lockstep.protocol;

/**
 * The smallest thing that a sink applies as a whole. The intervals {@code [from, to)} of one
 * epoch's units tile the WAL, which tells a sink what is next, what is a duplicate and what is
 * missing.
 *
 * @param generation when the initial load began, by the source's clock; or {@link #ADOPTED}
 * @param epoch when the source last connected; a unit's records all come from one epoch
 * @param xid the source's transaction id, or 0
 * @param micros when the unit was committed or made, in microseconds since 1970
 */
public record CommitUnit(
    long generation,
    long epoch,
    Kind kind,
    StreamPosition from,
    StreamPosition to,
    long xid,
    long micros) {
  /** The generation of a source that took over a slot with no load. It continues any other. */
  public static final long ADOPTED = 0;

  /** What a unit is for. The letters are part of the stamp's format. */
  public enum Kind {
    /** Opens a generation, and names the tables of its initial load. */
    START('S'),
    /** Rows of the initial load. */
    SNAPSHOT_CHUNK('P'),
    /**
     * Lets an interrupted load go on from a later snapshot. It empties some tables, and deletes the
     * rows with some keys if the target has them.
     */
    CATCH_UP('C'),
    /** Ends the initial load. */
    LOADED('L'),
    /** Ends a load that was made for one sink, which goes on with the stream's own units. */
    HANDED_OVER('O'),
    /** Opens a generation that has no initial load. */
    JOIN('J'),
    TRANSACTION('T'),
    /** Replaces the rows of some tables. */
    RELOAD('R'),
    /** Changes no row. */
    HEARTBEAT('H');

    final char letter;

    Kind(char letter) {
      this.letter = letter;
    }
  }

  /** Where a transaction's commit record starts, which is the name that operators know it by. */
  public long commitLsn() {
    return to.lsn() - 1;
  }

  /** The unit's name in a message. */
  public String describe() {
    return switch (kind) {
      case TRANSACTION -> "transaction " + Lsn.format(commitLsn()) + " (xid " + xid + ")";
      case START, SNAPSHOT_CHUNK, CATCH_UP, LOADED, HANDED_OVER ->
          "the initial load at " + Lsn.format(from.lsn());
      case RELOAD -> "the reload at " + Lsn.format(from.lsn());
      case JOIN, HEARTBEAT -> "the stream at " + to;
    };
  }
}
