package io.lockstep.protocol;

/**
 * A point in the stream. Every transaction whose commit record starts before {@code lsn} lies
 * behind it. {@code step} orders the units that take up no WAL: snapshot pieces and heartbeats.
 */
public record Position(long lsn, long step) implements Comparable<Position> {
  public static final Position ZERO = new Position(0, 0);

  public static Position at(long lsn) {
    return new Position(lsn, 0);
  }

  public Position nextStep() {
    return new Position(lsn, step + 1);
  }

  public boolean isBefore(Position other) {
    return compareTo(other) < 0;
  }

  @Override
  public int compareTo(Position other) {
    int byLsn = Long.compareUnsigned(lsn, other.lsn);
    return byLsn != 0 ? byLsn : Long.compare(step, other.step);
  }

  @Override
  public String toString() {
    return step == 0 ? Lsn.format(lsn) : Lsn.format(lsn) + "+" + step;
  }
}
