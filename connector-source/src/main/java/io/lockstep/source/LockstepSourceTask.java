package io.lockstep.source;

import io.lockstep.source.config.QueueLimits;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConfigValidator;
import io.lockstep.source.metrics.SourceMetrics;
import io.lockstep.source.publish.RecordQueue;
import io.lockstep.source.time.Clock;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;
import org.jspecify.annotations.Nullable;

/** Passes {@link CaptureThread}'s records to Connect, and Kafka's acknowledgements back. */
public final class LockstepSourceTask extends SourceTask {
  private final SourceMetrics metrics = new SourceMetrics(Clock.SYSTEM);
  private volatile RecordQueue queue = new RecordQueue(QueueLimits.DEFAULT);
  private volatile @Nullable CaptureThread capture;

  @Override
  public String version() {
    return LockstepSourceConnector.release();
  }

  @Override
  public void start(Map<String, String> settings) {
    SourceConfigValidator.of(settings).throwIfAny();
    SourceConfig config = new SourceConfig(settings);
    queue = new RecordQueue(config.queueLimits());
    metrics.register(config, queue::bytes);
    CaptureThread started =
        new CaptureThread(
            config, queue, partition -> context.offsetStorageReader().offset(partition), metrics);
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
    metrics.close();
  }
}
