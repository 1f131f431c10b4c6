package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.RecordType;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Collects one transaction's events by {@code total_order}, across as many delivery attempts as
 * Debezium's restarts caused. Kafka timestamps tell the connector runs apart. The restart cases:
 *
 * <ul>
 *   <li>The new run writes no BEGIN and continues the numbering. Its events fill the gaps, and
 *       duplicates are dropped ({@link #continueNumbering}).
 *   <li>The new run writes a BEGIN and counts from 1, from the first event or from midway. {@link
 *       RestartDeduplicator} joins the numberings ({@link #renumber}).
 *   <li>A run fills a gap, and crashes before it writes a marker. Its events are accepted up to the
 *       next BEGIN ({@link #continueNumbering}).
 *   <li>An event with no key is sent again to another partition, behind later events ({@link
 *       #search}).
 *   <li>A dead run left events of later transactions. They are dropped, since the new run sends
 *       them again ({@link #isFromDeadRun}).
 *   <li>Two different events get one number, the END's count does not match, or a key change loses
 *       its new row. The stream stops, unless the transaction is to be skipped.
 * </ul>
 */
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

  /** The transaction's event count, from an END that counted from its first event; or -1. */
  private long promised;

  // The delivery attempt whose total_order is being followed.
  private DeliveryAttempt attempt;
  private @Nullable DeliveryAttempt reviewed;
  private long since;
  private long restartedAt;
  private long count;
  private long taken;

  private @Nullable DebeziumEvent firstHalf;

  /**
   * Digests of the latest events, by {@code total_order}. A restart with no new BEGIN may count
   * differently, which shows only as two events with one number.
   */
  private long[] digests = new long[4];

  /**
   * Whether {@link #finish} must first read to the end offsets, to catch a misnumbered event. Set
   * by a key change or a known restart.
   */
  private boolean mustReadToEnd;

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

  /** The attempt's last Kafka timestamp. Later events wait until a later attempt is known. */
  private long until() {
    return Math.max(
        restartedAt - 1, attempt.end != null ? attempt.end.millis() : attempt.cutAt - 1);
  }

  private boolean isCurrent(DebeziumEvent event) {
    return event.millis() >= since && event.millis() <= until();
  }

  private boolean isClear(long delay) {
    return endOffsets.isCaughtUpAsOf(attempt.readAt + delay, attempt.first.partition());
  }

  /** Takes the next event or drops a duplicate, and says whether it did either. */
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
    mustReadToEnd |= event.op() == RecordType.OLD_KEY;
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
    if (taken != count || (mustReadToEnd && (!attempt.equals(reviewed) || !isClear(0)))) {
      return false;
    }
    long events = deduplicator.end();
    endKeyChange();
    if (!lenient && promised >= 0 && events != promised) {
      damaged("its END counts " + promised + " events, and its parts add up to " + events);
    }
    return true;
  }

  /**
   * Call when {@link #step} finds nothing. Tries each restart case in turn, and says whether one
   * applied.
   */
  boolean tryAnotherWay(boolean stalled) {
    if (review()) {
      return true;
    }
    DeliveryAttempt next = successor();
    if (taken == count || waitsForTruncate()) {
      return false;
    }
    if (((stalled || attempt.next != null) && search()) || continueNumbering(next)) {
      return true;
    }
    if (next != null && !endOffsets.isCaughtUpAsOf(next.readAt, next.first.partition())) {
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

  /** Accepts the events of a later connector run that may have continued this numbering. */
  private boolean continueNumbering(@Nullable DeliveryAttempt next) {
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
        && endOffsets.isCaughtUpAsOf(later.readAt, later.first.partition())) {
      // A connector run may have sent the missing event, and crashed before it wrote a marker.
      restartedAt = later.first.millis();
      buffers.reviewAll();
    } else {
      return false;
    }
    mustReadToEnd = true;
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
    mustReadToEnd = true;
  }

  /**
   * The next attempt, if it may have the missing events. After an END, an attempt that counts no
   * events may only show that the connector had gone further, so it is followed only if the total
   * can be checked.
   */
  @Nullable DeliveryAttempt successor() {
    if (count < 0) {
      return attempt.next;
    }
    TransactionMarker end = attempt.next == null ? null : attempt.next.anyEnd();
    boolean checkable = promised >= 0 && !lenient;
    return end == null || skipped || (end.count() == 0 && !checkable) ? null : attempt.next;
  }

  /** Once for each attempt, drops the events of dead connector runs that head the buffers. */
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
   * Whether the event is a later transaction's, but was written before this attempt ended. A dead
   * connector run wrote it, so it will be sent again.
   */
  boolean isFromDeadRun(DebeziumEvent event) {
    return event.place().xid() != attempt.xid() && event.millis() < until();
  }

  /**
   * When the connector last restarted inside this transaction, or 0. It sends the snapshot rows
   * from before then again.
   */
  long restartedAt() {
    return restartedAt;
  }

  String shortfall() {
    return "event " + (taken + 1) + (count < 0 ? "" : " of " + count);
  }

  private void damaged(String how) {
    if (!skipped) {
      throw DataLossErrors.inTransaction(builder.unit, how);
    }
  }
}
