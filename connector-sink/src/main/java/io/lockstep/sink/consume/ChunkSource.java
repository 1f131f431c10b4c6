package io.lockstep.sink.consume;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Stamp;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.FlowControl;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Where a {@link StampedStreamReader} takes its chunks from: a layer over the regrouper, which may
 * release a unit sooner.
 */
public interface ChunkSource {
  @Nullable Chunk poll();

  /** Takes a record that is outside any unit. */
  default void accept(SinkRecord record, KafkaPartition partition, Stamp stamp) {}

  /**
   * Call after each round of records and polls. Returns whether it is keeping a chunk back, which
   * is then no stall.
   */
  default boolean review(long nowMillis) {
    return false;
  }

  /** Adds its own pauses to the regrouper's. */
  FlowControl adjust(FlowControl flow, boolean heldBack);

  default long bytes() {
    return 0;
  }

  default boolean isBusy() {
    return false;
  }

  default void close() {}
}
