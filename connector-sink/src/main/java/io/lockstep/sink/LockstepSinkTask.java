package io.lockstep.sink;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.ConsumerAccess;
import io.lockstep.sink.consume.PartitionControl;
import io.lockstep.sink.pipeline.SinkEpoch;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;

/** Connect's entry point. It passes each call on to a {@link PipelineSupervisor}. */
public final class LockstepSinkTask extends SinkTask {
  /** Connect calls {@code put} at least this often, which is when failures are noticed. */
  private static final long IDLE_POLL_MILLIS = 100;

  private static final long BUSY_POLL_MILLIS = 2;

  private @Nullable PipelineSupervisor supervisor;

  @Override
  public String version() {
    return LockstepSinkConnector.release();
  }

  @Override
  public void start(Map<String, String> settings) {
    SinkConfig config = LockstepSinkConnector.checked(settings);
    supervisor = new PipelineSupervisor(config, new ConsumerAccess(context, config.subscription()));
    context.timeout(IDLE_POLL_MILLIS);
  }

  @Override
  public void open(Collection<TopicPartition> partitions) {
    Optional<SinkEpoch> pipeline = requireNonNull(supervisor).pipeline();
    supervisor
        .partitions()
        .open(
            partitions,
            partition -> pipeline.map(running -> running.resumeAt(partition)).orElse(0L));
  }

  @Override
  public void close(Collection<TopicPartition> partitions) {
    if (supervisor != null) {
      supervisor.partitions().close(partitions);
    }
  }

  @Override
  public void put(Collection<SinkRecord> records) {
    try {
      context.timeout(
          requireNonNull(supervisor).put(records) ? BUSY_POLL_MILLIS : IDLE_POLL_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new ConnectException("The task was interrupted", e);
    }
  }

  /** Commits the checkpoint's offsets, only to show the lag. The sink resumes from the target. */
  @Override
  public Map<TopicPartition, OffsetAndMetadata> preCommit(
      Map<TopicPartition, OffsetAndMetadata> consumed) {
    Map<KafkaPartition, Long> saved =
        Optional.ofNullable(supervisor)
            .flatMap(PipelineSupervisor::pipeline)
            .map(SinkEpoch::savedOffsets)
            .orElse(Map.of());
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    consumed.forEach(
        (partition, limit) -> {
          Long offset = saved.get(PartitionControl.of(partition));
          if (offset != null && offset <= limit.offset()) {
            offsets.put(partition, new OffsetAndMetadata(offset));
          }
        });
    return offsets;
  }

  @Override
  public void stop() {
    if (supervisor != null) {
      supervisor.close();
      supervisor = null;
    }
  }
}
