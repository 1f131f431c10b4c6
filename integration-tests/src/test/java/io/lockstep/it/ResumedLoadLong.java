package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TcpProxy;
import io.lockstep.rig.TestStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;

/**
 * Loads under random writes, each with a fault after every few percent: {@code -Dloads=N} of them,
 * from {@code -Dseed=N}.
 */
class ResumedLoadLong {
  private static final List<String> WRITES =
      List.of(
          "UPDATE keyed SET a = md5(a) WHERE id = %1$d",
          "DELETE FROM keyed WHERE id = %1$d",
          "INSERT INTO keyed VALUES (%1$d, NULL, 'new') ON CONFLICT DO NOTHING",
          "UPDATE keyed SET id = %2$d WHERE id = %1$d AND NOT EXISTS (SELECT FROM keyed WHERE id = %2$d)",
          "UPDATE keyed SET seat = NULL WHERE seat = %2$d; UPDATE keyed SET seat = %2$d WHERE id = %1$d",
          "DO $$ BEGIN UPDATE keyed SET a = 'in a subtransaction' WHERE id = %1$d; EXCEPTION WHEN others THEN NULL; END $$",
          "BEGIN; DELETE FROM keyed WHERE id = %1$d; ROLLBACK",
          "INSERT INTO keyless VALUES (%1$d %% 10, 'same')",
          "DELETE FROM keyless WHERE ctid = (SELECT min(ctid) FROM keyless WHERE n = %1$d %% 10)",
          "UPDATE pair SET a = a || '.' WHERE b = %1$d %% 20",
          "VACUUM (FREEZE, SKIP_LOCKED) keyed");

  @Test
  void everyLoadEndsEqual() throws Exception {
    long first = Long.getLong("seed", 1);
    try (Cluster cluster = Cluster.own("resumed-load", Cluster.Tuning.TESTS)) {
      for (long seed = first; seed < first + Integer.getInteger("loads", 12); seed++) {
        load(cluster, seed);
      }
    }
  }

  private static void load(Cluster cluster, long seed) throws Exception {
    Random random = new Random(seed);
    boolean packed = seed % 2 == 0;
    ExecutorService writer = Executors.newSingleThreadExecutor();
    try (TestStream link = seed % 3 == 0 ? cluster.link().full() : cluster.link();
        TcpProxy proxy = new TcpProxy(link.source, Duration.ofMillis(packed ? 20 : 6))) {
      ResumedLoadIT.slow(link, proxy)
          .withSource("topic.format", packed ? "packed" : "keyed")
          .withSource("snapshot.max.threads", seed % 4 < 2 ? "1" : "2")
          .deploy();
      Future<?> writes = writer.submit(() -> write(link, new Random(seed)));
      Set<String> generations = new HashSet<>();
      int faults = 0;
      for (double share = 0.15; share < 1; share += 0.1 + random.nextDouble() / 5, faults++) {
        double wanted = share;
        link.awaitProgress(progress -> !progress.loading() || progress.loadedShare() > wanted);
        generations.addAll(link.target.query("SELECT stream FROM lockstep.progress"));
        switch (random.nextInt(6)) {
          case 0 -> {
            cluster.worker().process().kill();
            cluster.worker().restart();
          }
          case 1 -> {
            cluster.sourceServer().crash();
            cluster.sourceServer().start();
          }
          case 2 -> {
            cluster.targetServer().crash();
            cluster.targetServer().start();
          }
          case 3 -> {
            proxy.sever(true);
            proxy.sever(false);
          }
          default -> link.restart(link.capture);
        }
      }
      link.awaitProgress(progress -> !progress.loading());
      writer.shutdownNow();
      writes.get();
      link.assertEqualOnceCaughtUp();
      System.out.println(
          "Load "
              + seed
              + " ended equal after "
              + faults
              + " faults, in "
              + generations.size()
              + " generations");
    } finally {
      writer.shutdownNow();
    }
  }

  private static void write(TestStream link, Random random) {
    while (!Thread.currentThread().isInterrupted()) {
      try (Connection connection = link.source.connect()) {
        while (!Thread.currentThread().isInterrupted()) {
          Sql.execute(
              connection,
              WRITES
                  .get(random.nextInt(WRITES.size()))
                  .formatted(random.nextInt(3200), random.nextInt(3200)));
          LockSupport.parkNanos(20_000_000);
        }
      } catch (SQLException e) {
        assertThat(SqlErrors.isTransientOnSource(e)).as("%s", e).isTrue();
        LockSupport.parkNanos(100_000_000);
      }
    }
  }
}
