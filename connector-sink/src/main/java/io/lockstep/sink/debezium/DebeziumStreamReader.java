package io.lockstep.sink.debezium;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.debezium.DebeziumStream;
import io.lockstep.scheduler.debezium.DebeziumEvent;
import io.lockstep.scheduler.debezium.DebeziumRegrouper;
import io.lockstep.scheduler.debezium.TransactionMarker;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.FlowControl;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.ConsumerAccess;
import io.lockstep.sink.consume.PartitionControl;
import io.lockstep.sink.consume.StallDetector;
import io.lockstep.sink.consume.StampReader;
import io.lockstep.sink.consume.StreamReader;
import io.lockstep.sink.pipeline.Pipeline;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Feeds the records of an unmodified Debezium to a regrouper, and does what that asks of the
 * consumer.
 */
public final class DebeziumStreamReader implements StreamReader {
  private static final long SEARCH_MILLIS = 10_000;

  private final String stream;
  private final SinkConfig config;
  private final PartitionControl partitions;
  private final ConsumerAccess consumerAccess;
  private final StampReader stamps = new StampReader(false);
  private final DebeziumRecordParser records;
  private final DebeziumRegrouper regrouper;
  private final StallDetector stall;
  private final Set<KafkaPartition> blocked = new HashSet<>();
  private final Set<KafkaPartition> stamped = new HashSet<>();
  private final Set<KafkaPartition> resumed;
  private final boolean tookOver;

  /** A record that cannot be used. What comes before it is applied first. */
  private @Nullable BrokenStreamException badRecord;

  private @Nullable BrokenStreamException damage;
  private boolean heardMarker;
  private long now;

  private final DebeziumRecordParser.Listener listener =
      new DebeziumRecordParser.Listener() {
        @Override
        public void marker(TransactionMarker marker) {
          if (!heardMarker || marker.partition().number() != 0) {
            requireOnePartition(marker.partition());
          }
          heardMarker = true;
          regrouper.offer(marker, now);
        }

        @Override
        public void event(DebeziumEvent event) {
          regrouper.offer(event);
        }

        @Override
        public void snapshotEnded() {
          regrouper.snapshotEnded(now);
        }
      };

  public DebeziumStreamReader(
      Pipeline.Context context,
      ConsumerAccess consumerAccess,
      SnapshotOffsetStore store,
      DebeziumRegrouper.Start start) {
    this.stream = context.store().stream();
    this.config = context.config();
    this.partitions = consumerAccess.partitions();
    this.consumerAccess = consumerAccess;
    this.stall = new StallDetector(stream, consumerAccess);
    this.records =
        new DebeziumRecordParser(
            stream, new RowFormatCache(config, context.metadata(), store::targetColumns));
    this.resumed = start.checkpoint().offsets().keySet();
    this.tookOver = start.otherSinkUntil() != 0;
    this.regrouper = new DebeziumRegrouper(start, context.readerBudget(), store::expect);
  }

  private void requireOnePartition(KafkaPartition markers) {
    if (markers.number() != 0 || partitions.isAssigned(new KafkaPartition(markers.topic(), 1))) {
      throw new BrokenStreamException(
          "Topic "
              + markers.topic()
              + " has several partitions, so it does not keep the order of commits. Create it with one, as by a"
              + " topic.creation group with partitions=1 on Debezium. What it has now needs a JDBC sink, or a new load into new topics.");
    }
  }

  @Override
  public void accept(SinkRecord record, long nowMillis) {
    now = nowMillis;
    KafkaPartition partition = partitions.of(record);
    long offset = record.originalKafkaOffset();
    if (badRecord != null && blocked.contains(partition)) {
      return;
    }
    try {
      requireUnexpired(partition, offset);
      if (StampReader.isStamped(record)) {
        stamped.add(partition);
        regrouper.stamped(partition, offset, requireNonNull(stamps.read(record)).unit(), nowMillis);
      } else if (stamped.isEmpty() || !stamped.contains(partition)) {
        records.read(record, partition, listener);
      }
      regrouper.passed(partition, offset + 1);
    } catch (BrokenStreamException e) {
      blocked.add(partition);
      badRecord = requireNonNullElse(badRecord, e);
    }
  }

  /**
   * Stops if retention has removed unread records. A gap in the offsets is no proof, since
   * transactional producers leave gaps of one. Records that expired before a takeover pass, since
   * the other sink may have applied them.
   */
  private void requireUnexpired(KafkaPartition partition, long offset) {
    long expected = regrouper.resumeAt(partition);
    if (offset > expected
        && (!tookOver || expected > 0 || resumed.contains(partition))
        && consumerAccess.beginning(partition) > expected) {
      throw new BrokenStreamException(
          "Records of "
              + partition
              + " from offset "
              + expected
              + " on have expired, and the target may lack them. If a JDBC sink has applied"
              + " them, take over from it with start.from=group. Otherwise load the target again, into new topics.");
    }
  }

  @Override
  public @Nullable Chunk poll() {
    try {
      Chunk chunk = damage == null ? regrouper.poll() : null;
      if (chunk != null) {
        stall.moved();
      }
      return chunk;
    } catch (BrokenStreamException e) {
      damage = e;
      return null;
    }
  }

  @Override
  public void controlFlow(long nowMillis, boolean heldBack) {
    boolean stalled = stall.check(nowMillis, heldBack);
    if (damage != null
        || (badRecord != null
            && (stalled || regrouper.shortfall().isPresent())
            && !heldBack
            && stall.millis(nowMillis) > 500)) {
      throw requireNonNullElse(damage, badRecord);
    }
    if (regrouper.wantsEnds(nowMillis)) {
      consumerAccess.ends().ifPresent(ends -> regrouper.ends(ends, nowMillis));
    }
    if (stall.millis(nowMillis) > 0) {
      regrouper.awaited().stream()
          .filter(partition -> !blocked.contains(partition))
          .forEach(
              partition ->
                  consumerAccess.position(
                      partition,
                      offset -> {
                        requireUnexpired(partition, offset);
                        regrouper.passed(partition, offset);
                      }));
    }
    if (stalled) {
      regrouper.shortfall().ifPresent(what -> investigate(what, nowMillis));
    }
    consumerAccess.findTopics(nowMillis);
    FlowControl flow = regrouper.controlFlow(nowMillis, heldBack);
    stamped.removeAll(flow.seeks().keySet());
    flow.paused().addAll(blocked);
    partitions.controlFlow(flow);
  }

  private void investigate(String shortfall, long nowMillis) {
    if (!heardMarker
        && stall.millis(nowMillis) >= SEARCH_MILLIS
        && !config.subscription().test(stream + ".transaction")) {
      throw new BrokenStreamException(
          "The sink does not read %s.transaction, which has the order of commits. Set topics.regex to %s\\..* and restart the task."
              .formatted(stream, stream.replace(".", "\\.")));
    }
    stall.waitingFor(shortfall, nowMillis);
  }

  @Override
  public long resumeAt(KafkaPartition partition) {
    return regrouper.resumeAt(partition);
  }

  @Override
  public Checkpoint checkpoint() {
    return regrouper.checkpoint();
  }

  @Override
  public boolean isFinishedAt(ApplyProgress committed) {
    return committed.epoch() == DebeziumStream.HANDED_OVER;
  }

  @Override
  public Optional<String> awaited() {
    return stall.awaited();
  }

  @Override
  public long bytes() {
    return regrouper.bytes();
  }
}
