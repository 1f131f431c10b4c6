package io.lockstep.protocol;

/**
 * How far a sink has come.
 *
 * @param run the run whose unit brought it here
 * @param loading whether the initial load has yet to end
 */
public record Cursor(long stream, long run, Position position, boolean loading) {
  /** A sink that has applied nothing. */
  public static final Cursor NONE = new Cursor(-1, 0, Position.ZERO, true);

  /** Where a unit lies, seen from a cursor. */
  public enum Place {
    BEHIND,
    NEXT,
    AHEAD
  }

  /**
   * Where a unit lies. A newer stream takes over from an unfinished load at once, and from a
   * finished one only if {@code mayReplace}.
   */
  public Place place(Unit unit, boolean mayReplace) {
    if (continuesWith(unit.stream())) {
      if (!position.isBefore(unit.to())) {
        return Place.BEHIND;
      }
      return position.isBefore(unit.from()) ? Place.AHEAD : Place.NEXT;
    }
    if (unit.stream() != Unit.ADOPTED && unit.stream() < stream) {
      return Place.BEHIND;
    }
    boolean opens =
        unit.kind() == Unit.Kind.START
            ? loading || mayReplace
            : unit.kind() == Unit.Kind.JOIN && equals(NONE);
    return opens ? Place.NEXT : Place.AHEAD;
  }

  /** Whether that stream's positions are comparable with this cursor's. */
  public boolean continuesWith(long otherStream) {
    return otherStream == stream || (otherStream == Unit.ADOPTED && !loading);
  }

  /**
   * Whether it has come to that position, in a stream whose positions are comparable with its own.
   */
  public boolean isAtOrPast(long otherStream, Position other) {
    return continuesWith(otherStream) && !position.isBefore(other);
  }

  public Cursor after(Unit unit) {
    boolean stillLoading =
        switch (unit.kind()) {
          case START -> true;
          case LOADED, JOIN -> false;
          default -> loading;
        };
    return new Cursor(Math.max(stream, unit.stream()), unit.run(), unit.to(), stillLoading);
  }

  /** Whether a sink that is here has been at {@code other}. */
  public boolean hasReached(Cursor other) {
    return stream != other.stream ? stream > other.stream : !position.isBefore(other.position);
  }
}
