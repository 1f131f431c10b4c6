package io.lockstep.source.debezium;

import io.debezium.connector.postgresql.PostgresOffsetContext;
import io.debezium.connector.postgresql.PostgresPartition;
import io.debezium.connector.postgresql.SourceInfo;
import io.lockstep.source.capture.StartPlan;
import io.lockstep.source.config.DebeziumHandOver;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.OffsetTracker;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.time.Clock;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The offset that Debezium stores under its own source partition. It is read once, to take over
 * from a connector of the same name. It is then kept up to date, so that Debezium can take over in
 * turn.
 */
public final class DebeziumOffset {
  private static final Duration INTERVAL = Duration.ofSeconds(1);

  private final Map<String, String> partition;
  private final Publisher publisher;
  private final OffsetTracker offsets;
  private final Clock.Timer due;
  private long stored;

  DebeziumOffset(SourceConfig config, Publisher publisher, OffsetTracker offsets, Clock clock) {
    this.partition = partition(config);
    this.publisher = publisher;
    this.offsets = offsets;
    this.due = clock.timer();
  }

  public static Map<String, String> partition(SourceConfig config) {
    return new PostgresPartition(config.prefix(), config.debezium().databaseName())
        .getSourcePartition();
  }

  public static StartPlan.@Nullable Predecessor read(@Nullable Map<String, ?> offset) {
    return offset == null
        ? null
        : new StartPlan.Predecessor(
            offset.get(PostgresOffsetContext.LAST_COMMIT_LSN_KEY) instanceof Number lsn
                ? lsn.longValue()
                : 0,
            !DebeziumHandOver.isInSnapshot(offset));
  }

  /**
   * Stores the last watermark. With no {@code lsn_proc}, Debezium starts there and passes over
   * nothing.
   */
  void storeIfDue(CapturedTables captured) {
    SourceOffset delivered = offsets.known();
    if (delivered != null
        && delivered.position().lsn() != stored
        && delivered.phase() != SourceOffset.Phase.LOADING
        && due.isDue()) {
      stored = delivered.position().lsn();
      publisher.storeOffset(
          partition,
          Map.of(
              SourceInfo.LSN_KEY,
              stored,
              PostgresOffsetContext.LAST_COMMIT_LSN_KEY,
              stored,
              DebeziumHandOver.RELOADING,
              !captured.resent().isEmpty()));
      due.restart(INTERVAL);
    }
  }
}
