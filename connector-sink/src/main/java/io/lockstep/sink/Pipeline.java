package io.lockstep.sink;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.postgres.state.StatusReporter;
import io.lockstep.postgres.state.TaskIdentity;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.debezium.DebeziumStream;
import io.lockstep.scheduler.batch.Scheduler;
import io.lockstep.scheduler.batch.SerialFallback;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.sink.apply.ApplyWorker;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.ConsumerAccess;
import io.lockstep.sink.consume.PartitionControl;
import io.lockstep.sink.consume.SourceProblems;
import io.lockstep.sink.consume.StampedStreamReader;
import io.lockstep.sink.consume.StreamReader;
import io.lockstep.sink.debezium.DebeziumStreamReader;
import io.lockstep.sink.debezium.SnapshotOffsetStore;
import io.lockstep.sink.decode.ChangeDecoder;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.multimaster.PeerState;
import io.lockstep.sink.multimaster.TombstoneCleaner;
import io.lockstep.sink.pipeline.ApplyWorkerPool;
import io.lockstep.sink.pipeline.Dispatcher;
import io.lockstep.sink.pipeline.MaintenanceThread;
import io.lockstep.sink.pipeline.ProblemBoard;
import io.lockstep.sink.pipeline.Trouble;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.speculation.SpeculativeWorkerPool;
import io.lockstep.sink.target.TargetConnections;
import io.lockstep.sink.target.UncheckedSqlException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Everything that the sink has in memory for one epoch. After any failure it is thrown away whole.
 */
final class Pipeline implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Pipeline.class);
  private static final Duration ROOM_PATIENCE = Duration.ofMillis(200);

  private final Queue<Trouble> troubles = new ConcurrentLinkedQueue<>();
  private final TargetConnections connections;
  private final PartitionControl partitions;
  private final SinkMetrics metrics;
  private final long regroupBudget;
  private final ApplyProgress start;
  private final StreamReader intake;
  private final SpeculativeWorkerPool speculativeWorkers;
  private final ApplyWorkerPool pool;
  private final Dispatcher dispatcher;
  private final MaintenanceThread maintenance;
  private @Nullable BrokenStreamException broken;

  /** Who wrote a stream's first record. */
  record Writer(String stream, boolean stock) {}

  /** Claims the stream, and goes on from where the target is. */
  Pipeline(
      Writer writer,
      SinkConfig config,
      TaskIdentity task,
      SerialFallback fallback,
      PartitionControl partitions,
      ConsumerAccess consumerAccess,
      SinkMetrics metrics)
      throws SQLException {
    String stream = writer.stream();
    this.partitions = partitions;
    this.metrics = metrics;
    this.regroupBudget = config.bufferBytes() / 2;
    this.connections = new TargetConnections(config);
    try {
      Connection control = connections.control();
      ProgressStore store = ProgressStore.acquire(control, stream, config.connector(), task);
      SnapshotOffsetStore snapshotOffsets = new SnapshotOffsetStore(control, store);
      TableMappings mappings = new TableMappings(config, stream);
      PeerState peer = new PeerState();
      SourceProblems problems = new SourceProblems(config.router());
      StatusReporter holds = new StatusReporter(store);
      List<ApplyWorker> workers =
          ApplyWorkerPool.hire(
              config.workers(),
              () ->
                  new ApplyWorker(
                      connections.apply(stream),
                      config,
                      store,
                      snapshotOffsets,
                      mappings,
                      peer,
                      metrics));
      String name = "lockstep-" + config.connector();
      start = store.start();
      speculativeWorkers =
          new SpeculativeWorkerPool(config, connections, store, metrics, this::committed);
      intake =
          (start.equals(ApplyProgress.NONE) ? writer.stock() : DebeziumStream.isOpenAt(start))
              ? new DebeziumStreamReader(
                  stream, config, snapshotOffsets, regroupBudget, partitions, consumerAccess)
              : new StampedStreamReader(
                  stream,
                  new Checkpoint(start, store.savedOffsets()),
                  store.savedMetadata(),
                  config,
                  regroupBudget,
                  partitions,
                  consumerAccess,
                  speculativeWorkers,
                  peer,
                  problems,
                  fallback.inOrderUntil());
      pool = new ApplyWorkerPool(name, workers, speculativeWorkers, troubles::add);
      Scheduler scheduler =
          config.latestWins()
              ? Scheduler.besideWriters(config.bufferBytes() / 3, fallback)
              : new Scheduler(config.workers(), config.bufferBytes() / 3, fallback);
      dispatcher =
          new Dispatcher(
              name,
              start,
              new ChangeDecoder(config, intake::shape),
              scheduler,
              pool,
              config.bufferBytes() / 6,
              metrics,
              troubles::add);
      try {
        maintenance =
            new MaintenanceThread(
                name,
                store,
                holds,
                new ProblemBoard(holds, problems, metrics, start),
                new TombstoneCleaner(control, config, stream, peer),
                dispatcher,
                pool,
                speculativeWorkers,
                troubles::add);
      } catch (SQLException e) {
        dispatcher.close();
        throw e;
      }
    } catch (SQLException | RuntimeException e) {
      connections.close();
      throw e;
    }
    partitions.seekAll(intake::resumeAt);
    LOG.info(
        "Applying stream '{}' to {} from {} on {} connections",
        stream,
        config.url(),
        start.position(),
        config.workers());
  }

  /** Takes records in, and says whether more is ready than the workers have room for. */
  boolean put(Collection<SinkRecord> records, long nowMillis) throws InterruptedException {
    if (broken != null) {
      if (dispatcher.bytes() == 0) {
        troubles.add(new Trouble(broken, null));
      }
      return false;
    }
    try {
      return take(records, nowMillis);
    } catch (UncheckedSqlException e) {
      troubles.add(new Trouble(requireNonNull(e.getCause()), null));
      return true;
    }
  }

  private boolean take(Collection<SinkRecord> records, long nowMillis) throws InterruptedException {
    for (SinkRecord record : records) {
      intake.accept(record, nowMillis);
    }
    boolean heldBack = handOver();
    if (heldBack && intake.bytes() > regroupBudget / 4 && dispatcher.awaitRoom(ROOM_PATIENCE)) {
      heldBack = handOver();
    }
    try {
      intake.steer(nowMillis, heldBack);
    } catch (BrokenStreamException e) {
      // The transactions before the break are applied first.
      broken = e;
      partitions.pauseAll();
    }
    // The search for a missing record moves the offsets past it, and a restart must find it again.
    if (broken == null && maintenance.wantsBookmark()) {
      maintenance.keep(intake.checkpoint(), intake.takeFacts());
    }
    maintenance.report(intake.awaited().orElse(""));
    metrics.bufferedBytes(intake.bytes() + dispatcher.bytes() + speculativeWorkers.bytes());
    return heldBack || speculativeWorkers.bytes() > 0;
  }

  private boolean handOver() {
    long room = dispatcher.room();
    List<Chunk<Object>> chunks = new ArrayList<>();
    long bytes = 0;
    while (bytes < room) {
      Chunk<Object> chunk = intake.poll();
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

  long resumeAt(KafkaPartition partition) {
    return intake.resumeAt(partition);
  }

  Map<KafkaPartition, Long> savedOffsets() {
    return maintenance.saved();
  }

  private ApplyProgress committed() {
    return dispatcher.committed();
  }

  boolean hasCommitted() {
    return !dispatcher.committed().equals(start);
  }

  /** Whether it has applied all of stock Debezium's records, and our own source's come next. */
  boolean hasHandedOver() {
    return intake instanceof DebeziumStreamReader
        && dispatcher.committed().run() == DebeziumStream.HANDED_OVER;
  }

  /** What has gone wrong, oldest first. It is complete once the pipeline is closed. */
  Collection<Trouble> troubles() {
    return troubles;
  }

  @Override
  public void close() {
    maintenance.close();
    speculativeWorkers.close();
    dispatcher.close();
    connections.close();
    pool.close();
    metrics.busyConnections(0);
    metrics.bufferedBytes(0);
  }
}
