package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.KafkaPartition;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Uses the partitions' end offsets to prove that a connector run has no more events. Debezium
 * resumes only from records that Kafka has acknowledged. So once every partition is read to an end
 * offset taken after a marker, all events of the runs before that marker's have been read.
 */
final class EndOffsetTracker {
  /**
   * How much later than a marker the records that were sent before it may reach other partitions.
   */
  static final long SETTLE_MILLIS = 2_000;

  private final EventBuffers buffers;
  private Map<KafkaPartition, Long> ends = Map.of();
  private long takenAt = Long.MIN_VALUE;
  private long wantedAfter = Long.MAX_VALUE;

  EndOffsetTracker(EventBuffers buffers) {
    this.buffers = buffers;
  }

  /**
   * Whether every partition but {@code except} has an event buffered, or is read to an end offset
   * taken after {@code millis}. Requests new end offsets if those in hand are older.
   */
  boolean isCaughtUpAsOf(long millis, @Nullable KafkaPartition except) {
    if (takenAt <= millis) {
      wantedAfter = Math.min(wantedAfter, millis);
      return false;
    }
    return unread(except).findAny().isEmpty();
  }

  Stream<KafkaPartition> unread(@Nullable KafkaPartition except) {
    return ends.keySet().stream()
        .filter(
            partition ->
                !partition.equals(except)
                    && !buffers.hasEventOrIsAtEnd(partition, ends.getOrDefault(partition, 0L)));
  }

  boolean isWanted(long nowMillis) {
    return nowMillis > wantedAfter;
  }

  void take(Map<KafkaPartition, Long> newEnds, long nowMillis) {
    ends = newEnds;
    takenAt = nowMillis;
    wantedAfter = Long.MAX_VALUE;
  }
}
