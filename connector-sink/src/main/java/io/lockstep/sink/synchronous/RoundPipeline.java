package io.lockstep.sink.synchronous;

import io.lockstep.postgres.state.HoldStore;
import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.postgres.state.StatusReporter;
import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.postgres.state.TaskIdentity;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.synchronous.RoundCoordinator;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.PartitionControl;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.pipeline.PipelineState;
import io.lockstep.sink.pipeline.SinkEpoch;
import io.lockstep.sink.target.TargetConnections;
import io.lockstep.sink.target.WaitingException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.Collection;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * One sink epoch of a synchronous node. The task's thread reads the log and takes the {@link
 * RoundCoordinator}'s steps, so no record waits for another thread.
 */
public final class RoundPipeline implements SinkEpoch {
  /**
   * After this long in one call it lets Connect poll, so that a blocked apply costs no rebalance.
   */
  private static final long WORK_MILLIS = 200;

  private final ProgressStore store;
  private final NodeIdentity identity;
  private final SinkMetrics metrics;
  private final PipelineState state;
  private final StatusReporter status;
  private final NodeSessions node;
  private final RoundCoordinator<SQLException> coordinator;
  private final LogReader reader;
  private long nextUpkeep = Long.MIN_VALUE;
  private HoldStore.@Nullable Hold hold;

  private RoundPipeline(
      ProgressStore store,
      NodeIdentity identity,
      SinkMetrics metrics,
      PipelineState state,
      NodeSessions node,
      RoundCoordinator<SQLException> coordinator,
      LogReader reader) {
    this.store = store;
    this.identity = identity;
    this.metrics = metrics;
    this.state = state;
    this.status = new StatusReporter(store);
    this.node = node;
    this.coordinator = coordinator;
    this.reader = reader;
  }

  /** Acquires the stream, and seeks to where the node is. */
  public static RoundPipeline open(
      SinkConfig config,
      TargetConnections connections,
      String stream,
      TaskIdentity task,
      PartitionControl partitions,
      SinkMetrics metrics)
      throws SQLException {
    Connection control = connections.control();
    NodeIdentity identity =
        NodeIdentity.read(control)
            .orElseThrow(
                () ->
                    new WaitingException(
                        "a source connector with commit.mode=synchronous to set up this database"));
    if (!identity.stream().equals(stream)) {
      throw new StreamStateException(
          "This database is a node of stream '%s', and the sink reads the commit log of '%s'. Correct topics.regex or connection.url."
              .formatted(identity.stream(), stream));
    }
    ProgressStore store = ProgressStore.acquire(control, stream, config.connector(), task);
    PipelineState state = new PipelineState(store.start());
    RoundApplier applier = RoundApplier.open(connections.apply(stream), store, state, metrics);
    NodeSessions node =
        new NodeSessions(
            connections, control, applier, "lockstep-" + config.connector() + "-apply", metrics);
    Set<Long> verdicts = node.takeOver();
    RoundCoordinator<SQLException> coordinator =
        new RoundCoordinator<>(
            identity.name(), node, applier.position(), verdicts, config.blockerMillis());
    RoundPipeline pipeline =
        new RoundPipeline(
            store,
            identity,
            metrics,
            state,
            node,
            coordinator,
            new LogReader(config, identity, partitions, coordinator.log()));
    partitions.seekAll(pipeline::resumeAt);
    return pipeline;
  }

  @Override
  public boolean put(Collection<SinkRecord> records, long nowMillis) {
    try {
      boolean isUpkeepDue = nowMillis >= nextUpkeep;
      if (isUpkeepDue) {
        upkeep(nowMillis);
      }
      reader.accept(records, nowMillis);
      long now = nowMillis;
      boolean working = true;
      while (working && now - nowMillis < WORK_MILLIS) {
        if (!coordinator.isApplying()) {
          reader.feed(hold == null ? Long.MAX_VALUE : hold.lsn(), now);
        }
        working = coordinator.finish(now);
        now = TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
      }
      reader.controlFlow();
      if (!working && hold == null) {
        coordinator.claimIfDue(now);
      } else if (!working && hold != null && isUpkeepDue) {
        HoldStore.answer(
            store,
            hold,
            hold.lsn() > 0 && coordinator.log().expected() >= hold.lsn()
                ? HoldStore.State.REACHED
                : HoldStore.State.PAUSED);
      }
      return working || hold != null || coordinator.hasOpenProposal();
    } catch (SQLException | RuntimeException e) {
      state.fail(e, null);
      return true;
    }
  }

  /** Reads any hold, and reports to {@code lockstep.status}. */
  private void upkeep(long nowMillis) throws SQLException {
    if (!NodeIdentity.read(store.connection()).equals(Optional.of(identity))) {
      throw new SQLTransientException("the node has been renamed or removed");
    }
    hold = HoldStore.current(store).orElse(null);
    nextUpkeep = nowMillis + (hold == null ? 1_000 : 20);
    status.waitingFor(
        reader.isSilent(nowMillis) && !coordinator.isApplying()
            ? "this node's source connector"
            : "");
    if (state.hasCommitted()) {
      status.clearSinkProblem();
    }
    metrics.problems(status.problemCount());
  }

  @Override
  public long resumeAt(KafkaPartition partition) {
    return reader.resumeAt(partition);
  }

  @Override
  public Map<KafkaPartition, Long> savedOffsets() {
    return Map.of(reader.partition(), state.committed().position().lsn());
  }

  @Override
  public PipelineState state() {
    return state;
  }

  @Override
  public boolean isFinished() {
    return false;
  }

  @Override
  public void close() {
    node.close();
  }
}
