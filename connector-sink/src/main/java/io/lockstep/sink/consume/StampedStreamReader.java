package io.lockstep.sink.consume;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.toMap;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.ProblemList;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.packed.PackedReader;
import io.lockstep.protocol.packed.StageMessage;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.FlowControl;
import io.lockstep.scheduler.regroup.Regrouper;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.RecordValues;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Feeds the records of Lockstep's source connector to a regrouper, and pauses and seeks as that
 * asks.
 */
public final class StampedStreamReader implements StreamReader {
  private static final int ENTRY_BYTES = 160;

  /** How long a stall may last after a bad record, waiting for the transactions before it. */
  private static final long BAD_RECORD_WAIT_MILLIS = 8_000;

  /** The source counts as silent after this long: three times the interval of its problem list. */
  private static final long SOURCE_SILENCE_MILLIS = 15_000;

  /** For how long the stream stands still before its topics' partitions are counted. */
  private static final long PARTITION_CHECK_MILLIS = 10_000;

  /** A record that cannot be used. Its partition is read no further. */
  private record BadRecord(BrokenStreamException error, long millis) {}

  private final JoinPhase phase;
  private final String stream;
  private final SinkConfig config;
  private final PartitionControl partitions;
  private final ConsumerAccess consumerAccess;
  private final StampReader stamps;
  private final StreamMetadata metadata;
  private final Regrouper regrouper;
  private final ChunkSource chunks;
  private final BiConsumer<CommitUnit, ControlMessage> listener;
  private final KafkaPartition controlPartition;
  private final Set<KafkaPartition> blocked = new HashSet<>();
  private final StallDetector stall;
  private final ForeignPartitions foreign;

  /** The blocked partitions whose bad record has no stamp. */
  private final Set<KafkaPartition> unstamped = new HashSet<>();

  private @Nullable BadRecord badRecord;
  private boolean heardControl;
  private long sourceAliveUntil = Long.MIN_VALUE;

  private long releasedMicros;

  /**
   * The listener gets every control message as it is read, which may be well before its unit is
   * applied.
   */
  public StampedStreamReader(
      JoinPhase phase,
      SinkConfig config,
      ConsumerAccess consumerAccess,
      StampReader stamps,
      StreamMetadata metadata,
      Regrouper regrouper,
      ChunkSource chunks,
      BiConsumer<CommitUnit, ControlMessage> listener) {
    this.phase = phase;
    this.stream = phase.topics().stream();
    this.config = config;
    this.partitions = consumerAccess.partitions();
    this.consumerAccess = consumerAccess;
    this.stamps = stamps;
    this.metadata = metadata;
    this.regrouper = regrouper;
    this.chunks = chunks;
    this.listener = listener;
    this.controlPartition = new KafkaPartition(phase.controlTopic(), 0);
    this.stall = new StallDetector(stream, consumerAccess);
    this.foreign = new ForeignPartitions(metadata, regrouper);
  }

  @Override
  public void accept(SinkRecord record, long nowMillis) {
    KafkaPartition partition = partitions.of(record);
    if ((badRecord != null && blocked.contains(partition))
        || (phase.loading() && !phase.reads(partition))) {
      return;
    }
    try {
      Stamp stamp =
          metadata.hasForeignRecords() && !StampReader.isStamped(record)
              ? null
              : stamps.read(record);
      if (stamp == null || !phase.reads(partition)) {
        learnFromLoad(record, stamp);
        regrouper.passed(partition, record.originalKafkaOffset() + 1);
        return;
      }
      if (stamp.op() == RecordType.EXTRA) {
        chunks.accept(record, partition, stamp);
      }
      if (stamp.op() == RecordType.NOTE
          || stamp.op() == RecordType.DESCRIBE
          || (stamp.op() == RecordType.EXTRA && partition.equals(controlPartition))) {
        readControl(record, stamp, nowMillis);
      }
      regrouper.offer(
          stamp.op() == RecordType.PACKED
              ? readPacked(record, partition, stamp)
              : read(record, partition, stamp));
    } catch (BrokenStreamException e) {
      blocked.add(partition);
      if (!StampReader.isStamped(record)) {
        unstamped.add(partition);
      }
      badRecord =
          requireNonNullElse(
              badRecord,
              new BadRecord(
                  e,
                  Math.min(
                      System.currentTimeMillis(), requireNonNullElse(record.timestamp(), 0L))));
    }
  }

  /** After a join, keeps the load's table schemas, if no checkpoint had saved them. */
  private void learnFromLoad(SinkRecord record, @Nullable Stamp stamp) {
    if (stamp != null && (stamp.op() == RecordType.DESCRIBE || stamp.op() == RecordType.NOTE)) {
      Optional.ofNullable(StampReader.text(record, ControlMessage.BODY_FIELD))
          .ifPresent(metadata::learn);
    }
  }

  private StampedRecord read(SinkRecord record, KafkaPartition partition, Stamp stamp) {
    if (stamp.op() == RecordType.STAGE) {
      return readStaged(record, partition, stamp);
    }
    Object value =
        stamp.op().hasRow()
            ? requireNonNullElse(record.value(), "")
            : stamp.op() == RecordType.SCHEMA && config.followsSchemaEvents()
                ? StampReader.required(record, ControlMessage.BODY_FIELD)
                : "";
    return stamped(record, partition, stamp, value, RecordValues.bytes(value));
  }

  private StampedRecord readStaged(SinkRecord record, KafkaPartition partition, Stamp stamp) {

    if (config.hasTransforms() && !regrouper.isBehind(stamp.unit())) {
      throw StampReader.broken(
          record,
          "it is part of a staged reload, and this sink's transforms would not see the rows in it. Remove them until the sink is past this reload. Before you put them back and reload the table again, set reload.stage.min.bytes=0 on the source");
    }
    String body = StampReader.required(record, ControlMessage.BODY_FIELD);
    try {
      return stamped(record, partition, stamp, StageMessage.read(body), body.length());
    } catch (IllegalArgumentException e) {
      throw StampReader.broken(
          record, e.getMessage() + ". Upgrade the sink plugin to the source's release");
    }
  }

  private StampedRecord readPacked(SinkRecord record, KafkaPartition partition, Stamp stamp) {
    if (config.hasTransforms()) {
      throw StampReader.broken(
          record,
          "it is packed, and this sink's transforms would not see the rows in it. Remove them");
    }
    byte[] value = StampReader.packed(record);
    PackedReader header = StampReader.header(record, value);
    requireOwnStream(record, header.stream());
    return stamped(record, partition, stamp, value, header.heapBytes());
  }

  private static StampedRecord stamped(
      SinkRecord record, KafkaPartition partition, Stamp stamp, Object value, int bytes) {
    return new StampedRecord(
        partition,
        record.originalKafkaOffset(),
        requireNonNullElse(record.timestamp(), 0L),
        stamp,
        value,
        ENTRY_BYTES + bytes);
  }

  private void requireOwnStream(SinkRecord record, String writer) {
    if (!writer.equals(stream)) {
      throw StampReader.broken(
          record,
          "it is from the source '%s', and others are from '%s'. Give each source a sink whose topics.regex matches only its topics"
              .formatted(writer, stream));
    }
  }

  private void readControl(SinkRecord record, Stamp stamp, long nowMillis) {
    requireOwnStream(record, StampReader.required(record, ControlMessage.NAME_FIELD));
    heardControl = true;
    String json = StampReader.text(record, ControlMessage.BODY_FIELD);
    try {
      ControlMessage message = json == null ? null : ControlMessageCodec.read(json).orElse(null);
      if (json == null || message == null) {
        return;
      }
      listener.accept(stamp.unit(), message);
      if (message instanceof DeliveryWatermark watermark) {
        regrouper.offer(stamp.unit(), watermark);
      } else if (message instanceof ProblemList) {
        sourceAliveUntil = nowMillis + SOURCE_SILENCE_MILLIS;
      } else if (metadata.learn(json, message) && message instanceof ServerIdentity) {
        consumerAccess.forceTopicSearch(); // A new source epoch may write to a new topic.
      }
    } catch (IllegalArgumentException e) {
      throw StampReader.broken(
          record, e.getMessage() + ". Remove any transform that changes values");
    }
  }

  @Override
  public @Nullable Chunk poll() {
    Chunk chunk = phase.isOverAt(regrouper.progress()) ? null : chunks.poll();
    if (chunk != null) {
      stall.moved();
      releasedMicros = chunk.unit().micros();
    }
    return chunk;
  }

  @Override
  public void controlFlow(long nowMillis, boolean heldBack) {

    if (phase.isOverAt(regrouper.progress())) {
      partitions.pauseAll();
      return;
    }
    if (badRecord != null && metadata.hasForeignRecords() && unstamped.equals(blocked)) {
      // They came ahead of the control message that explains them.
      partitions.controlFlow(
          new FlowControl(
              Set.of(),
              blocked.stream().collect(toMap(partition -> partition, regrouper::resumeAt))));
      blocked.clear();
      unstamped.clear();
      badRecord = null;
    }
    boolean stalled = stall.check(nowMillis, chunks.review(nowMillis) || heldBack);
    if (badRecord != null) {
      // What the source committed before that record was written is applied first.
      if (stall.millis(nowMillis) >= BAD_RECORD_WAIT_MILLIS
          || releasedMicros / 1000 > badRecord.millis()) {
        throw badRecord.error();
      }
    } else if (stalled) {
      investigate(nowMillis);
    }
    consumerAccess.findTopics(nowMillis);
    FlowControl flow = chunks.adjust(regrouper.controlFlow(nowMillis), heldBack);
    partitions.controlFlow(
        foreign.adjust(
            phase.adjust(flow, partitions.everAssigned()), stream, partitions.everAssigned()));
  }

  private void investigate(long nowMillis) {
    Set<KafkaPartition> awaited = regrouper.awaited();
    List<String> unsubscribed =
        Stream.concat(
                awaited.stream().map(KafkaPartition::topic),
                heardControl ? Stream.empty() : Stream.of(controlPartition.topic()))
            .distinct()
            .filter(config.subscription().negate())
            .toList();
    if (!unsubscribed.isEmpty()) {
      throw new BrokenStreamException(
          "The stream has records in %s, which the sink does not read. Set topics.regex to %s and restart the task. To leave a table out, use table.exclude.list."
              .formatted(unsubscribed, phase.topics().regex()));
    }
    awaited.forEach(
        partition ->
            consumerAccess.position(partition, offset -> regrouper.passed(partition, offset)));
    boolean due = !awaited.isEmpty() || regrouper.bytes() > 0;
    if (due && stall.millis(nowMillis) >= PARTITION_CHECK_MILLIS) {
      requireAllPartitions(awaited);
    }
    if (due || nowMillis > sourceAliveUntil) {
      stall.waitingFor(
          awaited.isEmpty() ? "the source connector" : "records in " + awaited, nowMillis);
    }
  }

  /**
   * Stops if a partition of the stream no longer exists. Nothing else would notice: a producer
   * retries for ever, and a consumer is never told.
   */
  private void requireAllPartitions(Set<KafkaPartition> awaited) {
    Set<KafkaPartition> known = new HashSet<>(partitions.everAssigned());
    known.addAll(regrouper.checkpoint().offsets().keySet());
    known.addAll(awaited);
    Set<KafkaPartition> gone = consumerAccess.goneAmong(known);
    if (!gone.isEmpty()) {
      throw new BrokenStreamException(
          "The stream stands still, and Kafka no longer has "
              + gone
              + ": the topic was created again with fewer partitions. "
              + (Collections.disjoint(gone, awaited)
                  ? "Restart the source connector's task, which sends again what Kafka has not acknowledged. Then reset this sink's offsets, and resume it."
                  : "Records that the target lacks went with it, so load again: run lockstep deploy --sink NAME --load."));
    }
  }

  @Override
  public Optional<String> awaited() {
    return stall.awaited();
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
  public long bytes() {
    return regrouper.bytes() + chunks.bytes();
  }

  @Override
  public boolean isBusy() {
    return chunks.isBusy();
  }

  @Override
  public boolean isFinishedAt(ApplyProgress committed) {
    return phase.isOverAt(committed);
  }

  @Override
  public void close() {
    chunks.close();
  }
}
