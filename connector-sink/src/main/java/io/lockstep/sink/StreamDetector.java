package io.lockstep.sink;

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

  StreamDetector(SinkConfig config) {
    this.config = config;
    this.stamps = new StampReader(config.unstamped() == SinkConfig.Unstamped.IGNORE);
  }

  /** The stream, or null if no record has named it yet. */
  @Nullable Stream among(Collection<SinkRecord> records, long nowMillis) {
    for (SinkRecord record : records) {
      boolean debezium =
          !StampReader.isStamped(record) && config.unstamped() == SinkConfig.Unstamped.FAIL;
      try {
        Optional<String> stream =
            debezium ? DebeziumRecordParser.streamOf(record) : stamps.streamOf(record);
        if (stream.isPresent()) {
          return new Stream(stream.get(), debezium);
        }
      } catch (BrokenStreamException e) {
        if (unreadable == null) {
          unreadable = e;
          unreadableAt = nowMillis;
        }
      }
    }
    if (unreadable != null && nowMillis - unreadableAt >= TIMEOUT_MILLIS) {
      throw new ConnectException(unreadable.getMessage());
    }
    return null;
  }
}
