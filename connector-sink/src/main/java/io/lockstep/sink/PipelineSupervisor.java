package io.lockstep.sink;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.Status;
import io.lockstep.postgres.state.StatusReporter;
import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.postgres.state.TakenOverException;
import io.lockstep.postgres.state.TaskIdentity;
import io.lockstep.scheduler.recovery.Failure;
import io.lockstep.scheduler.recovery.Recovery;
import io.lockstep.scheduler.recovery.RecoveryPolicy;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.ConsumerAccess;
import io.lockstep.sink.consume.PartitionControl;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.pipeline.SinkEpoch;
import io.lockstep.sink.target.Failures;
import io.lockstep.sink.target.TargetConnections;
import io.lockstep.sink.target.WaitingException;
import java.sql.SQLException;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a pipeline running: it starts one once the records name their stream, and another after
 * each failure. The task's thread owns it.
 */
final class PipelineSupervisor implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PipelineSupervisor.class);
  private static final int MOST_TAKEOVER_SECONDS = 90;

  /** A task goes from detecting to waiting, and then back and forth between waiting and running. */
  private sealed interface State {}

  private record Detecting(StreamDetector detector) implements State {}

  private record Waiting(StreamDetector.Stream stream, long untilNanos) implements State {}

  private record Running(StreamDetector.Stream stream, SinkEpoch pipeline) implements State {}

  private final SinkConfig config;
  private final ConsumerAccess consumer;
  private final SinkMetrics metrics;
  private final TaskIdentity task = new TaskIdentity();
  private final RecoveryPolicy policy = new RecoveryPolicy();
  private State state;
  private int takeoverSeconds;

  /** Stays open while a problem is shown, since a stream with no session shows as stopped. */
  private @Nullable TargetConnections statusSession;

  PipelineSupervisor(SinkConfig config, ConsumerAccess consumer) {
    this.config = config;
    this.consumer = consumer;
    this.metrics = PipelineFactory.metrics(config);
    this.state = new Detecting(new StreamDetector(config));
  }

  PartitionControl partitions() {
    return consumer.partitions();
  }

  Optional<SinkEpoch> pipeline() {
    return state instanceof Running running ? Optional.of(running.pipeline()) : Optional.empty();
  }

  /**
   * Takes records in, and says whether the task should poll again soon. Without a pipeline they are
   * dropped, since the next one reads them again.
   */
  boolean put(Collection<SinkRecord> records) throws InterruptedException {
    consumer.polled();
    long nowMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
    try {
      if (state instanceof Running running) {
        SinkEpoch pipeline = running.pipeline();
        boolean finished = pipeline.isFinished();
        if (!finished && pipeline.state().failures().isEmpty()) {
          return pipeline.put(records, nowMillis);
        }
        state = new Waiting(running.stream(), System.nanoTime());
        pipeline.close();
        if (!finished) {
          recover(running.stream(), pipeline.state().failures(), pipeline.state().hasCommitted());
        }
      } else if (state instanceof Detecting detecting) {
        StreamDetector.Stream stream =
            detecting.detector().among(records, partitions().hasControlTopic(), nowMillis);
        if (stream == null) {
          consumer.findTopics(nowMillis);
        } else {
          state = new Waiting(stream, System.nanoTime());
        }
      }
      if (state instanceof Waiting waiting) {
        connectIfDue(waiting);
      }
      return false;
    } catch (TakenOverException e) {
      throw new ConnectException(e.getMessage());
    } catch (StreamStateException e) {
      throw stopped(new ConnectException(e.getMessage()));
    } catch (ConnectException e) {
      throw stopped(e);
    }
  }

  private void connectIfDue(Waiting waiting) {
    if (System.nanoTime() - waiting.untilNanos() < 0) {
      partitions().pauseAll();
      return;
    }
    closeStatusSession(); // Its connection may be the last that the target allows.
    try {
      SinkEpoch pipeline =
          new PipelineFactory(config, consumer, metrics)
              .open(waiting.stream(), task, policy.fallback());
      state = new Running(waiting.stream(), pipeline);
      takeoverSeconds = 0;
      LOG.info(
          "Applying stream '{}' to {} from {}",
          waiting.stream().name(),
          config.url(),
          pipeline.state().committed().position());
    } catch (SQLException | WaitingException e) {
      recover(waiting.stream(), List.of(new Failure.Report(Failures.of(e), null)), false);
    } catch (TakenOverException e) {
      // After a rebalance Connect may run a task twice for a while, and then stop either copy.
      // Failing would hide the other's status, so wait to be stopped, or for the other to go.
      if (takeoverSeconds++ >= MOST_TAKEOVER_SECONDS || !e.owner().equals(config.connector())) {
        throw e;
      }
      task.takeOverIfAbandoned();
      state = new Waiting(waiting.stream(), System.nanoTime() + TimeUnit.SECONDS.toNanos(1));
    }
  }

  private void recover(
      StreamDetector.Stream stream, Collection<Failure.Report> failures, boolean progressed) {
    Recovery recovery = policy.after(failures, progressed, System.nanoTime());
    if (recovery instanceof Recovery.Stop stop) {
      throw new ConnectException(stop.message(), stop.cause());
    } else if (recovery instanceof Recovery.Restart restart) {
      LOG.info("{}", restart.reason());
      if (restart.replay()) {
        metrics.replay();
      }
    } else if (recovery instanceof Recovery.Retry retry) {
      LOG.warn("{} The next attempt is in {} ms.", retry.problem(), retry.delay().toMillis());
      if (retry.awaited() == null) {
        metrics.reconnect();
      }
      metrics.problems(1);
      state = new Waiting(stream, System.nanoTime() + retry.delay().toNanos());
      show(stream, retry.problem(), retry.awaited());
    }
  }

  private ConnectException stopped(ConnectException e) {
    StreamDetector.Stream stream =
        state instanceof Running running
            ? running.stream()
            : state instanceof Waiting waiting ? waiting.stream() : null;
    if (stream != null) {
      show(stream, Status.STOPPED + e.getMessage(), null);
      closeStatusSession();
    }
    return e;
  }

  /** Shows a problem in {@code lockstep.status}, if the target can be reached. */
  private void show(StreamDetector.Stream stream, String problem, @Nullable String awaited) {
    closeStatusSession();
    try {
      statusSession = new TargetConnections(config);
      StatusReporter.sinkProblem(statusSession.control(), stream.name(), task, problem, awaited);
    } catch (SQLException e) {
      LOG.warn("Cannot show that in lockstep.status: {}", SqlErrors.describe(e));
    }
  }

  private void closeStatusSession() {
    if (statusSession != null) {
      statusSession.close();
      statusSession = null;
    }
  }

  @Override
  public void close() {
    pipeline().ifPresent(SinkEpoch::close);
    closeStatusSession();
    metrics.close();
  }
}
