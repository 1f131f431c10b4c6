package io.lockstep.protocol;

/**
 * A point in the stream. Every transaction whose commit record starts before {@code lsn} lies
 * behind it. {@code sequence} orders the units that take up no WAL: snapshot chunks and heartbeats.
 */
public record StreamPosition(long lsn, long sequence) implements Comparable<StreamPosition> {
  public static final StreamPosition ZERO = new StreamPosition(0, 0);

  /** The sequence at which an initial load ends, however many snapshot chunks it had. */
  static final long LOADED_SEQUENCE = 1L << 40;

  public static StreamPosition at(long lsn) {
    return new StreamPosition(lsn, 0);
  }

  /**
   * Where a share of an initial load, from 0 to 1, ends. The last hundredth is left for the units
   * that follow.
   */
  public static StreamPosition inLoad(long lsn, double share) {
    return new StreamPosition(lsn, (long) (0.99 * share * LOADED_SEQUENCE));
  }

  public StreamPosition nextSequence() {
    return new StreamPosition(lsn, sequence + 1);
  }

  /** In an initial load: the share of it, from 0 to 1, that lies behind this. */
  public double loadedShare() {
    return (double) sequence / LOADED_SEQUENCE;
  }

  public boolean isBefore(StreamPosition other) {
    return compareTo(other) < 0;
  }

  @Override
  public int compareTo(StreamPosition other) {
    int byLsn = Long.compareUnsigned(lsn, other.lsn);
    return byLsn != 0 ? byLsn : Long.compare(sequence, other.sequence);
  }

  @Override
  public String toString() {
    return sequence == 0 ? Lsn.format(lsn) : Lsn.format(lsn) + "+" + sequence;
  }
}
