package io.lockstep.source;

import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConfigValidator;
import io.lockstep.source.publish.RecordQueue;
import io.lockstep.source.publish.SourceOffset;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.jspecify.annotations.Nullable;

/** Passes {@link CaptureThread}'s records to Connect, and Kafka's acknowledgements back. */
public final class LockstepSourceTask extends SourceTask {
  private final RecordQueue queue = new RecordQueue();
  private volatile @Nullable CaptureThread capture;

  @Override
  public String version() {
    return LockstepSourceConnector.release();
  }

  @Override
  public void start(Map<String, String> settings) {
    SourceConfigValidator.of(settings).throwIfAny();
    SourceConfig config = new SourceConfig(settings);
    CaptureThread started =
        new CaptureThread(
            config,
            queue,
            () -> context.offsetStorageReader().offset(SourceOffset.partition(config.prefix())));
    capture = started;
    started.start();
  }

  @Override
  public List<SourceRecord> poll() throws InterruptedException {
    return queue.take();
  }

  @Override
  public void commitRecord(SourceRecord record, @Nullable RecordMetadata metadata) {
    queue.acknowledge(record, metadata);
  }

  @Override
  public void commit() {
    CaptureThread running = capture;
    if (running != null) {
      running.offsetsFlushed();
    }
  }

  @Override
  public void stop() {
    CaptureThread running = capture;
    if (running != null) {
      running.stop();
    }
  }
}
