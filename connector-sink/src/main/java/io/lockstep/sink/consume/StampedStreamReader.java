package io.lockstep.sink.consume;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.ProblemList;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.SpeculativeMessage;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.TableSchema;
import io.lockstep.protocol.VersionFloor;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.EarlyCopyBuffer;
import io.lockstep.scheduler.regroup.Regrouper;
import io.lockstep.scheduler.regroup.SpeculationCoordinator;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.RecordValues;
import io.lockstep.sink.multimaster.PeerState;
import io.lockstep.sink.speculation.SpeculativeWorkerPool;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Feeds one stream's records to a regrouper, and does what that asks of the consumer. */
public final class StampedStreamReader implements StreamReader {
  private static final int ENTRY_BYTES = 160;

  /** For how long the transactions before an obstacle are waited for, once nothing moves. */
  private static final long OBSTACLE_PATIENCE_MILLIS = 8_000;

  /** A source that runs sends its list of problems three times as often. */
  private static final long SOURCE_SILENCE_MILLIS = 15_000;

  /** For how long the stream stands still before its topics' partitions are counted. */
  private static final long PARTITION_PATIENCE_MILLIS = 10_000;

  /** A record that cannot be used. Its partition is read no further. */
  private record Obstacle(BrokenStreamException error, long millis) {}

  private final String stream;
  private final SinkConfig config;
  private final PartitionControl partitions;
  private final ConsumerAccess consumerAccess;
  private final StampReader stamps;
  private final StreamMetadata metadata = new StreamMetadata();
  private final Regrouper<Object> regrouper;
  private final SpeculationCoordinator<Object> speculations;
  private final SpeculativeWorkerPool speculativeWorkers;
  private final PeerState peer;
  private final SourceProblems problems;
  private final KafkaPartition hintsPartition;
  private final KafkaPartition controlPartition;
  private final SpeculationReader speculation;
  private final Set<KafkaPartition> blocked = new HashSet<>();

  /** Other threads read this. */
  private final Map<Long, TableSchema> schemas = new ConcurrentHashMap<>();

  private final List<String> unsavedFacts = new ArrayList<>();
  private final StallDetector stall;

  /** Whether stock Debezium wrote these topics first. */
  private final boolean followsStock;

  private @Nullable Obstacle obstacle;
  private boolean heardControl;
  private long sourceAliveUntil = Long.MIN_VALUE;

  private long releasedMicros;

  public StampedStreamReader(
      String stream,
      Checkpoint start,
      List<String> savedFacts,
      SinkConfig config,
      long budget,
      PartitionControl partitions,
      ConsumerAccess consumerAccess,
      SpeculativeWorkerPool speculativeWorkers,
      PeerState peer,
      SourceProblems problems,
      ApplyProgress noSpeculationBefore) {
    this.problems = problems;
    this.peer = peer;
    this.speculativeWorkers = speculativeWorkers;
    this.hintsPartition = new KafkaPartition(stream + SpeculativeMessage.TOPIC_SUFFIX, 0);
    this.controlPartition = new KafkaPartition(stream + ControlMessage.TOPIC_SUFFIX, 0);
    this.stream = stream;
    this.config = config;
    this.partitions = partitions;
    this.consumerAccess = consumerAccess;
    this.stamps = new StampReader(config);
    this.stall = new StallDetector(stream, consumerAccess);
    this.followsStock = start.progress().stream() == CommitUnit.STOCK;
    savedFacts.forEach(
        json -> ControlMessageCodec.read(json).ifPresent(message -> learn(json, message)));
    this.regrouper =
        new Regrouper<>(
            start, metadata, budget, config.existingRows() == SinkConfig.ExistingRows.REPLACE);
    EarlyCopyBuffer<Object> earlyCopies = new EarlyCopyBuffer<>(regrouper, budget / 4);
    // A speculator would hold locks for minutes against a writable node's applications.
    this.speculations =
        new SpeculationCoordinator<>(
            regrouper,
            earlyCopies,
            () -> peer.node().isEmpty() && !config.latestWins() ? speculativeWorkers.take() : null,
            noSpeculationBefore);
    this.speculation =
        new SpeculationReader(config, metadata, this::learnShape, speculations, earlyCopies);
  }

  @Override
  public void accept(SinkRecord record, long nowMillis) {
    KafkaPartition partition = partitions.of(record);
    if (obstacle != null && blocked.contains(partition)) {
      return;
    }
    try {
      Stamp stamp = followsStock && !StampReader.isStamped(record) ? null : stamps.read(record);
      if (stamp == null) {
        regrouper.passed(partition, record.originalKafkaOffset() + 1);
        return;
      }
      if (stamp.op() == RecordType.EXTRA
          && partition.equals(hintsPartition)
          && config.streamingWorkers() > 0) {
        speculation.read(record, partition, stamp);
      }
      if (stamp.op() == RecordType.NOTE
          || stamp.op() == RecordType.DESCRIBE
          || (stamp.op() == RecordType.EXTRA && partition.equals(controlPartition))) {
        readControl(record, stamp, nowMillis);
      }
      Object value = stamp.op().hasRow() ? requireNonNullElse(record.value(), "") : "";
      regrouper.offer(
          new StampedRecord<>(
              partition,
              record.originalKafkaOffset(),
              requireNonNullElse(record.timestamp(), 0L),
              stamp,
              value,
              ENTRY_BYTES + RecordValues.bytes(value)));
    } catch (BrokenStreamException e) {
      blocked.add(partition);
      obstacle =
          requireNonNullElse(
              obstacle,
              new Obstacle(
                  e,
                  Math.min(
                      System.currentTimeMillis(), requireNonNullElse(record.timestamp(), 0L))));
    }
  }

  private void learnShape(String json) {
    if (ControlMessageCodec.read(json).filter(message -> learn(json, message)).isPresent()) {
      unsavedFacts.add(json);
    }
  }

  private void readControl(SinkRecord record, Stamp stamp, long nowMillis) {
    String writer = StampReader.required(record, ControlMessage.NAME_FIELD);
    if (!writer.equals(stream)) {
      throw StampReader.broken(
          record,
          "it is from the source '"
              + writer
              + "', and others are from '"
              + stream
              + "'. Give each source a sink whose topics.regex matches only its topics");
    }
    heardControl = true;
    String json = StampReader.text(record, ControlMessage.BODY_FIELD);
    try {
      ControlMessage message = json == null ? null : ControlMessageCodec.read(json).orElse(null);
      if (message instanceof DeliveryWatermark watermark) {
        regrouper.offer(stamp.unit(), watermark);
      } else if (message instanceof ProblemList list) {
        problems.add(stamp.unit(), list);
        sourceAliveUntil = nowMillis + SOURCE_SILENCE_MILLIS;
      } else if (message instanceof VersionFloor floor) {
        peer.learn(stamp.unit(), floor);
      } else if (json != null && message != null && learn(json, message)) {
        unsavedFacts.add(json);
        if (message instanceof ServerIdentity) {
          consumerAccess.expectNews(); // A new run may have begun to send hints.
        }
      }
    } catch (IllegalArgumentException e) {
      throw StampReader.broken(
          record, e.getMessage() + ". Remove any transform that changes values");
    }
  }

  private boolean learn(String json, ControlMessage message) {
    if (message instanceof TableSchema schema) {
      long id = ControlMessageCodec.shapeId(json);
      schemas.putIfAbsent(id, schema);
      return metadata.learn(id, schema);
    }
    if (message instanceof ServerIdentity server) {
      peer.learn(server);
      return metadata.learn(server);
    }
    return false;
  }

  @Override
  public TableSchema shape(long id) {
    return requireNonNull(schemas.get(id));
  }

  @Override
  public @Nullable Chunk<Object> poll() {
    Chunk<Object> chunk = speculations.poll();
    if (chunk != null) {
      stall.moved();
      releasedMicros = chunk.unit().micros();
    }
    return chunk;
  }

  @Override
  public void steer(long nowMillis, boolean heldBack) {
    speculations.review(nowMillis);
    boolean stalled = stall.check(nowMillis, heldBack || speculations.isKeepingBack());
    if (obstacle != null) {
      // What the source committed before that record was written is applied first.
      if (stall.millis(nowMillis) >= OBSTACLE_PATIENCE_MILLIS
          || releasedMicros / 1000 > obstacle.millis()) {
        throw obstacle.error();
      }
    } else if (stalled) {
      investigate(nowMillis);
    }
    consumerAccess.findTopics(nowMillis);
    partitions.steer(
        regrouper
            .steer(nowMillis)
            .with(
                hintsPartition,
                speculativeWorkers.bytes() > config.bufferBytes() / 6
                    || (heldBack && !speculativeWorkers.areBusy())));
  }

  private void investigate(long nowMillis) {
    Set<KafkaPartition> awaited = regrouper.awaited();
    List<String> unsubscribed =
        Stream.concat(
                awaited.stream().map(KafkaPartition::topic),
                heardControl ? Stream.empty() : Stream.of(stream + ControlMessage.TOPIC_SUFFIX))
            .distinct()
            .filter(config.subscription().negate())
            .toList();
    if (!unsubscribed.isEmpty()) {
      throw new BrokenStreamException(
          "The stream has records in "
              + unsubscribed
              + ", which the sink does not read. Set topics.regex to "
              + stream.replace(".", "\\.")
              + "\\..* and restart the task. To leave a table out, use table.exclude.list.");
    }
    awaited.forEach(
        partition ->
            consumerAccess.position(partition, offset -> regrouper.passed(partition, offset)));
    boolean due = !awaited.isEmpty() || regrouper.bytes() > 0;
    if (due && stall.millis(nowMillis) >= PARTITION_PATIENCE_MILLIS) {
      requireAllPartitions(awaited);
    }
    if (due || nowMillis > sourceAliveUntil) {
      stall.waitingFor(
          awaited.isEmpty() ? "the source connector" : "records in " + awaited, nowMillis);
    }
  }

  /**
   * A producer retries for ever to write to a partition that is gone, and a consumer never hears of
   * it.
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
                  : "Records that the target lacks went with it, so load again: reset the source connector's offsets, and set load.existing.rows=replace here."));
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
  public List<String> takeFacts() {
    List<String> taken = List.copyOf(unsavedFacts);
    unsavedFacts.clear();
    return taken;
  }

  @Override
  public long bytes() {
    return regrouper.bytes() + speculation.earlyCopies().bytes();
  }
}
