package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import java.util.List;

/**
 * A change event, or a row that a snapshot read.
 *
 * @param millis when Kafka's producer took it, which tells one run of the connector from the next
 * @param payload its rows. Two payloads are equal if their rows are.
 */
public record DebeziumEvent<T>(
    KafkaPartition partition,
    long offset,
    long millis,
    Place place,
    RecordType op,
    long shape,
    boolean keyed,
    List<Integer> unchanged,
    T payload,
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
    return (place.lsn * 31 + op.name().hashCode()) * 0x9E3779B97F4A7C15L + payload.hashCode();
  }

  boolean repeats(DebeziumEvent<T> other) {
    return place.lsn == other.place.lsn
        && op == other.op
        && shape == other.shape
        && payload.equals(other.payload);
  }
}
