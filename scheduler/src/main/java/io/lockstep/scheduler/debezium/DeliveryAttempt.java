package io.lockstep.scheduler.debezium;

import org.jspecify.annotations.Nullable;

/**
 * One time that the connector went through a transaction. A restart that cut it short leaves it no
 * END. A restart that went on counting where it had stopped leaves the next attempt no BEGIN.
 */
final class DeliveryAttempt {
  final TransactionMarker first;

  /** Whether the marker before it ended a transaction that the connector had passed over. */
  final boolean followsEmptyEnd;

  @Nullable TransactionMarker end;

  /** When the marker after its own was written. */
  long cutAt = Long.MAX_VALUE;

  /** The same transaction's next attempt. */
  @Nullable DeliveryAttempt next;

  /** When its latest marker was read, by the sink's clock. */
  long readAt;

  DeliveryAttempt(TransactionMarker first, boolean followsEmptyEnd) {
    this.first = first;
    this.followsEmptyEnd = followsEmptyEnd;
  }

  long xid() {
    return first.xid();
  }

  boolean hasBegin() {
    return first.endLsn() == 0;
  }

  /** The transaction's first END from here on, if one has been read. */
  @Nullable TransactionMarker anyEnd() {
    DeliveryAttempt attempt = this;
    while (attempt.end == null && attempt.next != null) {
      attempt = attempt.next;
    }
    return attempt.end;
  }
}
