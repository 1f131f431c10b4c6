package io.lockstep.sink.pipeline;

import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.batch.Scheduler;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.apply.ApplyWorker;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.PartitionControl;
import io.lockstep.sink.consume.SourceProblems;
import io.lockstep.sink.consume.StreamReader;
import io.lockstep.sink.decode.ChangeDecoder;
import io.lockstep.sink.decode.ReloadStaging;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.target.TargetConnections;
import io.lockstep.sink.target.UncheckedSqlException;
import io.lockstep.sink.target.WaitingException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/**
 * One sink epoch: the reader on the task's thread, the dispatcher, the workers and the maintenance
 * thread. After any failure it is closed and thrown away whole.
 */
public final class Pipeline implements SinkEpoch {
  private static final Duration ROOM_TIMEOUT = Duration.ofMillis(200);

  /** What one sink epoch has in every mode. */
  public record Context(
      SinkConfig config,
      TargetConnections connections,
      ProgressStore store,
      StreamMetadata metadata,
      SourceProblems problems,
      PipelineState state,
      SinkMetrics metrics) {
    /**
     * The reader's share of {@code buffer.bytes}. The scheduler has a third, and the dispatcher's
     * inbox a sixth.
     */
    public long readerBudget() {
      return config.bufferBytes() / 2;
    }
  }

  private final Context context;
  private final PipelineState state;
  private final PartitionControl partitions;
  private final StreamReader reader;
  private final ApplyWorkerPool pool;
  private final ReloadWorker reloadWorker;
  private final ReloadStaging staging;
  private final Dispatcher dispatcher;
  private final ProblemReporter problems;
  private final CheckpointJob checkpoints;
  private final MaintenanceThread maintenance;
  private @Nullable BrokenStreamException broken;

  public Pipeline(
      Context context,
      PartitionControl partitions,
      StreamReader reader,
      Scheduler scheduler,
      List<ApplyWorker> workers,
      ReloadWorker reloadWorker) {
    String name = "lockstep-" + context.config().connector();
    this.context = context;
    this.state = context.state();
    this.partitions = partitions;
    this.reader = reader;
    this.pool = new ApplyWorkerPool(name, workers, state);
    this.reloadWorker = reloadWorker;
    this.staging = new ReloadStaging(context.store().stream(), reloadWorker);
    ChangeDecoder decoder =
        new ChangeDecoder(
            context.config(), context.store().stream(), context.metadata()::schema, staging);
    this.dispatcher =
        new Dispatcher(
            name,
            decoder,
            scheduler,
            pool,
            context.config().bufferBytes() / 6,
            context.metrics(),
            state);
    this.problems =
        new ProblemReporter(context.store(), context.problems(), context.metrics(), dispatcher);
    this.checkpoints = new CheckpointJob(context.store(), state, problems);
    this.maintenance = new MaintenanceThread(name, state);
  }

  /** Starts the threads, and seeks to where the target is. No thread runs if it throws. */
  public void start(List<MaintenanceJob> moreJobs) throws SQLException {
    List<MaintenanceJob> jobs =
        new ArrayList<>(
            List.of(
                new HoldJob(context.store(), dispatcher),
                checkpoints,
                new DeadConnectionJob(context.store().connection(), pool)));
    jobs.addAll(moreJobs);
    for (MaintenanceJob job : jobs) {
      job.prepare();
    }
    staging.restore(context.store().connection());
    partitions.seekAll(reader::resumeAt);
    dispatcher.start();
    jobs.forEach(maintenance::schedule);
  }

  /** Takes records in, and says whether more is ready than the workers have room for. */
  @Override
  public boolean put(Collection<SinkRecord> records, long nowMillis) throws InterruptedException {
    if (broken != null) {
      if (dispatcher.bytes() == 0) {
        state.fail(broken, null);
      }
      return false;
    }
    try {
      return take(records, nowMillis);
    } catch (UncheckedSqlException | WaitingException e) {
      state.fail(e, null);
      return true;
    }
  }

  private boolean take(Collection<SinkRecord> records, long nowMillis) throws InterruptedException {
    for (SinkRecord record : records) {
      reader.accept(record, nowMillis);
    }
    boolean heldBack = handOver();
    if (heldBack
        && reader.bytes() > context.readerBudget() / 4
        && dispatcher.awaitRoom(ROOM_TIMEOUT)) {
      heldBack = handOver();
    }
    try {
      reader.controlFlow(nowMillis, heldBack);
    } catch (BrokenStreamException e) {
      // The transactions before the break are applied first.
      broken = e;
      partitions.pauseAll();
    }
    // Save no checkpoint once broken: its offsets are past the gap, which a restart must find
    // again.
    if (broken == null) {
      checkpoints.offer(reader, context.metadata());
    }
    problems.waitingFor(reader.awaited().orElse(""));
    context.metrics().bufferedBytes(reader.bytes() + dispatcher.bytes());
    return heldBack || reader.isBusy();
  }

  private boolean handOver() {
    long room = dispatcher.room();
    List<Chunk> chunks = new ArrayList<>();
    long bytes = 0;
    while (bytes < room) {
      Chunk chunk = reader.poll();
      if (chunk == null) {
        break;
      }
      chunks.add(chunk);
      bytes += chunk.bytes();
    }
    if (!chunks.isEmpty()) {
      dispatcher.offer(chunks, bytes);
    }
    return bytes >= room;
  }

  @Override
  public long resumeAt(KafkaPartition partition) {
    return reader.resumeAt(partition);
  }

  @Override
  public Map<KafkaPartition, Long> savedOffsets() {
    return checkpoints.saved();
  }

  @Override
  public PipelineState state() {
    return state;
  }

  @Override
  public boolean isFinished() {
    return reader.isFinishedAt(state.committed());
  }

  @Override
  public void close() {
    dispatcher.close();
    reader.close();
    context.connections().close();
    maintenance.close();
    pool.close();
    reloadWorker.close();
    context.metrics().busyConnections(0);
    context.metrics().bufferedBytes(0);
  }
}
