package io.lockstep.sink;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.postgres.state.TakenOverException;
import io.lockstep.postgres.state.TaskIdentity;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.sink.apply.ConflictKind;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.ConsumerAccess;
import io.lockstep.sink.consume.PartitionControl;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.pipeline.Trouble;
import io.lockstep.sink.target.Notice;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a pipeline running: starts one once the records name their stream, and another after each
 * failure.
 */
public final class LockstepSinkTask extends SinkTask {
  /** Connect calls {@code put} at least this often, which is when failures are noticed. */
  private static final long IDLE_POLL_MILLIS = 100;

  private static final long BUSY_POLL_MILLIS = 2;
  private static final int STAND_BACK_SECONDS = 90;

  /** What a task has from its start to its stop. */
  private record Started(
      SinkConfig config,
      TaskIdentity taskIdentity,
      PartitionControl partitions,
      ConsumerAccess consumerAccess,
      SinkMetrics metrics,
      RecoveryPolicy recovery,
      Notice notice,
      StreamDetector detector) {}

  private @Nullable Started started;
  private Pipeline.@Nullable Writer writer;
  private @Nullable Pipeline pipeline;
  private int timesStoodBack;
  private long retryAtNanos = System.nanoTime();

  @Override
  public String version() {
    return LockstepSinkConnector.release();
  }

  @Override
  public void start(Map<String, String> settings) {
    SinkConfig config = LockstepSinkConnector.checked(settings);
    PartitionControl partitions = new PartitionControl(context);
    SinkMetrics metrics = new SinkMetrics(config.connector(), ConflictKind.labels());
    TaskIdentity taskIdentity = new TaskIdentity();
    started =
        new Started(
            config,
            taskIdentity,
            partitions,
            new ConsumerAccess(context, partitions, config.subscription()),
            metrics,
            new RecoveryPolicy(metrics),
            new Notice(config, taskIdentity),
            new StreamDetector(config));
    context.timeout(IDLE_POLL_MILLIS);
  }

  @Override
  public void open(Collection<TopicPartition> partitions) {
    requireNonNull(started)
        .partitions()
        .open(partitions, pipeline == null ? partition -> 0 : pipeline::resumeAt);
  }

  @Override
  public void close(Collection<TopicPartition> partitions) {
    if (started != null) {
      started.partitions().close(partitions);
    }
  }

  @Override
  public void put(Collection<SinkRecord> records) {
    Started task = requireNonNull(started);
    long nowMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
    boolean busy = false;
    try {
      if (pipeline == null) {
        connect(task, records, nowMillis);
      } else if (pipeline.hasHandedOver()) {
        pipeline.close();
        pipeline = null;
        connect(task, List.of(), nowMillis);
      } else if (pipeline.troubles().isEmpty()) {
        busy = pipeline.put(records, nowMillis);
      } else {
        Pipeline failed = pipeline;
        pipeline = null;
        failed.close();
        recover(task, failed.troubles(), failed.hasCommitted());
        connect(task, List.of(), nowMillis);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new ConnectException("The task was interrupted", e);
    } catch (ConnectException | StreamStateException e) {
      if (writer != null && !(e instanceof TakenOverException)) {
        task.notice().post(writer.stream(), "The sink has stopped. " + e.getMessage(), null);
        task.notice().close();
      }
      throw e instanceof ConnectException known ? known : new ConnectException(e.getMessage());
    }
    context.timeout(busy ? BUSY_POLL_MILLIS : IDLE_POLL_MILLIS);
  }

  /** These records only name the stream. A new pipeline reads again from where the target says. */
  private void connect(Started task, Collection<SinkRecord> records, long nowMillis) {
    if (writer == null) {
      writer = task.detector().among(records, nowMillis);
    }
    if (writer == null) {
      task.consumerAccess().findTopics(nowMillis);
    } else if (System.nanoTime() - retryAtNanos < 0) {
      task.partitions().pauseAll();
    } else {
      task.notice().close(); // Its connection may be the last that the target allows.
      try {
        pipeline =
            new Pipeline(
                writer,
                task.config(),
                task.taskIdentity(),
                task.recovery().fallback(),
                task.partitions(),
                task.consumerAccess(),
                task.metrics());
        timesStoodBack = 0;
      } catch (SQLException e) {
        recover(task, List.of(new Trouble(e, null)), false);
      } catch (TakenOverException e) {
        standBack(task, e);
      }
    }
  }

  /**
   * After a rebalance Connect may run a task twice for a while, and then stop either copy. Failing
   * would hide the other's status, so this waits to be stopped, or for the other to go.
   */
  private void standBack(Started task, TakenOverException e) {
    if (timesStoodBack++ >= STAND_BACK_SECONDS || !e.owner().equals(task.config().connector())) {
      throw e;
    }
    task.taskIdentity().takeOverIfAbandoned();
    retryAtNanos = System.nanoTime() + TimeUnit.SECONDS.toNanos(1);
  }

  private void recover(Started task, Collection<Trouble> troubles, boolean progressed) {
    task.notice().close();
    retryAtNanos =
        System.nanoTime()
            + task.recovery().after(troubles, progressed, System.nanoTime()).toNanos();
    task.recovery()
        .problem()
        .ifPresent(
            problem -> {
              task.metrics().problems(1);
              task.notice()
                  .post(
                      requireNonNull(writer).stream(),
                      problem,
                      task.recovery().awaited().orElse(null));
            });
  }

  /** The group's offsets only show the lag. The sink resumes from the target's. */
  @Override
  public Map<TopicPartition, OffsetAndMetadata> preCommit(
      Map<TopicPartition, OffsetAndMetadata> consumed) {
    Map<KafkaPartition, Long> saved = pipeline == null ? Map.of() : pipeline.savedOffsets();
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
    if (pipeline != null) {
      pipeline.close();
      pipeline = null;
    }
    if (started != null) {
      started.notice().close();
      started.metrics().close();
    }
  }
}
