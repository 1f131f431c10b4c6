package io.lockstep.scheduler.debezium;

import org.jspecify.annotations.Nullable;

/**
 * One try by Debezium at sending a transaction. It has no END if a restart cut it short, and no
 * BEGIN if it continues the {@code total_order} of the attempt before the restart.
 */
final class DeliveryAttempt {
  final TransactionMarker first;

  /** Whether the previous marker is an END with no events, of a transaction Debezium skipped. */
  final boolean followsEmptyEnd;

  @Nullable TransactionMarker end;

  /** The Kafka timestamp of the next attempt's first marker, which bounds one with no END. */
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
