package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Origin;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Unit;

/** The cursor after the last released unit, and which records may move it. */
final class Frontier {
  private final Facts facts;
  private final boolean mayReplace;
  private Cursor cursor;

  Frontier(Cursor cursor, Facts facts, boolean mayReplace) {
    this.cursor = cursor;
    this.facts = facts;
    this.mayReplace = mayReplace;
  }

  Cursor cursor() {
    return cursor;
  }

  void pass(Unit unit) {
    cursor = cursor.after(unit);
  }

  /** Whether the unit will never be needed: it is applied, or is of a history that was left. */
  boolean isBehind(Unit unit) {
    return cursor.place(unit, mayReplace) == Cursor.Place.BEHIND
        || (unit.run() < cursor.run() && diverges(unit.stream(), unit.run(), unit.to().lsn()));
  }

  boolean isNext(Unit unit) {
    return cursor.place(unit, mayReplace) == Cursor.Place.NEXT;
  }

  /** Whether the record is of the next unit, and everything that it refers to is known. */
  boolean admits(Stamp stamp) {
    Unit unit = stamp.unit();
    if (!isNext(unit) || (stamp.shape() != 0 && facts.shape(stamp.shape()) == null)) {
      return false;
    }
    return unit.run() == cursor.run()
        || (facts.origin(unit.run()) != null && !hasLeft(unit.stream(), unit.run()));
  }

  /** Whether a later run reads from a server that lacks something already released. */
  boolean hasLeft(long stream, long run) {
    return run > cursor.run() && diverges(stream, run, cursor.position().lsn());
  }

  private boolean diverges(long stream, long run, long lsn) {
    Origin applied = facts.origin(cursor.run());
    Origin other = facts.origin(run);
    return cursor.continuesWith(stream)
        && applied != null
        && other != null
        && !other.sharesHistory(applied, lsn);
  }
}
