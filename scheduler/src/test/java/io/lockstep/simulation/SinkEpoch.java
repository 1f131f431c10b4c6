package io.lockstep.simulation;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Hint;
import io.lockstep.protocol.Origin;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Receipt;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Bookmark;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Entry;
import io.lockstep.protocol.regroup.Facts;
import io.lockstep.protocol.regroup.Previews;
import io.lockstep.protocol.regroup.Regrouper;
import io.lockstep.protocol.regroup.Speculations;
import io.lockstep.protocol.regroup.Speculator;
import io.lockstep.protocol.regroup.Steering;
import io.lockstep.scheduler.Batch;
import io.lockstep.scheduler.Caution;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Scheduler;
import io.lockstep.scheduler.Step;
import io.lockstep.scheduler.Work;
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
final class SinkEpoch {
  static final int RECORD_BYTES = 100;

  /** A batch on its worker. A null among its steps stands for the wait for the predecessor. */
  private static final class Job {
    final Batch batch;
    final List<Step> steps = new ArrayList<>();
    final ModelDatabase.Transaction transaction;
    final ModelDatabase.Transaction predecessor;
    boolean blocked;

    Job(Batch batch, ModelDatabase.Transaction transaction, ModelDatabase.Transaction predecessor) {
      this.batch = batch;
      this.transaction = transaction;
      this.predecessor = predecessor;
      steps.addAll(batch.early());
      if (batch.begins()) {
        steps.add(null);
      }
      steps.addAll(batch.inOrder() ? Step.inSourceOrder(batch.changes()) : batch.late());
    }
  }

  final Regrouper<Object> regrouper;

  /** The batch that failed, after which this epoch is over. */
  Batch failed;

  private final Random random;
  private final ModelDatabase database;
  private final Map<Partition, List<SourceRun.Written>> kafka;
  private final Facts facts = new Facts();
  private final List<Origin> origins;
  private final Scheduler scheduler;
  private final Speculations<Object> speculations;
  private final Previews<Object> previews;
  private final List<ModelSpeculator> speculators = new ArrayList<>();
  private final Set<Simulation.Event> seen;
  private final Map<Partition, Long> positions = new HashMap<>();
  private final Map<Integer, ArrayDeque<Job>> jobs = new TreeMap<>();
  private final Map<Integer, ModelDatabase.Transaction> sessions = new HashMap<>();
  private Set<Partition> paused = Set.of();
  private ModelDatabase.Transaction lastBegun;
  private Bookmark pending;
  private int waitingChunks;
  private int endedAtLastBlock;

  SinkEpoch(
      Random random,
      ModelDatabase database,
      Map<Partition, List<SourceRun.Written>> kafka,
      long budget,
      int workers,
      Caution caution,
      Set<Simulation.Event> seen) {
    this.seen = seen;
    this.random = random;
    this.database = database;
    this.kafka = kafka;
    database.endSessions();
    origins = new ArrayList<>(database.origins);
    origins.forEach(facts::learn);
    regrouper =
        new Regrouper<>(new Bookmark(database.progress, database.offsets), facts, budget, false);
    scheduler = new Scheduler(workers, budget, caution);
    previews = new Previews<>(regrouper, budget / 4);
    speculations = new Speculations<>(regrouper, previews, this::spare, caution.inOrderUntil());
    rebalance();
  }

  private Speculator spare() {
    if (speculators.stream().filter(Speculator::isAlive).count() >= 2) {
      return null;
    }
    speculators.add(new ModelSpeculator(database));
    return speculators.get(speculators.size() - 1);
  }

  private ModelSpeculator adoptedFor(Batch batch) {
    return speculators.stream()
        .filter(each -> batch.last().equals(each.adopted))
        .findAny()
        .orElseThrow();
  }

  void rebalance() {
    SourceRun.ALL.forEach(partition -> positions.put(partition, regrouper.resumeAt(partition)));
    paused = Set.of();
  }

  /**
   * One call of {@code put}: some records of one partition, and then whatever is ready and has
   * room.
   */
  void consume(long nowMillis) {
    Partition partition = SourceRun.ALL.get(random.nextInt(SourceRun.ALL.size()));
    List<SourceRun.Written> log = kafka.get(partition);
    for (int count = random.nextInt(30);
        count > 0 && !paused.contains(partition) && positions.get(partition) < log.size();
        count--) {
      long offset = positions.merge(partition, 1L, Long::sum) - 1;
      deliver(partition, offset, log.get((int) offset));
    }
    for (Chunk<Object> chunk = poll(); chunk != null; chunk = poll()) {
      Unit unit = chunk.unit();
      if (chunk.entries().stream().anyMatch(entry -> entry.partition().equals(SourceRun.HINTS))) {
        seen.add(Simulation.Event.PREVIEW_TAKEN);
      }
      List<Change> changes =
          chunk.entries().stream()
              .map(Entry::payload)
              .filter(Change.class::isInstance)
              .map(Change.class::cast)
              .map(
                  change ->
                      new Change(
                          unit, change.kind(), change.table(), change.before(), change.after()))
              .toList();
      scheduler.offer(Work.of(chunk, changes, chunk.bytes()));
      waitingChunks++;
    }
    speculations.review(nowMillis);
    Steering steering = regrouper.steer(nowMillis).with(SourceRun.HINTS, false);
    positions.putAll(steering.seeks());
    paused = steering.paused();
    keepBookmark();
  }

  private Chunk<Object> poll() {
    return waitingChunks < 8 ? speculations.poll() : null;
  }

  private void deliver(Partition partition, long offset, SourceRun.Written record) {
    if (record == null) {
      regrouper.passed(partition, offset + 1);
      return;
    }
    if (record.payload() instanceof Origin origin && facts.learn(origin)) {
      origins.add(origin);
    } else if (record.payload() instanceof Hint.Preview preview) {
      Unit unit = record.stamp().unit();
      List<Entry<Object>> entries =
          preview.rows().rows().stream()
              .map(
                  row ->
                      new Entry<Object>(
                          partition, offset, 0, record.stamp(), ModelSpeculator.change(row), 0))
              .toList();
      previews.offer(unit, entries, (long) RECORD_BYTES * entries.size());
    } else if (record.payload() instanceof Hint hint) {
      speculations.offer(record.stamp(), hint, RECORD_BYTES);
    } else if (record.payload() instanceof Receipt receipt) {
      regrouper.offer(record.stamp().unit(), receipt);
    }
    regrouper.offer(
        new Entry<>(partition, offset, 0, record.stamp(), record.payload(), RECORD_BYTES));
  }

  private void keepBookmark() {
    if (pending == null) {
      pending = regrouper.bookmark();
    } else if (database.progress.hasReached(pending.cursor()) && random.nextBoolean()) {
      database.offsets = pending.offsets();
      database.origins.clear();
      database.origins.addAll(origins);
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
      lastBegun = batch.speculated() ? adoptedFor(batch).transaction : database.begin();
      sessions.put(batch.worker(), lastBegun);
    }
    jobs.computeIfAbsent(batch.worker(), unused -> new ArrayDeque<>())
        .add(new Job(batch, sessions.get(batch.worker()), predecessor));
  }

  /** Lets one worker make one step, and says whether that was a commit. */
  boolean work() {
    speculators.forEach(ModelSpeculator::work);
    if (jobs.isEmpty()) {
      return false;
    }
    Job job = List.copyOf(jobs.values()).get(random.nextInt(jobs.size())).element();
    if (job.batch.speculated()
        && !(adoptedFor(job.batch).isAlive() && adoptedFor(job.batch).isIdle())) {
      failed = adoptedFor(job.batch).isAlive() ? null : job.batch;
      return false;
    }
    if (job.blocked && random.nextInt(8) == 0) {
      watchdog();
    }
    if (job.steps.isEmpty()) {
      return finish(job);
    }
    ModelDatabase.Outcome outcome =
        job.steps.get(0) == null ? takeTurn(job) : database.run(job.transaction, job.steps.get(0));
    job.blocked = outcome == ModelDatabase.Outcome.BLOCKED;
    if (outcome == ModelDatabase.Outcome.DONE) {
      job.steps.remove(0);
      wakeAll();
    } else if (outcome == ModelDatabase.Outcome.FAILED) {
      failed = job.batch;
    } else if (speculators.stream().noneMatch(Speculator::isAlive)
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

  /** A job may have been blocked by a speculator that has ended since. */
  private boolean isDeadlocked() {
    int ended = speculators.size();
    if (endedAtLastBlock == ended) {
      return true;
    }
    endedAtLastBlock = ended;
    wakeAll();
    return false;
  }

  /** Ends the speculators if even the oldest batch is blocked. */
  private void watchdog() {
    if (jobs.values().stream()
            .map(ArrayDeque::element)
            .min(Comparator.comparingLong(job -> job.batch.turn()))
            .orElseThrow()
            .blocked
        && speculators.stream().anyMatch(Speculator::isAlive)) {
      seen.add(Simulation.Event.SPECULATOR_BLOCKS);
      speculators.forEach(Speculator::giveUp);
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
    Cursor from = job.batch.from();
    return database.progress.stream() == from.stream()
            && database.progress.position().equals(from.position())
        ? ModelDatabase.Outcome.DONE
        : ModelDatabase.Outcome.FAILED;
  }

  private boolean finish(Job job) {
    if (job.batch.commits()) {
      database.commit(job.transaction, job.batch.to());
      if (job.batch.speculated()) {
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
