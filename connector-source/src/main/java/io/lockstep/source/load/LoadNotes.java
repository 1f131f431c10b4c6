package io.lockstep.source.load;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.publish.OffsetTracker;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.time.Clock;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Writes to the WAL how much of an unfinished load Kafka has, for a later epoch to go on from.
 * Connect stores offsets too seldom for that. The capture thread owns it.
 */
public final class LoadNotes {
  private static final Duration LEAST_INTERVAL = Duration.ofSeconds(1);

  /** How much WAL the notes may take each second. */
  private static final int BYTES_A_SECOND = 10_000;

  private final SlotNotes notes;
  private final OffsetTracker offsets;
  private final Clock.Timer timer;

  /** The plan for the next note, or empty if none is to be written. */
  private String plan = "";

  private @Nullable SourceOffset noted;

  /** Whether a later epoch would find a note with the plan. */
  private boolean resumable;

  /** The offset to note next, and where the heartbeat with its watermark ended. */
  private @Nullable SourceOffset candidate;

  private StreamPosition candidateSentAt = StreamPosition.ZERO;

  public LoadNotes(SlotNotes notes, OffsetTracker offsets, Clock clock) {
    this.notes = notes;
    this.offsets = offsets;
    this.timer = clock.timer();
  }

  /** Cancels the notes of earlier loads. Call it before anything of a new one is sent. */
  void begin() throws SQLException {
    noted = requireNonNull(offsets.latest());
    notes.write(new SlotNotes.LoadNote(noted, ""));
  }

  /** Lets later notes carry the plan. Call it once every table is announced. */
  void allow(LoadPlan allowed) {
    plan = allowed.write();
  }

  /**
   * Makes an earlier epoch's load this one's, so that the earlier one's further notes do not count.
   * Returns false if no note can be written.
   */
  public boolean takeOver(SlotNotes.LoadNote note, long epoch) throws SQLException {
    noted = note.offset().inEpoch(epoch);
    plan = note.plan();
    return write(noted);
  }

  private boolean write(SourceOffset offset) throws SQLException {
    boolean written = notes.write(new SlotNotes.LoadNote(offset, plan));
    resumable |= written;
    plan = written ? plan : "";
    return written;
  }

  /**
   * Call after each heartbeat. An offset is noted only once Kafka also has its watermark, since a
   * sink takes a gap between watermarks for a loss.
   */
  void onHeartbeat(StreamPosition sentAt) throws SQLException {
    SourceOffset delivered = requireNonNull(offsets.latest());
    StreamPosition last = requireNonNull(noted).position();
    if (plan.isEmpty() || delivered.position().isBefore(candidateSentAt)) {
      return;
    }
    if (candidate != null
        && candidate.position().lsn() == last.lsn()
        && last.isBefore(candidate.position())
        && timer.isDue()) {
      noted = candidate;
      write(candidate);
      timer.restart(LEAST_INTERVAL.multipliedBy(plan.length() / BYTES_A_SECOND));
    }
    candidate = delivered;
    candidateSentAt = sentAt;
  }

  /**
   * Says that no later epoch may go on with this load. Call it before a range is passed over
   * unread.
   */
  void giveUp() throws SQLException {
    plan = "";
    if (resumable && !write(requireNonNull(noted))) {
      throw new SQLTransientException("A note can no longer be written to the WAL");
    }
    resumable = false;
  }
}
