package io.lockstep.source.publish;

import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Position;
import io.lockstep.protocol.Receipt;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** The records of a stretch of units, counted until Kafka has acknowledged them all. */
final class Window {
  private final Position from;
  private final Map<TopicPartition, Long> lastOffsets = new HashMap<>();
  private long acknowledged;

  // Only the capture thread touches these two.
  long sent;
  @Nullable SourceOffset end;

  Window(Position from) {
    this.from = from;
  }

  synchronized void acknowledge(RecordMetadata metadata) {
    lastOffsets.merge(
        new TopicPartition(metadata.topic(), metadata.partition()), metadata.offset(), Math::max);
    acknowledged++;
  }

  /** The receipt, once the window has ended and nothing in it is outstanding. */
  synchronized @Nullable Receipt receipt() {
    if (end == null || acknowledged < sent) {
      return null;
    }
    Map<Partition, Long> offsets = new HashMap<>();
    lastOffsets.forEach(
        (partition, offset) ->
            offsets.put(new Partition(partition.topic(), partition.partition()), offset));
    return new Receipt(from, end.position(), offsets);
  }
}
