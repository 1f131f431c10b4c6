package io.lockstep.source.wal;

/**
 * Chooses where each query on a backlog ends. A query decodes the WAL again from the slot's {@code
 * restart_lsn}, so pieces grow; the first is small, so that sending starts soon. The server keeps a
 * query's whole result in a temporary file, so they stay bounded.
 */
final class BulkPieces {
  private static final long MOST_PIECE_BYTES = 256L << 20;

  /** The most WAL that a piece's transactions can have begun in, which bounds a large one too. */
  private static final long MOST_SPAN_BYTES = 1L << 30;

  private static final int GROWTH = 3;

  /** A piece is not worth a query if that first reads this many times as much again. */
  private static final int MOST_REREAD = 4;

  private final long least;
  private long size;

  BulkPieces(long least) {
    this.least = least;
    this.size = Math.min(least, MOST_PIECE_BYTES);
  }

  /**
   * Where the next piece ends, or 0 if the rest is better streamed.
   *
   * @param small whether the transactions in progress at {@code position} are known to be small
   */
  long next(long restart, long position, long walEnd, boolean small) {
    long reread = position - restart;
    // restart_lsn moves once in 15 s of the source's time, so under fast writes it is far back.
    long wanted = Math.max(size, reread);
    size = Math.min(MOST_PIECE_BYTES, wanted * GROWTH);
    // A short rest is taken along.
    long end =
        Math.min(
            walEnd - position < 2 * wanted ? walEnd : position + wanted,
            (small ? position : restart) + MOST_SPAN_BYTES);
    return walEnd - position < least / 2 || end <= position || end - position < reread / MOST_REREAD
        ? 0
        : end;
  }
}
