package io.lockstep.protocol.stock;

import org.jspecify.annotations.Nullable;

/**
 * One time that the connector went through a transaction. A restart that cut it short leaves it no
 * END. A restart that went on counting where it had stopped leaves the next passage no BEGIN.
 */
final class Passage {
  final Marker first;

  /** Whether the marker before it ended a transaction that the connector had passed over. */
  final boolean followsEmptyEnd;

  @Nullable Marker end;

  /** When the marker after its own was written. */
  long cutAt = Long.MAX_VALUE;

  /** The same transaction's next passage. */
  @Nullable Passage next;

  /** When its latest marker was read, by the sink's clock. */
  long readAt;

  Passage(Marker first, boolean followsEmptyEnd) {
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
  @Nullable Marker anyEnd() {
    Passage passage = this;
    while (passage.end == null && passage.next != null) {
      passage = passage.next;
    }
    return passage.end;
  }
}
