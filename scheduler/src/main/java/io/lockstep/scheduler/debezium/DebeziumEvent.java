package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import org.jspecify.annotations.Nullable;

/**
 * A change event, or a row that a snapshot read.
 *
 * @param millis when Kafka's producer took it, which tells one connector run from the next
 * @param keyed whether its record has a key
 */
public record DebeziumEvent(
    KafkaPartition partition,
    long offset,
    long millis,
    Place place,
    RecordType op,
    long schemaId,
    boolean keyed,
    @Nullable Row before,
    @Nullable Row after,
    int bytes) {

  /**
   * Where an event says that it belongs.
   *
   * @param xid its transaction; or for a read its snapshot's, which is 0 for an incremental one
   * @param previous where the transaction before it ended, or 0 in the connector's first
   * @param order its {@code total_order}, or 0 for a read
   */
  public record Place(long xid, long previous, long lsn, long order) {
    boolean isAfter(Place other) {
      return previous != other.previous ? previous > other.previous : lsn > other.lsn;
    }
  }

  boolean isRead() {
    return place.order == 0;
  }

  long digest() {
    return (place.lsn * 31 + op.name().hashCode()) * 0x9E3779B97F4A7C15L
        + Row.hash(before) * 31L
        + Row.hash(after);
  }

  boolean repeats(DebeziumEvent other) {
    return place.lsn == other.place.lsn
        && op == other.op
        && schemaId == other.schemaId
        && Row.sameValues(before, other.before)
        && Row.sameValues(after, other.after);
  }
}
