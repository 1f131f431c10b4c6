package io.lockstep.simulation;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.recovery.Failure;
import io.lockstep.scheduler.recovery.Recovery;
import io.lockstep.scheduler.recovery.RecoveryPolicy;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/**
 * One seeded schedule of source, Kafka, sink and target on one thread, with the promises checked
 * after every event.
 */
public final class Simulation {
  private static final int QUIET_EVENTS = 400_000;

  /**
   * What happened along the way, so that a test can tell that the schedules reach the hard cases.
   */
  enum Event {
    SOURCE_RESTART,
    REPLACED_SOURCE_WRITES,
    SINK_RESTART,
    UNANSWERED_COMMIT,
    REPLAY,
    OVERLAP,
    SPECULATION_COMMITTED,
    SPECULATOR_BLOCKS,
    EARLY_COPY_TAKEN,
    SPECULATION_FAILS_IN_ITS_TURN,
    UNIT_REPLACED_IN_A_HOLD,
    LOSS_NOTICED
  }

  final Set<Event> seen = EnumSet.noneOf(Event.class);

  private final Random random;
  private final History history;
  private final Map<KafkaPartition, List<ModelSource.Written>> kafka = new HashMap<>();
  private final ModelDatabase database = new ModelDatabase();
  private final List<ModelSource> replaced = new ArrayList<>();
  private final long budget;
  private final int workers;
  private final boolean streams;
  private boolean loses;
  private boolean lost;
  private ModelSource.Offset stored;
  private ModelSource source;
  private ModelSink sink;
  private RecoveryPolicy policy = new RecoveryPolicy();
  private ApplyProgress startedAt;
  private int committed;
  private int applied;
  private long runs;
  private long nowMillis;

  private Simulation(long seed, boolean loses) {
    this.random = new Random(new SplittableRandom(seed).nextLong());
    this.loses = loses;
    history = new History(random);
    budget = (16L + random.nextInt(random.nextBoolean() ? 40 : 400)) * ModelSink.RECORD_BYTES;
    workers = 1 + random.nextInt(5);
    streams = random.nextBoolean();
    committed = random.nextInt(5);
    ModelSource.ALL.forEach(partition -> kafka.put(partition, new ArrayList<>()));
    startSource();
    startSink();
  }

  /**
   * Runs a seed to its end.
   *
   * @param loses whether Kafka loses a record, after which the sink may stop instead of finishing
   * @throws AssertionError with the seed and the promise that was broken
   */
  public static Simulation run(long seed, boolean loses) {
    Simulation simulation = new Simulation(seed, loses);
    try {
      simulation.play();
    } catch (AssertionError | RuntimeException e) {
      throw new AssertionError(
          "Seed " + seed + " (-Dsimulation.seed=" + seed + "): " + e.getMessage(), e);
    }
    return simulation;
  }

  private void play() {
    try {
      int faultRarity = 40 + random.nextInt(400);
      while (committed < history.transactions.size()) {
        committed += random.nextInt(25) == 0 ? 1 : 0;
        if (random.nextInt(faultRarity) == 0) {
          fault();
        }
        if (streams && random.nextInt(20) == 0) {
          source.forecast();
        }
        event(true);
      }
      for (int events = 0; applied < committed || database.progress.loading(); events++) {
        check(events < QUIET_EVENTS, "progress: the target stopped at " + database.progress);
        event(false);
      }
    } catch (BrokenStreamException e) {
      check(lost, "no false alarm: " + e.getMessage());
      seen.add(Event.LOSS_NOTICED);
    }
  }

  private void event(boolean faulty) {
    nowMillis += random.nextInt(20);
    switch (random.nextInt(8)) {
      case 0 -> source.step(committed);
      case 1 -> {
        if (faulty && !replaced.isEmpty()) {
          replaced.get(random.nextInt(replaced.size())).step(committed);
          seen.add(Event.REPLACED_SOURCE_WRITES);
        }
      }
      case 2, 3 -> sink.consume(nowMillis);
      case 4 -> sink.dispatch(nowMillis);
      default -> work(faulty);
    }
    check(
        sink.regrouper.bytes() <= budget,
        "bounded memory: " + sink.regrouper.bytes() + " bytes are held, of " + budget);
  }

  private void work(boolean faulty) {
    if (sink.openTransactions() > 1) {
      seen.add(Event.OVERLAP);
    }
    if (sink.work()) {
      checkTarget();
      if (faulty && random.nextInt(40) == 0) {
        seen.add(Event.UNANSWERED_COMMIT);
        recover(new Failure.Transient("connection lost", "", false), null);
      }
    } else if (sink.failed != null && sink.failed.applied() != null) {
      seen.add(Event.SPECULATION_FAILS_IN_ITS_TURN);
      recover(new Failure.Rejected("a statement failed"), sink.failed);
    } else if (sink.failed != null) {
      check(!sink.failed.inOrder(), "exactly once: a change failed in source order");
      check(
          history.hasHiddenDependencies || handsKeysOn(sink.failed),
          "dependencies: the fast mode failed, though the keys showed every dependency");
      seen.add(Event.REPLAY);
      recover(new Failure.Rejected("a statement failed"), sink.failed);
    }
  }

  /** Rows that swap keys through a third cannot do so in one statement. */
  private static boolean handsKeysOn(Batch batch) {
    List<RowChange> moves =
        Stream.concat(batch.independent().stream(), batch.dependent().stream())
            .flatMap(group -> group.changes().stream())
            .filter(
                change ->
                    change.kind() == RowChange.Kind.UPDATE
                        && !change.table().isMultiset()
                        && !change.oldRow().get(0).equals(change.newRow().get(0)))
            .toList();
    return moves.stream()
        .anyMatch(
            taker ->
                moves.stream()
                    .anyMatch(leaver -> taker.newRow().get(0).equals(leaver.oldRow().get(0))));
  }

  /** The rows can only change at a commit. */
  private void checkTarget() {
    if (!database.progress.loading()) {
      int now = history.behind(database.progress.position());
      check(!history.isHeldAfter(now), "prefix: a held unit committed before its reload");
      check(now >= applied, "prefix: the target went back");
      check(
          database.rows().equals(History.print(history.states.get(now).stream())),
          "prefix: the rows are not the source's after " + now + " transactions");
      applied = now;
    }
  }

  private void fault() {
    switch (random.nextInt(6)) {
      case 0, 1 -> {
        // A task that is replaced during its load could still announce that load's end; see
        // docs/failures.md.
        if (stored != null && random.nextBoolean()) {
          replaced.add(source);
        }
        seen.add(Event.SOURCE_RESTART);
        startSource();
      }
      case 2 -> replaced.clear();
      case 3 -> sink.rebalance();
      case 4 -> loseRecord();
      default -> {
        seen.add(Event.SINK_RESTART);
        policy = new RecoveryPolicy();
        startSink();
      }
    }
  }

  private void loseRecord() {
    List<ModelSource.Written> log =
        kafka.get(ModelSource.PARTITIONS.get(random.nextInt(ModelSource.PARTITIONS.size())));
    if (loses && !log.isEmpty()) {
      log.set(Math.max(0, log.size() - 1 - random.nextInt(5)), null);
      loses = false;
      lost = true;
    }
  }

  private void startSource() {
    source =
        new ModelSource(
            ++runs, stored, committed, random, history, kafka, offset -> stored = offset);
  }

  private void startSink() {
    sink = new ModelSink(random, database, kafka, budget, workers, policy.fallback(), seen);
    startedAt = database.progress;
  }

  /**
   * Asks the real policy what follows a failure. The source's history can always be applied, so it
   * must never stop.
   */
  private void recover(Failure failure, Batch batch) {
    Recovery recovery =
        policy.after(
            List.of(new Failure.Report(failure, batch)),
            !database.progress.equals(startedAt),
            nowMillis * 1_000_000);
    check(!(recovery instanceof Recovery.Stop), "recovery: " + recovery);
    nowMillis += recovery instanceof Recovery.Retry retry ? retry.delay().toMillis() : 0;
    startSink();
  }

  private static void check(boolean holds, String promise) {
    if (!holds) {
      throw new AssertionError(promise);
    }
  }
}
