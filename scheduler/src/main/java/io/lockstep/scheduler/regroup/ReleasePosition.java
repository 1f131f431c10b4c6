package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.Stamp;

/** The progress after the last released unit, and which records may move it. */
final class ReleasePosition {
  private final StreamMetadata metadata;
  private final boolean mayReplace;
  private ApplyProgress progress;

  /** The epoch whose unit last moved the LSN. */
  private long leadingEpoch;

  ReleasePosition(ApplyProgress progress, StreamMetadata metadata, boolean mayReplace) {
    this.progress = progress;
    // The epoch of a sink's own load is later than the stream's, and overtakes none of those.
    this.leadingEpoch =
        progress.generation() == ApplyProgress.ANY_GENERATION ? 0 : progress.epoch();
    this.metadata = metadata;
    this.mayReplace = mayReplace;
  }

  ApplyProgress progress() {
    return progress;
  }

  void pass(CommitUnit unit) {
    if (unit.to().lsn() != progress.position().lsn()) {
      leadingEpoch = unit.epoch();
    }
    progress = progress.after(unit);
  }

  /** Whether a later epoch has supplied the last stretch of WAL. */
  boolean isOvertaken(long epoch) {
    return epoch < leadingEpoch;
  }

  /**
   * Whether the unit is never needed: it is released, or is on an abandoned timeline, or a later
   * epoch has taken its load over. That epoch leaves out rows which only its own later units bring.
   */
  boolean isBehind(CommitUnit unit) {
    return progress.place(unit, mayReplace) == ApplyProgress.Place.BEHIND
        || (unit.epoch() < progress.epoch()
            && (continuesLoad(unit) || diverges(unit.generation(), unit.epoch(), unit.to().lsn())));
  }

  private boolean continuesLoad(CommitUnit unit) {
    return progress.loading() && unit.generation() == progress.generation();
  }

  boolean isNext(CommitUnit unit) {
    return progress.place(unit, mayReplace) == ApplyProgress.Place.NEXT;
  }

  /** Whether the record is of the next unit, and everything that it refers to is known. */
  boolean admits(Stamp stamp) {
    CommitUnit unit = stamp.unit();
    if (!isNext(unit) || (stamp.schemaId() != 0 && metadata.schema(stamp.schemaId()) == null)) {
      return false;
    }
    // An epoch that streams cannot finish a load that another has taken to a later snapshot.
    if (continuesLoad(unit)
        && unit.to().lsn() != progress.position().lsn()
        && unit.kind() != CommitUnit.Kind.CATCH_UP) {
      return false;
    }
    for (long id : stamp.packedSchemaIds()) {
      if (metadata.schema(id) == null) {
        return false;
      }
    }
    return unit.epoch() == progress.epoch()
        || (metadata.server(unit.epoch()) != null && !hasLeft(unit.generation(), unit.epoch()));
  }

  /** Whether a later epoch reads from a server that lacks something already released. */
  boolean hasLeft(long generation, long epoch) {
    return epoch > progress.epoch() && diverges(generation, epoch, progress.position().lsn());
  }

  private boolean diverges(long generation, long epoch, long lsn) {
    ServerIdentity applied = metadata.server(progress.epoch());
    ServerIdentity other = metadata.server(epoch);
    return progress.continuesWith(generation)
        && applied != null
        && other != null
        && !other.sharesHistory(applied, lsn);
  }
}
