package io.lockstep.source.publish;

import io.lockstep.source.config.QueueLimits;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.source.SourceRecord;
import org.jspecify.annotations.Nullable;

/**
 * Carries records from the capture thread to Connect's. A record counts against the budget until
 * Kafka acknowledges it, because the producer holds on to it, uncompressed, for that long.
 */
public final class RecordQueue {

  private static final int BATCH_BYTES = 1 << 20;

  /** Whom a record is for, and so what a transform may do to it. */
  enum Audience {
    /** The sink and any other consumer. A transform may change it, but not drop it. */
    ALL,
    /** The sink alone. It stays as it is, whatever a transform makes of it. */
    SINK,
    /** Other consumers alone. A transform may drop it, and no watermark names its offset. */
    OTHERS
  }

  /** A record and its {@link AckWindow}, which is null if no delivery watermark waits for it. */
  static final class Tracked extends SourceRecord {
    final @Nullable AckWindow window;
    final Audience audience;
    final int bytes;

    Tracked(
        Map<String, ?> partition,
        Map<String, ?> offset,
        PendingRecord pendingRecord,
        ConnectHeaders headers,
        @Nullable AckWindow window,
        Audience audience) {
      super(
          partition,
          offset,
          pendingRecord.topic(),
          pendingRecord.partition(),
          pendingRecord.key().schema(),
          pendingRecord.key().value(),
          pendingRecord.value().schema(),
          pendingRecord.value().value(),
          null,
          headers);
      this.window = window;
      this.audience = audience;
      this.bytes = pendingRecord.bytes();
    }

    /** Transforms make their result with this method, or with the other that calls it. */
    @Override
    public SourceRecord newRecord(
        String topic,
        Integer partition,
        Schema keySchema,
        Object key,
        Schema valueSchema,
        Object value,
        Long timestamp,
        Iterable<Header> headers) {
      return audience == Audience.SINK
          ? this
          : super.newRecord(
              topic, partition, keySchema, key, valueSchema, value, timestamp, headers);
    }
  }

  private final QueueLimits limits;
  private final AtomicLong unpolled = new AtomicLong();

  private final BlockingQueue<List<SourceRecord>> batches = new LinkedBlockingQueue<>();
  private final AtomicLong outstanding = new AtomicLong();
  private volatile @Nullable ConnectException failure;

  // Only the capture thread touches these two.
  private List<SourceRecord> batch = new ArrayList<>();
  private long batchBytes;

  public RecordQueue(QueueLimits limits) {
    this.limits = limits;
  }

  /** The memory of the records that Kafka has yet to acknowledge. */
  public long bytes() {
    return outstanding.get();
  }

  void add(Tracked record) {
    batch.add(record);
    batchBytes += record.bytes;
    if (batchBytes >= BATCH_BYTES || batch.size() >= limits.batchRecords()) {
      flush();
    }
  }

  /** Hands over what has been added, and waits while too much is outstanding. */
  void flush() {
    if (batch.isEmpty()) {
      return;
    }
    handOver();
    while (outstanding.get() > limits.bytes() || unpolled.get() >= limits.records()) {
      pause();
    }
  }

  void handOver() {
    outstanding.addAndGet(batchBytes);
    unpolled.addAndGet(batch.size());
    batches.add(batch);
    batch = new ArrayList<>();
    batchBytes = 0;
  }

  /** Waits until Kafka has acknowledged everything. */
  void drain() {
    flush();
    while (outstanding.get() > 0) {
      pause();
    }
  }

  private void pause() {
    LockSupport.parkNanos(2_000_000);
    if (Thread.currentThread().isInterrupted() || failure != null) {
      throw new CancellationException("The task is stopping");
    }
  }

  /** The next records, or none after a short wait. A failure comes after the records before it. */
  public List<SourceRecord> take() throws InterruptedException {
    List<SourceRecord> records = batches.poll(limits.pollMillis(), TimeUnit.MILLISECONDS);
    if (records != null) {
      unpolled.addAndGet(-records.size());
      return records;
    }
    ConnectException failed = failure;
    if (failed != null) {
      throw failed;
    }
    return List.of();
  }

  /** Counts a record as acknowledged. {@code metadata} is null if Connect dropped the record. */
  public void acknowledge(SourceRecord record, @Nullable RecordMetadata metadata) {
    if (record instanceof Tracked tracked) {
      if (tracked.window != null && tracked.audience == Audience.OTHERS) {
        tracked.window.acknowledge();
      } else if (tracked.window != null && metadata != null) {
        tracked.window.acknowledge(metadata);
      } else if (tracked.window != null) {
        fail(
            new ConnectException(
                "A record for "
                    + record.topic()
                    + " was dropped before it reached Kafka, which leaves a hole in its"
                    + " transaction. Remove the transform that filters it (table.exclude.list leaves a table out), and restart the task."));
      }
      outstanding.addAndGet(-tracked.bytes);
    }
  }

  public synchronized void fail(ConnectException cause) {
    if (failure == null) {
      failure = cause;
    }
  }
}
