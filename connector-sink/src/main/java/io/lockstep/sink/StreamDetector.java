package io.lockstep.sink;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.synchronous.LogEntry;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.StampReader;
import io.lockstep.sink.debezium.DebeziumRecordParser;
import java.util.Collection;
import java.util.Optional;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * Finds the stream's name in a task's first records. An unreadable record stops the task only if no
 * other names the stream, since a pipeline would first apply the transactions before it.
 */
final class StreamDetector {
  private static final long TIMEOUT_MILLIS = 5_000;

  /** A stream's name, and whether an unmodified Debezium wrote the record that gave it. */
  record Stream(String name, boolean debezium) {}

  private final SinkConfig config;
  private final StampReader stamps;
  private @Nullable BrokenStreamException unreadable;
  private long unreadableAt;

  /** The stream that an unstamped record names, and when the first came. */
  private @Nullable Stream unstamped;

  private long unstampedAt;

  StreamDetector(SinkConfig config) {
    this.config = config;
    this.stamps = new StampReader(config.unstamped() == SinkConfig.Unstamped.IGNORE);
  }

  /**
   * The stream, or null if no record has named it yet. Beside a control topic, unstamped records
   * may be those that Lockstep's source writes for other consumers, so they count only if that
   * topic does not say so.
   */
  @Nullable Stream among(Collection<SinkRecord> records, boolean hasControlTopic, long nowMillis) {
    if (config.commitsSynchronously()) {
      return records.stream()
          .map(SinkRecord::originalTopic)
          .filter(topic -> topic.endsWith(LogEntry.TOPIC_SUFFIX))
          .map(
              topic ->
                  new Stream(
                      topic.substring(0, topic.length() - LogEntry.TOPIC_SUFFIX.length()), false))
          .findFirst()
          .orElse(null);
    } else if (records.stream()
        .anyMatch(record -> record.originalTopic().endsWith(LogEntry.TOPIC_SUFFIX))) {
      throw new ConnectException(
          "The sink's topics include the commit log of synchronous nodes. Set commit.mode=synchronous, or leave that topic out of topics.regex.");
    }
    for (SinkRecord record : records) {
      boolean debezium =
          !StampReader.isStamped(record) && config.unstamped() == SinkConfig.Unstamped.FAIL;
      try {
        Optional<String> stream =
            debezium ? DebeziumRecordParser.streamOf(record) : stamps.streamOf(record);
        if (stream.isPresent() && !debezium) {
          return unstamped != null && followsDebezium(record)
              ? unstamped
              : new Stream(stream.get(), false);
        } else if (stream.isPresent() && unstamped == null && config.join().isEmpty()) {
          unstamped = new Stream(stream.get(), true);
          unstampedAt = nowMillis;
        }
      } catch (BrokenStreamException e) {
        if (unreadable == null) {
          unreadable = e;
          unreadableAt = nowMillis;
        }
      }
    }
    if (unstamped != null) {
      return !hasControlTopic || nowMillis - unstampedAt >= TIMEOUT_MILLIS ? unstamped : null;
    }
    if (unreadable != null && nowMillis - unreadableAt >= TIMEOUT_MILLIS) {
      throw new ConnectException(unreadable.getMessage());
    }
    return null;
  }

  /**
   * Whether a record is of a source that has taken over a slot and does not say that it writes
   * foreign topics.
   */
  private boolean followsDebezium(SinkRecord record) {
    Stamp stamp = requireNonNull(stamps.read(record));
    return stamp.unit().generation() == CommitUnit.ADOPTED
        && stamp.op() != RecordType.PACKED
        && Optional.ofNullable(
                stamp.op() == RecordType.NOTE
                    ? StampReader.text(record, ControlMessage.BODY_FIELD)
                    : null)
            .flatMap(ControlMessageCodec::read)
            .filter(message -> message instanceof ServerIdentity server && server.foreignTopics())
            .isEmpty();
  }
}
