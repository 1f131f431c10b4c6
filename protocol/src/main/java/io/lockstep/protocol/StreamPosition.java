package io.lockstep.protocol;

/**
 * A point in the stream. Every transaction whose commit record starts before {@code lsn} lies
 * behind it. {@code step} orders the units that take up no WAL: snapshot pieces and heartbeats.
 */
public record StreamPosition(long lsn, long step) implements Comparable<StreamPosition> {
  public static final StreamPosition ZERO = new StreamPosition(0, 0);

  public static StreamPosition at(long lsn) {
    return new StreamPosition(lsn, 0);
  }

  public StreamPosition nextStep() {
    return new StreamPosition(lsn, step + 1);
  }

  public boolean isBefore(StreamPosition other) {
    return compareTo(other) < 0;
  }

  @Override
  public int compareTo(StreamPosition other) {
    int byLsn = Long.compareUnsigned(lsn, other.lsn);
    return byLsn != 0 ? byLsn : Long.compare(step, other.step);
  }

  @Override
  public String toString() {
    return step == 0 ? Lsn.format(lsn) : Lsn.format(lsn) + "+" + step;
  }
}
