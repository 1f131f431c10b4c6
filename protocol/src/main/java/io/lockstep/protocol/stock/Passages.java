package io.lockstep.protocol.stock;

import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What has been read of the transaction topic and is not yet applied, in its order. */
final class Passages {
  private static final int PASSAGE_BYTES = 240;

  private final ArrayDeque<Passage> queue = new ArrayDeque<>();
  private final Map<Long, Passage> latest = new HashMap<>();
  private @Nullable Marker newest;

  void add(Marker marker, long nowMillis) {
    Passage passage = queue.peekLast();
    if (marker.endLsn() == 0
        || passage == null
        || passage.end != null
        || passage.xid() != marker.xid()) {
      if (passage != null) {
        passage.cutAt = marker.millis();
      }
      passage = new Passage(marker, newest != null && newest.endLsn() != 0 && newest.count() == 0);
      queue.add(passage);
      Passage earlier = latest.put(marker.xid(), passage);
      if (earlier != null) {
        earlier.next = passage;
      }
    }
    passage.end = marker.endLsn() == 0 ? null : marker;
    passage.readAt = nowMillis;
    newest = marker;
  }

  /** The oldest passage of a transaction that does not end before {@code lsn}. */
  @Nullable Passage first(long lsn) {
    for (Passage passage = queue.peek(); passage != null; passage = queue.peek()) {
      Marker end = passage.anyEnd();
      if (end == null || end.endLsn() > lsn) {
        return passage;
      }
      removeThrough(passage);
    }
    return null;
  }

  /** The first passage that has an END after {@code lsn}. */
  Optional<Passage> firstEndingAfter(long lsn) {
    return queue.stream()
        .filter(passage -> passage.end != null && passage.end.endLsn() > lsn)
        .findFirst();
  }

  void removeThrough(Passage last) {
    Passage removed;
    do {
      removed = queue.remove();
      latest.remove(removed.xid(), removed);
    } while (!removed.equals(last));
  }

  @Nullable Marker newest() {
    return newest;
  }

  long lowestOffset() {
    return queue.isEmpty() ? Long.MAX_VALUE : queue.element().first.offset();
  }

  long bytes() {
    return (long) queue.size() * PASSAGE_BYTES;
  }
}
