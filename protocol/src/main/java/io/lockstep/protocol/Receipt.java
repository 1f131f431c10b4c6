package io.lockstep.protocol;

import java.util.HashMap;
import java.util.Map;

/**
 * Kafka has acknowledged every record that the run wrote for {@code [from, to)}, and none lies past
 * these offsets. A sink that has read that far and still lacks one has proof that it is gone.
 */
public record Receipt(Position from, Position to, Map<Partition, Long> lastOffsets)
    implements Message {

  /** One receipt for this stretch and a later one. */
  public Receipt andThen(Receipt later) {
    Map<Partition, Long> offsets = new HashMap<>(lastOffsets);
    later.lastOffsets.forEach((partition, offset) -> offsets.merge(partition, offset, Math::max));
    return new Receipt(from, later.to, offsets);
  }
}
