package io.lockstep.protocol;

/**
 * How far a sink has come.
 *
 * @param epoch the epoch whose unit brought it here
 * @param loading whether the initial load has yet to end
 */
public record ApplyProgress(long generation, long epoch, StreamPosition position, boolean loading) {
  /** A sink that has applied nothing. */
  public static final ApplyProgress NONE = new ApplyProgress(-1, 0, StreamPosition.ZERO, true);

  /**
   * The generation of a sink that a load of its own has brought to a position. Any continues it.
   */
  public static final long ANY_GENERATION = -2;

  /** Whether a unit is already applied, is the next to apply, or comes after a gap. */
  public enum Place {
    BEHIND,
    NEXT,
    AHEAD
  }

  /**
   * Where a unit lies. A newer generation takes over from an unfinished load at once, and from a
   * finished one only if {@code mayReplace}.
   */
  public Place place(CommitUnit unit, boolean mayReplace) {
    boolean loadsAgain =
        generation == ANY_GENERATION
            && unit.kind() == CommitUnit.Kind.START
            && position.isBefore(unit.from());
    if (continuesWith(unit.generation()) && !loadsAgain) {
      if (!position.isBefore(unit.to())) {
        return Place.BEHIND;
      }
      return position.isBefore(unit.from()) ? Place.AHEAD : Place.NEXT;
    }
    if (unit.generation() != CommitUnit.ADOPTED && unit.generation() < generation) {
      return Place.BEHIND;
    }
    boolean opens =
        unit.kind() == CommitUnit.Kind.START
            ? loading || mayReplace
            : unit.kind() == CommitUnit.Kind.JOIN && equals(NONE);
    return opens ? Place.NEXT : Place.AHEAD;
  }

  /** Whether that generation's positions are comparable with this progress's. */
  public boolean continuesWith(long otherGeneration) {
    return otherGeneration == generation
        || generation == ANY_GENERATION
        || (otherGeneration == CommitUnit.ADOPTED && !loading);
  }

  /** Whether this is at or past that position, in a generation that is comparable with it. */
  public boolean isAtOrPast(long otherGeneration, StreamPosition other) {
    return continuesWith(otherGeneration) && !position.isBefore(other);
  }

  public ApplyProgress after(CommitUnit unit) {
    boolean stillLoading =
        switch (unit.kind()) {
          case START -> true;
          case LOADED, HANDED_OVER, JOIN -> false;
          default -> loading;
        };
    return new ApplyProgress(
        unit.kind() == CommitUnit.Kind.HANDED_OVER
            ? ANY_GENERATION
            : Math.max(generation, unit.generation()),
        unit.epoch(),
        unit.to(),
        stillLoading);
  }

  /** Whether this progress is at or past {@code other}. A newer generation counts as past. */
  public boolean hasReached(ApplyProgress other) {
    boolean comparable =
        generation == other.generation || Math.min(generation, other.generation) == ANY_GENERATION;
    return comparable ? !position.isBefore(other.position) : generation > other.generation;
  }
}
