package io.lockstep.simulation;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.DeliveryWatermark;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.DecodedChunk;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.Scheduler;
import io.lockstep.scheduler.batch.SerialFallback;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.scheduler.regroup.Checkpoint;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.FlowControl;
import io.lockstep.scheduler.regroup.Payload;
import io.lockstep.scheduler.regroup.Regrouper;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.scheduler.speculation.EarlyCopyBuffer;
import io.lockstep.scheduler.speculation.SpeculationCoordinator;
import io.lockstep.scheduler.speculation.SpeculativeTransaction;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;

/**
 * The sink between two recoveries: a consumer, the real regrouper and scheduler, and workers that
 * follow the commit chain.
 */
final class ModelSink {
  static final int RECORD_BYTES = 100;

  /** A batch on its worker. A null among its steps stands for the wait for the predecessor. */
  private static final class Job {
    final Batch batch;
    final List<List<? extends Change>> groups = new ArrayList<>();
    final ModelDatabase.Transaction transaction;
    final ModelDatabase.Transaction predecessor;
    boolean blocked;
    boolean started;

    Job(Batch batch, ModelDatabase.Transaction transaction, ModelDatabase.Transaction predecessor) {
      this.batch = batch;
      this.transaction = transaction;
      this.predecessor = predecessor;
      add(batch.independent());
      if (batch.begins()) {
        groups.add(null);
      }
      add(batch.dependent());
      List<RowChange> rows = new ArrayList<>();
      for (Change change : batch.inOrder() ? batch.changes() : List.<Change>of()) {
        if (change instanceof RowChange row) {
          rows.add(row);
        } else {
          add(StatementGroup.inSourceOrder(rows));
          rows.clear();
          groups.add(List.of(change));
        }
      }
      add(StatementGroup.inSourceOrder(rows));
    }

    private void add(List<StatementGroup> more) {
      more.forEach(group -> groups.add(group.changes()));
    }
  }

  final Regrouper regrouper;

  /** The batch that failed, after which this epoch is over. */
  Batch failed;

  private final Random random;
  private final ModelDatabase database;
  private final Map<KafkaPartition, List<ModelSource.Written>> kafka;
  private final StreamMetadata metadata;
  private final Scheduler scheduler;
  private final SpeculationCoordinator speculations;
  private final EarlyCopyBuffer earlyCopies;
  private final List<ModelSpeculativeTransaction> speculators = new ArrayList<>();
  private final Set<Simulation.Event> seen;
  private final Map<KafkaPartition, Long> positions = new HashMap<>();
  private final Map<Integer, ArrayDeque<Job>> jobs = new TreeMap<>();
  private final Map<Integer, ModelDatabase.Transaction> sessions = new HashMap<>();
  private Set<KafkaPartition> paused = Set.of();
  private ModelDatabase.Transaction lastBegun;
  private Checkpoint pending;
  private int waitingChunks;
  private int endedAtLastBlock;

  ModelSink(
      Random random,
      ModelDatabase database,
      Map<KafkaPartition, List<ModelSource.Written>> kafka,
      long budget,
      int workers,
      SerialFallback fallback,
      Set<Simulation.Event> seen) {
    this.seen = seen;
    this.random = random;
    this.database = database;
    this.kafka = kafka;
    database.endSessions();
    metadata = new StreamMetadata(database.metadata);
    regrouper =
        new Regrouper(new Checkpoint(database.progress, database.offsets), metadata, budget, false);
    scheduler = new Scheduler(workers, budget, fallback);
    earlyCopies = new EarlyCopyBuffer(regrouper, budget / 4);
    speculations =
        new SpeculationCoordinator(regrouper, earlyCopies, this::spare, fallback.inOrderUntil());
    rebalance();
  }

  private SpeculativeTransaction spare() {
    if (speculators.stream().filter(SpeculativeTransaction::isAlive).count() >= 2) {
      return null;
    }
    speculators.add(new ModelSpeculativeTransaction(database));
    return speculators.get(speculators.size() - 1);
  }

  private ModelSpeculativeTransaction adoptedFor(Batch batch) {
    return (ModelSpeculativeTransaction) batch.applied();
  }

  void rebalance() {
    ModelSource.ALL.forEach(partition -> positions.put(partition, regrouper.resumeAt(partition)));
    paused = Set.of();
  }

  /**
   * One call of {@code put}: some records of one partition, and then whatever is ready and has
   * room.
   */
  void consume(long nowMillis) {
    KafkaPartition partition = ModelSource.ALL.get(random.nextInt(ModelSource.ALL.size()));
    List<ModelSource.Written> log = kafka.get(partition);
    for (int count = random.nextInt(30);
        count > 0 && !paused.contains(partition) && positions.get(partition) < log.size();
        count--) {
      long offset = positions.merge(partition, 1L, Long::sum) - 1;
      deliver(partition, offset, log.get((int) offset));
    }
    for (Chunk chunk = poll(); chunk != null; chunk = poll()) {
      boolean held =
          chunk.last()
              && chunk.payloads().get(chunk.payloads().size() - 1) instanceof StampedRecord last
              && last.stamp().op() == RecordType.HOLD;
      scheduler.offer(DecodedChunk.of(chunk, decode(chunk), chunk.bytes(), held));
      waitingChunks++;
    }
    speculations.review(nowMillis);
    FlowControl flow = regrouper.controlFlow(nowMillis).with(ModelSource.HINTS, false);
    positions.putAll(flow.seeks());
    paused = flow.paused();
    keepBookmark();
  }

  private Chunk poll() {
    return waitingChunks < 8 ? speculations.poll() : null;
  }

  private List<Change> decode(Chunk chunk) {
    List<Object> values = new ArrayList<>();
    for (Payload payload : chunk.payloads()) {
      if (payload instanceof StampedRecord record) {
        values.add(record.value());
      } else if (payload instanceof Payload.Rows rows) {
        seen.add(Simulation.Event.EARLY_COPY_TAKEN);
        rows.events().forEach(event -> values.add(ModelSpeculativeTransaction.change(event)));
      }
    }
    List<Change> changes = new ArrayList<>();
    for (Object value : values) {
      if (value instanceof RowChange row) {
        changes.add(RowChange.of(chunk.unit(), row.table(), row.before(), row.after(), ""));
      } else if (value instanceof TableChange barrier) {
        changes.add(new TableChange(chunk.unit(), barrier.kind(), barrier.table()));
      }
    }
    return changes;
  }

  private void deliver(KafkaPartition partition, long offset, ModelSource.Written record) {
    if (record == null) {
      regrouper.passed(partition, offset + 1);
      return;
    }
    if (record.payload() instanceof ServerIdentity server) {
      metadata.learn(ControlMessageCodec.write(server), server);
    } else if (record.payload() instanceof SpeculativeMessage.EarlyCopy copy) {
      earlyCopies.offer(
          new Payload.Rows(record.stamp().unit(), copy.rows()),
          (long) RECORD_BYTES * copy.rows().size(),
          0);
    } else if (record.payload() instanceof SpeculativeMessage message) {
      speculations.offer(record.stamp(), message, RECORD_BYTES);
    } else if (record.payload() instanceof DeliveryWatermark watermark) {
      regrouper.offer(record.stamp().unit(), watermark);
    }
    regrouper.offer(
        new StampedRecord(partition, offset, 0, record.stamp(), record.payload(), RECORD_BYTES));
  }

  private void keepBookmark() {
    if (pending == null) {
      pending = regrouper.checkpoint();
    } else if (database.progress.hasReached(pending.progress()) && random.nextBoolean()) {
      database.offsets = pending.offsets();
      database.metadata.addAll(metadata.takeUnsaved());
      pending = null;
    }
  }

  void dispatch(long nowMillis) {
    Batch batch = scheduler.next(nowMillis * 1_000_000);
    if (batch == null) {
      waitingChunks = jobs.isEmpty() ? 0 : waitingChunks;
      return;
    }
    ModelDatabase.Transaction predecessor = lastBegun;
    if (batch.begins()) {
      lastBegun = batch.applied() != null ? adoptedFor(batch).transaction : database.begin();
      sessions.put(batch.worker(), lastBegun);
    }
    jobs.computeIfAbsent(batch.worker(), unused -> new ArrayDeque<>())
        .add(new Job(batch, sessions.get(batch.worker()), predecessor));
  }

  /** Lets one worker make one step, and says whether that was a commit. */
  boolean work() {
    speculators.forEach(ModelSpeculativeTransaction::work);
    if (jobs.isEmpty()) {
      return false;
    }
    Job job = List.copyOf(jobs.values()).get(random.nextInt(jobs.size())).element();
    if (job.batch.applied() != null
        && !(adoptedFor(job.batch).isAlive() && adoptedFor(job.batch).isIdle())) {
      failed = adoptedFor(job.batch).isAlive() ? null : job.batch;
      return false;
    }
    if (job.blocked && random.nextInt(8) == 0) {
      watchdog();
    }
    if (!job.started) {
      job.started = true;
      if (job.batch.beginsUnit()) {
        beginUnit(job);
      }
    }
    if (job.groups.isEmpty()) {
      return finish(job);
    }
    ModelDatabase.Outcome outcome =
        job.groups.get(0) == null
            ? takeTurn(job)
            : database.run(job.transaction, job.groups.get(0));
    job.blocked = outcome == ModelDatabase.Outcome.BLOCKED;
    if (outcome == ModelDatabase.Outcome.DONE) {
      job.groups.remove(0);
      wakeAll();
    } else if (outcome == ModelDatabase.Outcome.FAILED) {
      failed = job.batch;
    } else if (speculators.stream().noneMatch(SpeculativeTransaction::isAlive)
        && jobs.values().stream().allMatch(queue -> queue.element().blocked)
        && isDeadlocked()) {
      // A deadlock. Its victim holds a lock or waits for one, and is never a batch that only waits
      // its turn alone.
      failed =
          jobs.values().stream()
              .map(queue -> queue.element().batch)
              .filter(batch -> !batch.inOrder())
              .findFirst()
              .orElse(job.batch);
    }
    return false;
  }

  /** Rolls back to the savepoint of a unit that has not ended, and sets one. */
  private void beginUnit(Job job) {
    ModelDatabase.Transaction transaction = job.transaction;
    if (transaction.savepoint != null) {
      transaction.writes = transaction.savepoint;
      seen.add(Simulation.Event.UNIT_REPLACED_IN_A_HOLD);
    }
    transaction.savepoint = job.batch.endsUnit() ? null : transaction.writes;
  }

  /** A job may have been blocked by a speculative transaction that has ended since. */
  private boolean isDeadlocked() {
    int ended = speculators.size();
    if (endedAtLastBlock == ended) {
      return true;
    }
    endedAtLastBlock = ended;
    wakeAll();
    return false;
  }

  /** Ends the speculative transactions if even the oldest batch is blocked. */
  private void watchdog() {
    if (jobs.values().stream()
            .map(ArrayDeque::element)
            .min(Comparator.comparingLong(job -> job.batch.turn()))
            .orElseThrow()
            .blocked
        && speculators.stream().anyMatch(SpeculativeTransaction::isAlive)) {
      seen.add(Simulation.Event.SPECULATOR_BLOCKS);
      speculators.forEach(SpeculativeTransaction::giveUp);
    }
  }

  private void wakeAll() {
    jobs.values().forEach(queue -> queue.element().blocked = false);
  }

  private ModelDatabase.Outcome takeTurn(Job job) {
    if (job.predecessor != null && database.isOpen(job.predecessor)) {
      boolean hasOwner =
          jobs.values().stream()
              .anyMatch(queue -> queue.element().transaction.equals(job.predecessor));
      if (hasOwner) {
        return ModelDatabase.Outcome.BLOCKED;
      }
      database.rollBack(job.predecessor); // This worker's large unit was given up.
    }
    ApplyProgress from = job.batch.from();
    return database.progress.generation() == from.generation()
            && database.progress.position().equals(from.position())
        ? ModelDatabase.Outcome.DONE
        : ModelDatabase.Outcome.FAILED;
  }

  private boolean finish(Job job) {
    if (job.batch.endsUnit()) {
      job.transaction.savepoint = null;
    }
    if (job.batch.commits()) {
      database.commit(job.transaction, job.batch.to());
      if (job.batch.applied() != null) {
        seen.add(Simulation.Event.SPECULATION_COMMITTED);
      }
    }
    jobs.get(job.batch.worker()).remove();
    jobs.values().removeIf(ArrayDeque::isEmpty);
    wakeAll();
    scheduler.finished(job.batch, random.nextInt(400_000_000), false);
    return job.batch.commits();
  }

  int openTransactions() {
    return jobs.size();
  }
}
