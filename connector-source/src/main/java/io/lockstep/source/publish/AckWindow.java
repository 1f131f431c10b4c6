package io.lockstep.source.publish;

import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.StreamPosition;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** The records of a range of units, counted until Kafka has acknowledged them all. */
final class AckWindow {
  private final StreamPosition from;
  private final Map<TopicPartition, Long> lastOffsets = new HashMap<>();
  private long acknowledged;

  // Only the capture thread touches these two.
  long sent;
  @Nullable SourceOffset end;

  AckWindow(StreamPosition from) {
    this.from = from;
  }

  synchronized void acknowledge(RecordMetadata metadata) {
    lastOffsets.merge(
        new TopicPartition(metadata.topic(), metadata.partition()), metadata.offset(), Math::max);
    acknowledged++;
  }

  /** Counts a record that the sink does not read. */
  synchronized void acknowledge() {
    acknowledged++;
  }

  synchronized long acknowledged() {
    return acknowledged;
  }

  /** The watermark, once the window has ended and nothing in it is outstanding. */
  synchronized @Nullable DeliveryWatermark watermark() {
    if (end == null || acknowledged < sent) {
      return null;
    }
    Map<KafkaPartition, Long> offsets = new HashMap<>();
    lastOffsets.forEach(
        (partition, offset) ->
            offsets.put(new KafkaPartition(partition.topic(), partition.partition()), offset));
    return new DeliveryWatermark(from, end.position(), offsets);
  }
}
