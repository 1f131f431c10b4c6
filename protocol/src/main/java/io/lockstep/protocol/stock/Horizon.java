package io.lockstep.protocol.stock;

import io.lockstep.protocol.Partition;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Proof that nothing more will come. Debezium resumes only from records that Kafka has
 * acknowledged, so once every partition is read to an end that was taken after a marker, all that
 * came before that marker's run is in hand.
 */
final class Horizon {
  /**
   * How much later than a marker the records that were sent before it may reach other partitions.
   */
  static final long SETTLE_MILLIS = 2_000;

  private final Lanes<?> lanes;
  private Map<Partition, Long> ends = Map.of();
  private long takenAt = Long.MIN_VALUE;
  private long wantedAfter = Long.MAX_VALUE;

  Horizon(Lanes<?> lanes) {
    this.lanes = lanes;
  }

  /**
   * Whether every partition but one has shown what it has, as of some moment after {@code millis}.
   */
  boolean isClearAfter(long millis, @Nullable Partition except) {
    if (takenAt <= millis) {
      wantedAfter = Math.min(wantedAfter, millis);
      return false;
    }
    return unread(except).findAny().isEmpty();
  }

  Stream<Partition> unread(@Nullable Partition except) {
    return ends.keySet().stream()
        .filter(
            partition ->
                !partition.equals(except)
                    && !lanes.hasShown(partition, ends.getOrDefault(partition, 0L)));
  }

  boolean isWanted(long nowMillis) {
    return nowMillis > wantedAfter;
  }

  void take(Map<Partition, Long> newEnds, long nowMillis) {
    ends = newEnds;
    takenAt = nowMillis;
    wantedAfter = Long.MAX_VALUE;
  }
}
