package io.lockstep.sink;

import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.postgres.state.TaskIdentity;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.JoinTopics;
import io.lockstep.protocol.debezium.DebeziumStream;
import io.lockstep.scheduler.batch.Scheduler;
import io.lockstep.scheduler.batch.SerialFallback;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Regrouper;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.apply.ApplyWorker;
import io.lockstep.sink.apply.ChangeApplier;
import io.lockstep.sink.apply.ConflictKind;
import io.lockstep.sink.apply.ConflictLog;
import io.lockstep.sink.apply.ReloadApplier;
import io.lockstep.sink.apply.SerialApplier;
import io.lockstep.sink.apply.StatementPipeline;
import io.lockstep.sink.apply.StrictApplier;
import io.lockstep.sink.apply.TargetTransaction;
import io.lockstep.sink.apply.TransactionHook;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.consume.ChunkSource;
import io.lockstep.sink.consume.ConsumerAccess;
import io.lockstep.sink.consume.JoinPhase;
import io.lockstep.sink.consume.SourceProblems;
import io.lockstep.sink.consume.StampReader;
import io.lockstep.sink.consume.StampedStreamReader;
import io.lockstep.sink.consume.StreamReader;
import io.lockstep.sink.ddl.EventFollower;
import io.lockstep.sink.debezium.DebeziumSchemaPolicy;
import io.lockstep.sink.debezium.DebeziumStreamReader;
import io.lockstep.sink.debezium.SnapshotOffsetStore;
import io.lockstep.sink.decode.ReloadStaging;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.multimaster.LatestWinsApplier;
import io.lockstep.sink.multimaster.NodeSchemaPolicy;
import io.lockstep.sink.multimaster.PeerState;
import io.lockstep.sink.multimaster.TombstoneCleaner;
import io.lockstep.sink.pipeline.ApplyWorkerPool;
import io.lockstep.sink.pipeline.MaintenanceJob;
import io.lockstep.sink.pipeline.Pipeline;
import io.lockstep.sink.pipeline.PipelineState;
import io.lockstep.sink.pipeline.ReloadWorker;
import io.lockstep.sink.pipeline.SinkEpoch;
import io.lockstep.sink.schema.SchemaFollower;
import io.lockstep.sink.schema.SchemaPolicy;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.speculation.SpeculationReader;
import io.lockstep.sink.speculation.SpeculativeWorkerPool;
import io.lockstep.sink.synchronous.RoundCounter;
import io.lockstep.sink.synchronous.RoundPipeline;
import io.lockstep.sink.target.TargetConnections;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/**
 * Builds a pipeline. This is where the sink's modes are chosen: which connector wrote the stream,
 * whether the target is a writable node and of which kind, and whether to speculate.
 */
record PipelineFactory(SinkConfig config, ConsumerAccess consumer, SinkMetrics metrics) {

  /** The metrics with every series registered, so that monitoring sees a first increase. */
  static SinkMetrics metrics(SinkConfig config) {
    SinkMetrics metrics = new SinkMetrics(config.connector());
    ConflictKind.labels().forEach(kind -> metrics.conflicts(kind, 0));
    List.of(true, false).forEach(committed -> SpeculativeWorkerPool.count(metrics, committed, 0));
    if (config.commitsSynchronously()) {
      RoundCounter.register(metrics);
    }
    return metrics;
  }

  /** Acquires the stream, and starts a pipeline from where the target is. */
  SinkEpoch open(StreamDetector.Stream stream, TaskIdentity task, SerialFallback fallback)
      throws SQLException {
    TargetConnections connections = new TargetConnections(config);
    try {
      if (config.commitsSynchronously()) {
        return RoundPipeline.open(
            config, connections, stream.name(), task, consumer.partitions(), metrics);
      }
      ProgressStore store =
          ProgressStore.acquire(connections.control(), stream.name(), config.connector(), task);
      Pipeline.Context context =
          new Pipeline.Context(
              config,
              connections,
              store,
              new StreamMetadata(store.savedMetadata()),
              new SourceProblems(config.router()),
              new PipelineState(store.start()),
              metrics);
      return open(
          context,
          store.start().equals(ApplyProgress.NONE)
              ? stream.debezium()
              : DebeziumStream.isOpenAt(store.start()),
          fallback);
    } catch (SQLException | RuntimeException e) {
      connections.close();
      throw e;
    }
  }

  private Pipeline open(Pipeline.Context context, boolean debezium, SerialFallback fallback)
      throws SQLException {
    if (debezium && config.latestWins()) {
      throw new StreamStateException(
          "conflict.policy=latest-wins needs row versions, which stock Debezium does not send. Use Lockstep's source connector with node.name, or another policy.");
    }
    if (debezium && config.followsSchemaEvents()) {
      throw new StreamStateException(
          "schema.evolution=full needs schema events, which stock Debezium does not send. Use Lockstep's source connector with schema.capture=true, or schema.evolution=basic.");
    }
    PeerState peer = new PeerState(context.metadata());
    NodeSchemaPolicy node = config.latestWins() ? new NodeSchemaPolicy(config) : null;
    String stream = context.store().stream();
    SchemaFollower follower =
        config.followsSchemaEvents()
            ? new EventFollower(config, context.connections(), stream)
            : SchemaFollower.byTableSchemas(
                config,
                node != null ? node : debezium ? new DebeziumSchemaPolicy() : SchemaPolicy.STANDARD,
                stream);
    TableMappings mappings = new TableMappings(config, follower, stream);
    mappings.mapOwn(context.store().connection(), ReloadStaging.TABLE);
    Function<StatementPipeline, ReloadApplier> reloads =
        statements ->
            new ReloadApplier(
                statements,
                config,
                follower,
                stream,
                new ConflictLog(statements.connection(), config, stream, metrics));
    List<MaintenanceJob> jobs =
        new ArrayList<>(node == null ? List.of() : List.of(new TombstoneCleaner(context, peer)));

    StreamReader reader;
    TransactionHook hook;
    if (debezium) {
      SnapshotOffsetStore snapshots = new SnapshotOffsetStore(context.store());
      reader =
          new DebeziumStreamReader(context, consumer, snapshots, snapshots.start(config, consumer));
      hook = snapshots;
    } else {
      Regrouper regrouper =
          new Regrouper(
              new Checkpoint(context.store().start(), context.store().savedOffsets()),
              context.metadata(),
              context.readerBudget(),
              config.existingRows() == SinkConfig.ExistingRows.REPLACE);
      ChunkSource chunks = SpeculationReader.disabled(context, regrouper);
      // No speculation on a writable node: it would block applications with row locks for minutes.
      if (config.streamingWorkers() > 0 && node == null) {
        SpeculativeWorkerPool workers =
            new SpeculativeWorkerPool(context, peer, mappings, () -> peer.node().isEmpty());
        chunks = new SpeculationReader(context, regrouper, workers, fallback.inOrderUntil());
        jobs.add(workers);
      }
      reader = stampedReader(context, regrouper, chunks, peer);
      hook = peer;
    }

    List<ApplyWorker> workers =
        ApplyWorkerPool.connect(
            config.workers(),
            () -> {
              StatementPipeline statements =
                  new StatementPipeline(context.connections().apply(context.store().stream()));
              ReloadApplier reloadApplier = reloads.apply(statements);
              ConflictLog log = reloadApplier.log();
              ChangeApplier applier =
                  node == null
                      ? new StrictApplier(statements, config, mappings, log)
                      : new LatestWinsApplier(statements, config, mappings, peer, node, log);
              return new ApplyWorker(
                      new TargetTransaction(statements, context.store(), hook),
                      new SerialApplier(
                          statements.connection(), config, mappings, applier, log, reloadApplier),
                      mappings,
                      metrics)
                  .open();
            });
    long budget = config.bufferBytes() / 3;
    Pipeline pipeline =
        new Pipeline(
            context,
            consumer.partitions(),
            reader,
            node == null
                ? new Scheduler(config.workers(), budget, fallback)
                : Scheduler.serial(budget, fallback),
            workers,
            new ReloadWorker(context, reloads));
    pipeline.start(jobs);
    return pipeline;
  }

  private StreamReader stampedReader(
      Pipeline.Context context, Regrouper regrouper, ChunkSource chunks, PeerState peer)
      throws SQLException {
    // After a hand-over, the topics still have Debezium's records.
    StampReader stamps =
        new StampReader(
            config.unstamped() == SinkConfig.Unstamped.IGNORE
                || context.store().start().generation() == DebeziumStream.GENERATION);
    return new StampedStreamReader(
        new JoinPhase(
            new JoinTopics(context.store().stream(), config.join()),
            !config.join().isEmpty() && !context.store().hasJoined(config.join()),
            context.store().start()),
        config,
        consumer,
        stamps,
        context.metadata(),
        regrouper,
        chunks,
        (unit, message) -> {
          context.problems().accept(unit, message);
          peer.accept(unit, message);
        });
  }
}
