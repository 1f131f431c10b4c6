package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Cluster;
import io.lockstep.rig.DdlMix;
import io.lockstep.rig.TestStream;
import java.sql.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded DDL and writes from two sessions under {@code schema.evolution=full}, with a fault in the
 * first schema and in most seeds. After each seed the rows and the definitions must be equal, and a
 * reader must never see an unbalanced ledger. A stream runs several seeds, each on the schema that
 * the last has left. {@code -Dmix.seeds=N} runs more, from {@code -Dseed=N}; {@code -Dmix.kills}
 * also kills the worker.
 */
@Execution(ExecutionMode.CONCURRENT)
class DdlMixIT {
  private static final int SEEDS_PER_STREAM = 10;
  private static final int STEPS = 5;
  private static final AtomicLong SNAPSHOTS = new AtomicLong();
  private static final long FIRST = Long.getLong("seed", 1);
  private static final long END = FIRST + Integer.getInteger("mix.seeds", 3);
  private static Cluster own;

  static LongStream firstSeeds() {
    return LongStream.iterate(FIRST, seed -> seed < END, seed -> seed + SEEDS_PER_STREAM);
  }

  private static synchronized Cluster cluster() {
    if (own == null && Boolean.getBoolean("mix.kills")) {
      own = Cluster.own("ddl-mix", Cluster.Tuning.TESTS);
    }
    return own != null ? own : Cluster.shared();
  }

  @AfterAll
  static void report() {
    System.err.println("DdlMixIT read " + SNAPSHOTS + " snapshots");
  }

  @ParameterizedTest(name = "from seed {0}")
  @MethodSource("firstSeeds")
  void theTargetEndsEqual(long first) throws Exception {
    // Streams whose worker is killed take turns, since they share it.
    synchronized (Boolean.getBoolean("mix.kills") ? SNAPSHOTS : this) {
      runStream(first);
    }
  }

  private static void runStream(long first) throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(3);
    List<String> history = new CopyOnWriteArrayList<>();
    AtomicBoolean reading = new AtomicBoolean(true);
    try (TestStream link = cluster().link().full()) {
      DdlMix.prepare(link.source);
      link.deploy();
      link.await()
          .until(
              () ->
                  !link.target
                      .query(
                          "SELECT 1 FROM pg_class WHERE relname = 'ledger' OR relname = 'objects'")
                      .isEmpty());
      SplittableRandom faults = new SplittableRandom(first);
      Thread.sleep(faults.nextInt(1_500));
      fault(link, faults, history);
      Future<?> reader = threads.submit(() -> read(link, reading));
      for (long seed = first; seed < Math.min(END, first + SEEDS_PER_STREAM); seed++) {
        try {
          history.add("-- seed " + seed);
          runSeed(link, seed, threads, history);
          if (reader.isDone()) {
            reader.get();
          }
        } catch (AssertionError | Exception e) {
          // The runner reports a failure only once every stream has ended.
          String report =
              "Seed " + seed + " in " + link.name + ": " + e + "\n" + String.join(";\n", history);
          System.err.println(report);
          throw new AssertionError(report, e);
        }
      }
      reading.set(false);
      reader.get();
      System.err.println("The stream from seed " + first + " ended equal");
    } finally {
      reading.set(false);
      threads.shutdownNow();
    }
  }

  private static Void read(TestStream link, AtomicBoolean reading) throws Exception {
    try (Connection connection = link.target.connect()) {
      for (; reading.get(); Thread.sleep(100)) {
        Optional<Boolean> balanced = DdlMix.isBalanced(connection);
        assertThat(balanced)
            .as("whether a snapshot of the target is a state of the source")
            .isNotEqualTo(Optional.of(false));
        balanced.ifPresent(unused -> SNAPSHOTS.incrementAndGet());
      }
    }
    return null;
  }

  private static void runSeed(
      TestStream link, long seed, ExecutorService threads, List<String> history) throws Exception {
    SplittableRandom random = new SplittableRandom(seed);
    boolean stopped = random.nextInt(4) == 0;
    if (stopped) {
      history.add("-- the source connector is stopped");
      link.stop(link.capture);
    }
    List<Future<?>> sessions = new ArrayList<>();
    for (int session = 1; session <= 2; session++) {
      String name = session + "s" + seed;
      SplittableRandom choices = random.split();
      sessions.add(
          threads.submit(
              () -> {
                try (Connection connection = link.source.connect()) {
                  DdlMix mix = new DdlMix(connection, choices, name, history);
                  for (int step = 0; step < STEPS; step++) {
                    mix.step();
                    Thread.sleep(choices.nextInt(200));
                  }
                }
                return null;
              }));
    }
    Thread.sleep(random.nextInt(2_000));
    if (!stopped) {
      fault(link, random, history);
    }
    for (Future<?> session : sessions) {
      session.get();
    }
    if (stopped) {
      link.connect.resume(link.capture.name());
      Thread.sleep(random.nextInt(2_000));
      fault(link, random, history);
    }
    link.awaitSameSchema();
  }

  private static void fault(TestStream link, SplittableRandom random, List<String> history)
      throws Exception {
    String terminate =
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'lockstep %'";
    int kind = random.nextInt(6);
    history.add("-- fault " + kind);
    switch (kind) {
      case 0, 1 -> link.target.query(terminate);
      case 2, 3 -> link.source.query(terminate);
      case 4 -> killWorkerOrRestartSource(link);
      default -> link.restartSink();
    }
  }

  private static void killWorkerOrRestartSource(TestStream link) {
    if (own == null) {
      link.restart(link.capture);
    } else {
      own.worker().process().kill();
      own.worker().restart();
    }
  }
}
