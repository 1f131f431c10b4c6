package io.lockstep.source.publish;

import java.util.Map;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.jspecify.annotations.Nullable;

/**
 * A record before it is stamped.
 *
 * @param bytes about how much memory it takes
 * @param extraHeader a header for other consumers
 * @param version the row version for its stamp, or empty
 */
public record PendingRecord(
    String topic,
    @Nullable Integer partition,
    SchemaAndValue key,
    SchemaAndValue value,
    int bytes,
    Map.@Nullable Entry<String, SchemaAndValue> extraHeader,
    String version) {

  /** About how much memory a record takes beside its key and its value. */
  public static final int OVERHEAD_BYTES = 600;

  PendingRecord inTopic(String other) {
    return new PendingRecord(other, partition, key, value, bytes, extraHeader, version);
  }
}
