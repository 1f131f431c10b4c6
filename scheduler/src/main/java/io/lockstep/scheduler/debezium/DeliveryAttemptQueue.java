package io.lockstep.scheduler.debezium;

import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The delivery attempts read from the transaction topic and not yet applied, in its order. */
final class DeliveryAttemptQueue {
  private static final int ATTEMPT_BYTES = 240;

  private final ArrayDeque<DeliveryAttempt> queue = new ArrayDeque<>();
  private final Map<Long, DeliveryAttempt> latest = new HashMap<>();
  private @Nullable TransactionMarker newest;

  void add(TransactionMarker marker, long nowMillis) {
    DeliveryAttempt attempt = queue.peekLast();
    if (marker.endLsn() == 0
        || attempt == null
        || attempt.end != null
        || attempt.xid() != marker.xid()) {
      if (attempt != null) {
        attempt.cutAt = marker.millis();
      }
      attempt =
          new DeliveryAttempt(
              marker, newest != null && newest.endLsn() != 0 && newest.count() == 0);
      queue.add(attempt);
      DeliveryAttempt earlier = latest.put(marker.xid(), attempt);
      if (earlier != null) {
        earlier.next = attempt;
      }
    }
    attempt.end = marker.endLsn() == 0 ? null : marker;
    attempt.readAt = nowMillis;
    newest = marker;
  }

  /** The oldest attempt of a transaction that does not end before {@code lsn}. */
  @Nullable DeliveryAttempt first(long lsn) {
    for (DeliveryAttempt attempt = queue.peek(); attempt != null; attempt = queue.peek()) {
      TransactionMarker end = attempt.anyEnd();
      if (end == null || end.endLsn() > lsn) {
        return attempt;
      }
      removeThrough(attempt);
    }
    return null;
  }

  /** The first attempt that has an END after {@code lsn}. */
  Optional<DeliveryAttempt> firstEndingAfter(long lsn) {
    return queue.stream()
        .filter(attempt -> attempt.end != null && attempt.end.endLsn() > lsn)
        .findFirst();
  }

  void removeThrough(DeliveryAttempt last) {
    DeliveryAttempt removed;
    do {
      removed = queue.remove();
      latest.remove(removed.xid(), removed);
    } while (!removed.equals(last));
  }

  @Nullable TransactionMarker newest() {
    return newest;
  }

  long lowestOffset() {
    return queue.isEmpty() ? Long.MAX_VALUE : queue.element().first.offset();
  }

  long bytes() {
    return (long) queue.size() * ATTEMPT_BYTES;
  }
}
