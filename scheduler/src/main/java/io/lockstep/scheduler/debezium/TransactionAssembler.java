package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.RecordType;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Collects one transaction's events, through as many of its attempts as that takes. */
final class TransactionAssembler {
  private static final int REMEMBERED = 1 << 16;

  final ChunkBuilder builder;
  private final EventBuffers buffers;
  private final EndOffsetTracker endOffsets;
  private final RestartDeduplicator deduplicator =
      new RestartDeduplicator(this::passOn, this::damaged);

  /** Whether events may be lacking, because another sink applied them or they are to be skipped. */
  private final boolean lenient;

  private final boolean skipped;

  /** How many events it has, by an END that counted from its first; or -1. */
  private long promised;

  // The numbering that is being followed.
  private DeliveryAttempt attempt;
  private @Nullable DeliveryAttempt reviewed;
  private long since;
  private long restartedAt;
  private long count;
  private long taken;

  private @Nullable DebeziumEvent firstHalf;

  /**
   * The latest events, by order. A restart with no new BEGIN may count differently, which shows
   * only as two events with one order.
   */
  private long[] digests = new long[4];

  /** Whether such events must be waited for: after a key change, or a restart that is known of. */
  private boolean doubtful;

  private DebeziumEvent.@Nullable Place last;

  TransactionAssembler(
      ChunkBuilder builder,
      DeliveryAttempt attempt,
      EventBuffers buffers,
      EndOffsetTracker endOffsets,
      boolean overlapsOtherSink,
      boolean skipped) {
    this.builder = builder;
    this.attempt = attempt;
    this.buffers = buffers;
    this.endOffsets = endOffsets;
    this.skipped = skipped;
    this.lenient = overlapsOtherSink || skipped;
    this.count = attempt.end == null ? -1 : attempt.end.count();
    this.promised = count;
    this.since = attempt.hasBegin() ? attempt.first.millis() : Long.MIN_VALUE;
  }

  DeliveryAttempt attempt() {
    return attempt;
  }

  /** The place of the latest event that was passed on. */
  DebeziumEvent.@Nullable Place last() {
    return last;
  }

  boolean isLenient() {
    return lenient;
  }

  /** The last moment of the attempt. Until a later one is known, events after its END must wait. */
  private long until() {
    return Math.max(
        restartedAt - 1, attempt.end != null ? attempt.end.millis() : attempt.cutAt - 1);
  }

  private boolean isCurrent(DebeziumEvent event) {
    return event.millis() >= since && event.millis() <= until();
  }

  private boolean isClear(long delay) {
    return endOffsets.isClearAfter(attempt.readAt + delay, attempt.first.partition());
  }

  /** Uses one event, and says whether there was one to use. */
  boolean step() {
    for (EventBuffers.Buffer buffer : buffers.headedBy(attempt.xid())) {
      DebeziumEvent event = buffer.head();
      long order = event.place().order();
      if (event.millis() < since || (isCurrent(event) && order <= taken)) {
        if (isCurrent(event)
            && !lenient
            && order > taken - digests.length
            && digests[slot(order)] != event.digest()) {
          damaged("the connector restarted inside it, and gave two events the number " + order);
        }
        buffers.remove(buffer);
        return true;
      }
      if (isCurrent(event) && count >= 0 && order > count) {
        damaged(
            "the connector restarted inside it, and it has an event that its END did not count");
      }
      // Rows that a snapshot read before a truncate must be applied before it.
      if (isCurrent(event)
          && order == taken + 1
          && taken != count
          && (event.op() != RecordType.TRUNCATE || isClear(0))) {
        take(buffer);
        return true;
      }
    }
    return false;
  }

  private int slot(long order) {
    return (int) ((order - 1) % digests.length);
  }

  private void take(EventBuffers.Buffer buffer) {
    DebeziumEvent event = buffer.head();
    if (event.place().isAfter(buffer.furthest)) {
      buffer.furthest = event.place();
    }
    taken = event.place().order();
    doubtful |= event.op() == RecordType.OLD_KEY;
    if (taken > digests.length && digests.length < REMEMBERED) {
      digests = Arrays.copyOf(digests, digests.length * 4);
    }
    digests[slot(taken)] = event.digest();
    deduplicator.add(buffers.remove(buffer));
  }

  private void passOn(DebeziumEvent event) {
    last = event.place();
    if (firstHalf != null
        && event.op() == RecordType.NEW_KEY
        && firstHalf.place().lsn() == event.place().lsn()) {
      builder.add(firstHalf, RecordType.OLD_KEY);
      builder.add(event, RecordType.NEW_KEY);
      firstHalf = null;
      return;
    }
    endKeyChange();
    if (event.op() == RecordType.OLD_KEY) {
      firstHalf = event;
    } else {
      builder.add(event, event.op() == RecordType.NEW_KEY ? RecordType.INSERT : event.op());
    }
  }

  private void endKeyChange() {
    if (firstHalf != null) {
      if (!lenient) {
        damaged(
            "the connector restarted inside a key change of %s, and lost the row with the new key"
                .formatted(firstHalf.partition().topic()));
      }
      builder.add(firstHalf, RecordType.DELETE);
      firstHalf = null;
    }
  }

  /** Whether the transaction is whole. Call it when no step is possible. */
  boolean finish() {
    if (taken != count || (doubtful && (!attempt.equals(reviewed) || !isClear(0)))) {
      return false;
    }
    long events = deduplicator.end();
    endKeyChange();
    if (!lenient && promised >= 0 && events != promised) {
      damaged("its END counts " + promised + " events, and its parts add up to " + events);
    }
    return true;
  }

  /** When no step is possible: goes on in some other way, if there is one by now. */
  boolean tryAnotherWay(boolean stalled) {
    if (review()) {
      return true;
    }
    DeliveryAttempt next = successor();
    if (taken == count || waitsForTruncate()) {
      return false;
    }
    if (((stalled || attempt.next != null) && search()) || countOn(next)) {
      return true;
    }
    if (next != null && !endOffsets.isClearAfter(next.readAt, next.first.partition())) {
      return false;
    }
    if (skipped && search()) {
      return true;
    }
    if (lenient && isClear(EndOffsetTracker.SETTLE_MILLIS)) {
      DebeziumEvent lowest = lowest();
      if (lowest != null && (count < 0 || lowest.place().order() <= count)) {
        taken = lowest.place().order() - 1;
        return true;
      } else if (next == null) {
        taken = count;
        return true;
      }
    } else if (lenient) {
      return false;
    }
    if (next == null || (next.end == null && next.next == null)) {
      return false;
    }
    renumber(next);
    return true;
  }

  /**
   * Takes in the events of a later run that went on with this numbering, if there may have been
   * one.
   */
  private boolean countOn(@Nullable DeliveryAttempt next) {
    DeliveryAttempt later = attempt.next;
    if (next != null && !next.hasBegin()) {
      attempt = next;
      count = count >= 0 ? count : next.first.count();
      restartedAt = next.first.millis();
    } else if (later != null
        && count >= 0
        && !lenient
        && later.hasBegin()
        && restartedAt < later.first.millis()
        && endOffsets.isClearAfter(later.readAt, later.first.partition())) {
      // It may have filled the hole, and crashed before it wrote a marker.
      restartedAt = later.first.millis();
      buffers.reviewAll();
    } else {
      return false;
    }
    doubtful = true;
    return true;
  }

  private void renumber(DeliveryAttempt next) {
    deduplicator.renumber(next.followsEmptyEnd, lenient ? null : lowest());
    attempt = next;
    since = next.first.millis();
    restartedAt = since;
    count = next.end == null ? -1 : next.end.count();
    promised = promised < 0 && !next.followsEmptyEnd ? count : promised;
    taken = 0;
    doubtful = true;
  }

  /**
   * The attempt that may have what this one lacks. After an END, one that counts nothing may only
   * show that the connector had gone further, so it is followed only if the total can be checked.
   */
  @Nullable DeliveryAttempt successor() {
    if (count < 0) {
      return attempt.next;
    }
    TransactionMarker end = attempt.next == null ? null : attempt.next.anyEnd();
    boolean checkable = promised >= 0 && !lenient;
    return end == null || skipped || (end.count() == 0 && !checkable) ? null : attempt.next;
  }

  /** Drops the dead runs' events that came to the front before this attempt began. */
  private boolean review() {
    if (attempt.equals(reviewed)) {
      return false;
    }
    reviewed = attempt;
    buffers.reviewAll();
    return true;
  }

  private boolean waitsForTruncate() {
    DebeziumEvent lowest = lowest();
    return lowest != null && lowest.place().order() == taken + 1;
  }

  /** Looks for the next event behind others. That is slow, and so is left until a stall. */
  private boolean search() {
    return buffers.bringForward(
        attempt.xid(), event -> isCurrent(event) && event.place().order() == taken + 1);
  }

  private @Nullable DebeziumEvent lowest() {
    DebeziumEvent lowest = null;
    for (EventBuffers.Buffer buffer : buffers.headedBy(attempt.xid())) {
      if (isCurrent(buffer.head())
          && (lowest == null || buffer.head().place().order() < lowest.place().order())) {
        lowest = buffer.head();
      }
    }
    return lowest;
  }

  /**
   * Whether a later transaction's event was written before this attempt ended, and so by a dead
   * run.
   */
  boolean outlives(DebeziumEvent event) {
    return event.place().xid() != attempt.xid() && event.millis() < until();
  }

  /**
   * When the connector last restarted inside this transaction, or 0. It will read again what it had
   * read by then.
   */
  long restartedAt() {
    return restartedAt;
  }

  String shortfall() {
    return "event " + (taken + 1) + (count < 0 ? "" : " of " + count);
  }

  private void damaged(String how) {
    if (!skipped) {
      throw DataLossErrors.to(builder.unit, how);
    }
  }
}
