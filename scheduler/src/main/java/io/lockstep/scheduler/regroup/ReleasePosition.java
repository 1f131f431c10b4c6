package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.Stamp;

/** The cursor after the last released unit, and which records may move it. */
final class ReleasePosition {
  private final StreamMetadata metadata;
  private final boolean mayReplace;
  private ApplyProgress progress;

  ReleasePosition(ApplyProgress progress, StreamMetadata metadata, boolean mayReplace) {
    this.progress = progress;
    this.metadata = metadata;
    this.mayReplace = mayReplace;
  }

  ApplyProgress progress() {
    return progress;
  }

  void pass(CommitUnit unit) {
    progress = progress.after(unit);
  }

  /** Whether the unit will never be needed: it is applied, or is of a history that was left. */
  boolean isBehind(CommitUnit unit) {
    return progress.place(unit, mayReplace) == ApplyProgress.Place.BEHIND
        || (unit.run() < progress.run() && diverges(unit.stream(), unit.run(), unit.to().lsn()));
  }

  boolean isNext(CommitUnit unit) {
    return progress.place(unit, mayReplace) == ApplyProgress.Place.NEXT;
  }

  /** Whether the record is of the next unit, and everything that it refers to is known. */
  boolean admits(Stamp stamp) {
    CommitUnit unit = stamp.unit();
    if (!isNext(unit) || (stamp.shape() != 0 && metadata.schema(stamp.shape()) == null)) {
      return false;
    }
    return unit.run() == progress.run()
        || (metadata.server(unit.run()) != null && !hasLeft(unit.stream(), unit.run()));
  }

  /** Whether a later run reads from a server that lacks something already released. */
  boolean hasLeft(long stream, long run) {
    return run > progress.run() && diverges(stream, run, progress.position().lsn());
  }

  private boolean diverges(long stream, long run, long lsn) {
    ServerIdentity applied = metadata.server(progress.run());
    ServerIdentity other = metadata.server(run);
    return progress.continuesWith(stream)
        && applied != null
        && other != null
        && !other.sharesHistory(applied, lsn);
  }
}
