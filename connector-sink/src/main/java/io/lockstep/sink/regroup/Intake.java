package io.lockstep.sink.regroup;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.Message;
import io.lockstep.protocol.MessageCodec;
import io.lockstep.protocol.Op;
import io.lockstep.protocol.Origin;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Receipt;
import io.lockstep.protocol.Shape;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.regroup.Bookmark;
import io.lockstep.protocol.regroup.BrokenStreamException;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Entry;
import io.lockstep.protocol.regroup.Facts;
import io.lockstep.protocol.regroup.Regrouper;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.Values;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Feeds one stream's records to a regrouper, and does what that asks of the consumer. */
public final class Intake {
  private static final Logger LOG = LoggerFactory.getLogger(Intake.class);
  private static final int ENTRY_BYTES = 160;
  private static final long STALL_MILLIS = 2_000;
  private static final long REPORT_MILLIS = 30_000;

  /** A record that cannot be used. Its partition is read no further. */
  private record Obstacle(BrokenStreamException error, long millis) {}

  private final String stream;
  private final SinkConfig config;
  private final Partitions partitions;
  private final Scout scout;
  private final Stamps stamps;
  private final Facts facts = new Facts();
  private final Regrouper<Object> regrouper;
  private final Set<Partition> blocked = new HashSet<>();

  /** Other threads read this. */
  private final Map<Long, Shape> shapes = new ConcurrentHashMap<>();

  private final List<String> unsavedFacts = new ArrayList<>();
  private Partition lastPartition = new Partition("", 0);
  private @Nullable Obstacle obstacle;
  private boolean heardControl;
  private boolean moved = true;
  private long movedAt;
  private long reportedAt;
  private long releasedMicros;

  public Intake(
      String stream,
      Bookmark start,
      List<String> savedFacts,
      SinkConfig config,
      long budget,
      Partitions partitions,
      Scout scout) {
    this.stream = stream;
    this.config = config;
    this.partitions = partitions;
    this.scout = scout;
    this.stamps = new Stamps(config);
    savedFacts.forEach(json -> MessageCodec.read(json).ifPresent(message -> learn(json, message)));
    this.regrouper =
        new Regrouper<>(
            start, facts, budget, config.existingRows() == SinkConfig.ExistingRows.REPLACE);
  }

  public void accept(SinkRecord record) {
    if (record.originalKafkaPartition() != lastPartition.number()
        || !record.originalTopic().equals(lastPartition.topic())) {
      lastPartition = new Partition(record.originalTopic(), record.originalKafkaPartition());
    }
    if (obstacle != null && blocked.contains(lastPartition)) {
      return;
    }
    try {
      Stamp stamp = stamps.read(record);
      if (stamp == null) {
        regrouper.passed(lastPartition, record.originalKafkaOffset() + 1);
        return;
      }
      if (stamp.op() == Op.NOTE || stamp.op() == Op.DESCRIBE) {
        readControl(record, stamp);
      }
      Object value = stamp.op().hasRow() ? requireNonNullElse(record.value(), "") : "";
      regrouper.offer(
          new Entry<>(
              lastPartition,
              record.originalKafkaOffset(),
              stamp,
              value,
              ENTRY_BYTES + Values.bytes(value)));
    } catch (BrokenStreamException e) {
      blocked.add(lastPartition);
      obstacle =
          requireNonNullElse(
              obstacle,
              new Obstacle(
                  e,
                  Math.min(
                      System.currentTimeMillis(), requireNonNullElse(record.timestamp(), 0L))));
    }
  }

  private void readControl(SinkRecord record, Stamp stamp) {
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
      } else if (json != null && message != null && learn(json, message)) {
        unsavedFacts.add(json);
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
    return message instanceof Origin origin && facts.learn(origin);
  }

  /** The shape that a released record refers to. Any thread may ask. */
  public Shape shape(long id) {
    return requireNonNull(shapes.get(id));
  }

  public @Nullable Chunk<Object> poll() {
    Chunk<Object> chunk = regrouper.poll();
    if (chunk != null) {
      moved = true;
      releasedMicros = chunk.unit().micros();
    }
    return chunk;
  }

  /**
   * Tells the consumer what to read next.
   *
   * @param heldBack whether chunks may be ready that nobody had room for
   * @throws BrokenStreamException if nothing more can be released
   */
  public void steer(long nowMillis, boolean heldBack) {
    if (moved || heldBack) {
      moved = false;
      movedAt = nowMillis;
      reportedAt = nowMillis;
      scout.rest(nowMillis);
    }
    boolean stalled = nowMillis - movedAt >= STALL_MILLIS;
    if (obstacle != null) {
      // What the source committed before that record was written is applied first.
      if (stalled || releasedMicros / 1000 > obstacle.millis()) {
        throw obstacle.error();
      }
    } else if (stalled) {
      investigate(nowMillis);
    }
    scout.findTopics(nowMillis);
    partitions.steer(regrouper.steer(nowMillis));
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
    if (nowMillis - reportedAt >= REPORT_MILLIS) {
      reportedAt = nowMillis;
      LOG.warn(
          "Stream '{}' has stood at {} for {} s, waiting for {}",
          stream,
          regrouper.bookmark().cursor().position(),
          (nowMillis - movedAt) / 1000,
          awaited.isEmpty() ? "the source connector" : awaited);
    }
  }

  public long resumeAt(Partition partition) {
    return regrouper.resumeAt(partition);
  }

  public Bookmark bookmark() {
    return regrouper.bookmark();
  }

  /** The control messages that were new since the last call. */
  public List<String> takeFacts() {
    List<String> taken = List.copyOf(unsavedFacts);
    unsavedFacts.clear();
    return taken;
  }

  public long bytes() {
    return regrouper.bytes();
  }
}
