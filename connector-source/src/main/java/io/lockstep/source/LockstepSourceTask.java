package io.lockstep.source;

import io.lockstep.source.capture.Capture;
import io.lockstep.source.config.SettingChecks;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.Outbox;
import io.lockstep.source.publish.SourceOffset;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.jspecify.annotations.Nullable;

/** Hands the records that {@link Capture} makes to Connect, and Kafka's answers back. */
public final class LockstepSourceTask extends SourceTask {
  private final Outbox outbox = new Outbox();
  private volatile @Nullable Capture capture;

  @Override
  public String version() {
    return LockstepSourceConnector.release();
  }

  @Override
  public void start(Map<String, String> settings) {
    SettingChecks.of(settings).throwIfAny();
    SourceConfig config = new SourceConfig(settings);
    Capture started =
        new Capture(
            config,
            outbox,
            () -> context.offsetStorageReader().offset(SourceOffset.partition(config.prefix())));
    capture = started;
    started.start();
  }

  @Override
  public List<SourceRecord> poll() throws InterruptedException {
    return outbox.take();
  }

  @Override
  public void commitRecord(SourceRecord record, @Nullable RecordMetadata metadata) {
    outbox.acknowledge(record, metadata);
  }

  @Override
  public void commit() {
    Capture running = capture;
    if (running != null) {
      running.offsetsFlushed();
    }
  }

  @Override
  public void stop() {
    Capture running = capture;
    if (running != null) {
      running.stop();
    }
  }
}
