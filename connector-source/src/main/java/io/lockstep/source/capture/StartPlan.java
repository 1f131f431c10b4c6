package io.lockstep.source.capture;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.wal.ReplicationSlot;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** How a source epoch starts. {@link #choose} does no I/O. */
public sealed interface StartPlan {
  /** Continue a generation from this offset. */
  record Resume(SourceOffset offset) implements StartPlan {}

  /**
   * Begin a generation with no load, at the slot's position or at {@code leastLsn} if that is
   * further. A missing slot is created.
   */
  record Adopt(long leastLsn) implements StartPlan {}

  /**
   * What another connector of this name has stored about the slot.
   *
   * @param lsn Kafka has its records of every commit before this, or 0
   * @param loaded whether it has no snapshot left to take
   */
  record Predecessor(long lsn, boolean loaded) {}

  /**
   * Take a snapshot for an initial load, after dropping the slot if it is lost.
   *
   * @param interrupted the load to go on with if its tables allow that, in place of a new
   *     generation
   */
  record Load(boolean dropsSlot, SlotNotes.@Nullable LoadNote interrupted) implements StartPlan {}

  record Refuse(String message) implements StartPlan {}

  /**
   * The inputs of {@link #choose}.
   *
   * @param firstEpoch whether this task has not started an epoch before
   * @param latest the task's latest offset, or else the stored one
   * @param noted what the WAL says of the latest load
   */
  record Situation(
      SourceConfig.SnapshotMode mode,
      boolean firstEpoch,
      @Nullable SourceOffset latest,
      SlotNotes.@Nullable LoadNote noted,
      String slotName,
      ReplicationSlot.@Nullable Slot slot,
      ServerIdentity server,
      long walEnd) {}

  /** Goes on where a predecessor was, until this connector has an offset of its own that counts. */
  static StartPlan choose(Situation now, @Nullable Predecessor before) {
    SourceOffset latest = now.latest();
    boolean takesOver =
        before != null
            && before.loaded()
            && now.mode() != SourceConfig.SnapshotMode.ALWAYS
            && (latest == null
                || (latest.generation() == CommitUnit.ADOPTED
                    && latest.phase() == SourceOffset.Phase.LOADING));
    if (before == null || !takesOver) {
      return choose(now);
    } else if (now.slot() != null && !now.slot().lost() && before.lsn() <= now.walEnd()) {
      return new Adopt(before.lsn());
    }
    return now.mode() == SourceConfig.SnapshotMode.WHEN_NEEDED
        ? open(now)
        : new Refuse(
            "The connector that had this name stopped at %s, and slot %s does not have the changes since. Check slot.name, or set snapshot.mode=when_needed to take a new snapshot."
                .formatted(Lsn.format(before.lsn()), now.slotName()));
  }

  static StartPlan choose(Situation now) {
    SourceOffset latest = now.latest();
    if (now.mode() == SourceConfig.SnapshotMode.ALWAYS && now.firstEpoch()) {
      return open(now);
    }
    if (latest == null || latest.phase() == SourceOffset.Phase.LOADING) {
      SlotNotes.LoadNote noted = now.noted();
      if (noted == null || (latest != null && noted.offset().generation() < latest.generation())) {
        return open(now);
      }
      if (noted.offset().phase() != SourceOffset.Phase.LOADING) {
        return new Resume(noted.offset());
      }
      return noted.plan().isEmpty() || obstacle(now, noted.offset()) != null
          ? open(now)
          : new Load(false, noted);
    }
    String obstacle = obstacle(now, latest);
    if (obstacle == null) {
      return new Resume(latest);
    }
    return now.mode() == SourceConfig.SnapshotMode.WHEN_NEEDED
        ? open(now)
        : new Refuse(
            "The stream cannot go on from %s: %s. To load everything again, run lockstep restart --load. Or reset this connector's offsets (or set snapshot.mode=when_needed), and set load.existing.rows=replace on the sink."
                .formatted(latest.position(), obstacle));
  }

  private static StartPlan open(Situation now) {
    boolean lost = now.slot() != null && now.slot().lost();
    if (now.mode() != SourceConfig.SnapshotMode.NO_DATA) {
      return new Load(lost, null);
    }
    return lost
        ? new Refuse(
            "The server has invalidated slot %s, so it cannot be taken over. Use snapshot.mode=initial."
                .formatted(now.slotName()))
        : new Adopt(0);
  }

  private static @Nullable String obstacle(Situation now, SourceOffset offset) {
    ServerIdentity then =
        new ServerIdentity(offset.epoch(), offset.system(), offset.timeline(), Map.of());
    if (!now.server().sharesHistory(then, offset.position().lsn())
        || now.walEnd() < offset.position().lsn()) {
      return "the source's history does not include that point, so it failed over, was restored or is another server";
    }
    if (now.slot() == null) {
      return "slot " + now.slotName() + " is gone, and with it the changes since";
    }
    return now.slot().lost()
        ? "the server has invalidated slot " + now.slotName() + " (see max_slot_wal_keep_size)"
        : null;
  }
}
