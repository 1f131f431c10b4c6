package io.lockstep.sink.regroup;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Floor;
import io.lockstep.protocol.Hint;
import io.lockstep.protocol.Message;
import io.lockstep.protocol.MessageCodec;
import io.lockstep.protocol.Op;
import io.lockstep.protocol.Origin;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.ProblemList;
import io.lockstep.protocol.Receipt;
import io.lockstep.protocol.Shape;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Bookmark;
import io.lockstep.protocol.regroup.BrokenStreamException;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Entry;
import io.lockstep.protocol.regroup.Facts;
import io.lockstep.protocol.regroup.Previews;
import io.lockstep.protocol.regroup.Regrouper;
import io.lockstep.protocol.regroup.Speculations;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.Values;
import io.lockstep.sink.mesh.Peer;
import io.lockstep.sink.speculate.Spares;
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
public final class Intake implements FrontEnd {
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
  private final Partitions partitions;
  private final Scout scout;
  private final Stamps stamps;
  private final Facts facts = new Facts();
  private final Regrouper<Object> regrouper;
  private final Speculations<Object> speculations;
  private final Spares spares;
  private final Peer peer;
  private final SourceProblems problems;
  private final Partition hintsPartition;
  private final Partition controlPartition;
  private final Hints hints;
  private final Set<Partition> blocked = new HashSet<>();

  /** Other threads read this. */
  private final Map<Long, Shape> shapes = new ConcurrentHashMap<>();

  private final List<String> unsavedFacts = new ArrayList<>();
  private final Stall stall;

  /** Whether stock Debezium wrote these topics first. */
  private final boolean followsStock;

  private @Nullable Obstacle obstacle;
  private boolean heardControl;
  private long sourceAliveUntil = Long.MIN_VALUE;

  private long releasedMicros;

  public Intake(
      String stream,
      Bookmark start,
      List<String> savedFacts,
      SinkConfig config,
      long budget,
      Partitions partitions,
      Scout scout,
      Spares spares,
      Peer peer,
      SourceProblems problems,
      Cursor noSpeculationBefore) {
    this.problems = problems;
    this.peer = peer;
    this.spares = spares;
    this.hintsPartition = new Partition(stream + Hint.TOPIC_SUFFIX, 0);
    this.controlPartition = new Partition(stream + Message.TOPIC_SUFFIX, 0);
    this.stream = stream;
    this.config = config;
    this.partitions = partitions;
    this.scout = scout;
    this.stamps = new Stamps(config);
    this.stall = new Stall(stream, scout);
    this.followsStock = start.cursor().stream() == Unit.STOCK;
    savedFacts.forEach(json -> MessageCodec.read(json).ifPresent(message -> learn(json, message)));
    this.regrouper =
        new Regrouper<>(
            start, facts, budget, config.existingRows() == SinkConfig.ExistingRows.REPLACE);
    Previews<Object> previews = new Previews<>(regrouper, budget / 4);
    // A speculator would hold locks for minutes against a writable node's applications.
    this.speculations =
        new Speculations<>(
            regrouper,
            previews,
            () -> peer.node().isEmpty() && !config.latestWins() ? spares.take() : null,
            noSpeculationBefore);
    this.hints = new Hints(config, facts, this::learnShape, speculations, previews);
  }

  @Override
  public void accept(SinkRecord record, long nowMillis) {
    Partition partition = partitions.of(record);
    if (obstacle != null && blocked.contains(partition)) {
      return;
    }
    try {
      Stamp stamp = followsStock && !Stamps.isStamped(record) ? null : stamps.read(record);
      if (stamp == null) {
        regrouper.passed(partition, record.originalKafkaOffset() + 1);
        return;
      }
      if (stamp.op() == Op.EXTRA
          && partition.equals(hintsPartition)
          && config.streamingWorkers() > 0) {
        hints.read(record, partition, stamp);
      }
      if (stamp.op() == Op.NOTE
          || stamp.op() == Op.DESCRIBE
          || (stamp.op() == Op.EXTRA && partition.equals(controlPartition))) {
        readControl(record, stamp, nowMillis);
      }
      Object value = stamp.op().hasRow() ? requireNonNullElse(record.value(), "") : "";
      regrouper.offer(
          new Entry<>(
              partition,
              record.originalKafkaOffset(),
              requireNonNullElse(record.timestamp(), 0L),
              stamp,
              value,
              ENTRY_BYTES + Values.bytes(value)));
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
    if (MessageCodec.read(json).filter(message -> learn(json, message)).isPresent()) {
      unsavedFacts.add(json);
    }
  }

  private void readControl(SinkRecord record, Stamp stamp, long nowMillis) {
    String writer = Stamps.required(record, Message.NAME_FIELD);
    if (!writer.equals(stream)) {
      throw Stamps.broken(
          record,
          "it is from the source '"
              + writer
              + "', and others are from '"
              + stream
              + "'. Give each source a sink whose topics.regex matches only its topics");
    }
    heardControl = true;
    String json = Stamps.text(record, Message.BODY_FIELD);
    try {
      Message message = json == null ? null : MessageCodec.read(json).orElse(null);
      if (message instanceof Receipt receipt) {
        regrouper.offer(stamp.unit(), receipt);
      } else if (message instanceof ProblemList list) {
        problems.add(stamp.unit(), list);
        sourceAliveUntil = nowMillis + SOURCE_SILENCE_MILLIS;
      } else if (message instanceof Floor floor) {
        peer.learn(stamp.unit(), floor);
      } else if (json != null && message != null && learn(json, message)) {
        unsavedFacts.add(json);
        if (message instanceof Origin) {
          scout.expectNews(); // A new run may have begun to send hints.
        }
      }
    } catch (IllegalArgumentException e) {
      throw Stamps.broken(record, e.getMessage() + ". Remove any transform that changes values");
    }
  }

  private boolean learn(String json, Message message) {
    if (message instanceof Shape shape) {
      long id = MessageCodec.shapeId(json);
      shapes.putIfAbsent(id, shape);
      return facts.learn(id, shape);
    }
    if (message instanceof Origin origin) {
      peer.learn(origin);
      return facts.learn(origin);
    }
    return false;
  }

  @Override
  public Shape shape(long id) {
    return requireNonNull(shapes.get(id));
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
    scout.findTopics(nowMillis);
    partitions.steer(
        regrouper
            .steer(nowMillis)
            .with(
                hintsPartition,
                spares.bytes() > config.bufferBytes() / 6 || (heldBack && !spares.areBusy())));
  }

  private void investigate(long nowMillis) {
    Set<Partition> awaited = regrouper.awaited();
    List<String> unsubscribed =
        Stream.concat(
                awaited.stream().map(Partition::topic),
                heardControl ? Stream.empty() : Stream.of(stream + Message.TOPIC_SUFFIX))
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
        partition -> scout.position(partition, offset -> regrouper.passed(partition, offset)));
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
  private void requireAllPartitions(Set<Partition> awaited) {
    Set<Partition> known = new HashSet<>(partitions.everAssigned());
    known.addAll(regrouper.bookmark().offsets().keySet());
    known.addAll(awaited);
    Set<Partition> gone = scout.goneAmong(known);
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
  public long resumeAt(Partition partition) {
    return regrouper.resumeAt(partition);
  }

  @Override
  public Bookmark bookmark() {
    return regrouper.bookmark();
  }

  @Override
  public List<String> takeFacts() {
    List<String> taken = List.copyOf(unsavedFacts);
    unsavedFacts.clear();
    return taken;
  }

  @Override
  public long bytes() {
    return regrouper.bytes() + hints.previews().bytes();
  }
}
