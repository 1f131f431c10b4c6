package io.lockstep.source.publish;

import io.lockstep.protocol.StreamPosition;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.header.ConnectHeaders;

/**
 * Writes records of bytes, with no stamp, to partition 0 of one topic, and says how much of the WAL
 * Kafka has acknowledged.
 */
public final class PlainPublisher {
  /** The records of one message of the WAL. */
  private record Sent(long lsn, int records, AckWindow window) {}

  private final RecordQueue queue;
  private final String topic;
  private final Map<String, ?> partition;
  private final Map<String, ?> offset;
  private final Queue<Sent> outstanding = new ConcurrentLinkedQueue<>();
  private long acknowledged;

  /** Every record has the same source partition and offset. */
  public PlainPublisher(
      RecordQueue queue, String topic, Map<String, ?> partition, Map<String, ?> offset) {
    this.queue = queue;
    this.topic = topic;
    this.partition = partition;
    this.offset = offset;
  }

  /** Adds the records of the message that ends at an LSN. */
  public void add(long lsn, List<byte[]> values) {
    AckWindow window = new AckWindow(StreamPosition.at(lsn));
    outstanding.add(new Sent(lsn, values.size(), window));
    for (byte[] value : values) {
      PendingRecord record =
          new PendingRecord(
              topic,
              0,
              SchemaAndValue.NULL,
              new SchemaAndValue(Schema.BYTES_SCHEMA, value),
              PendingRecord.OVERHEAD_BYTES + value.length,
              null,
              "");
      queue.add(
          new RecordQueue.Tracked(
              partition, offset, record, new ConnectHeaders(), window, RecordQueue.Audience.SINK));
    }
  }

  public void flush() {
    queue.flush();
  }

  /** The LSN up to which Kafka has every message, or 0. Any thread may call it. */
  public synchronized long acknowledged() {
    for (Sent first = outstanding.peek();
        first != null && first.window().acknowledged() == first.records();
        first = outstanding.peek()) {
      acknowledged = outstanding.remove().lsn();
    }
    return acknowledged;
  }
}
