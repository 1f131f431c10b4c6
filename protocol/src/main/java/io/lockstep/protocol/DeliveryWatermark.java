package io.lockstep.protocol;

import java.util.HashMap;
import java.util.Map;

/**
 * Kafka has acknowledged every record that the epoch wrote for {@code [from, to)}, and none lies
 * past these offsets. A sink that has read that far and still lacks one has proof that it is gone.
 */
public record DeliveryWatermark(
    StreamPosition from, StreamPosition to, Map<KafkaPartition, Long> lastOffsets)
    implements ControlMessage {

  /** One watermark for this range and a later one. */
  public DeliveryWatermark andThen(DeliveryWatermark later) {
    Map<KafkaPartition, Long> offsets = new HashMap<>(lastOffsets);
    later.lastOffsets.forEach((partition, offset) -> offsets.merge(partition, offset, Math::max));
    return new DeliveryWatermark(from, later.to, offsets);
  }
}
