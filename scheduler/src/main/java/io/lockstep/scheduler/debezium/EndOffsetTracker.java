package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.KafkaPartition;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Proof that nothing more will come. Debezium resumes only from records that Kafka has
 * acknowledged, so once every partition is read to an end that was taken after a marker, all that
 * came before that marker's run is in hand.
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
   * Whether every partition but one has shown what it has, as of some moment after {@code millis}.
   */
  boolean isClearAfter(long millis, @Nullable KafkaPartition except) {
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
                    && !buffers.hasShown(partition, ends.getOrDefault(partition, 0L)));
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
