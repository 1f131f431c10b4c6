package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The only worker is killed, with streams of both configs in every phase. */
@Order(Cluster.HEAVY)
class WorkerKillIT {
  private static final int GATE = 7;

  @Test
  @Tag("slow")
  void aKillWhileStreamingOrLoadingLosesAndDoublesNothing() throws Exception {
    try (Cluster cluster = Cluster.own("worker-kill", Cluster.Tuning.TESTS);
        Topics topics = new Topics(cluster);
        BusyBank recommended = new BusyBank(cluster.link());
        BusyBank bare = new BusyBank(cluster.link().bare())) {
      // The source's snapshot stops at a gate after its first table, which the target has begun to
      // load.
      TestStream loading =
          cluster
              .link()
              .withSource("snapshot.select.statement.overrides", "public.last")
              .keyed()
              .withSource(
                  "snapshot.select.statement.overrides.public.last",
                  "SELECT * FROM public.last WHERE pg_advisory_xact_lock_shared("
                      + GATE
                      + ") IS NOT NULL");
      loading.source.execute(
          "CREATE TABLE first AS SELECT id % 100 AS v FROM generate_series(1, 20000) id; ALTER TABLE first REPLICA IDENTITY FULL;"
              + " CREATE TABLE last (id int PRIMARY KEY); INSERT INTO last VALUES (1)");
      try (Connection gate = loading.source.connect()) {
        Sql.texts(gate, "SELECT pg_advisory_lock(?)", GATE);
        loading.deploy();
        loading.awaitProgress(progress -> progress.changes() > 0);
        bare.awaitStates(20);
        assertThat(topics.partitions(loading.name + ".public.first")).hasSize(4);
        cluster.worker().process().kill();
      }
      loading.source.execute("DELETE FROM first WHERE v < 50");
      cluster.worker().restart();
      recommended.awaitStates(20);
      bare.awaitStates(20);
      recommended.finish();
      bare.finish();
      loading.assertEqualOnceCaughtUp();
    }
  }
}
