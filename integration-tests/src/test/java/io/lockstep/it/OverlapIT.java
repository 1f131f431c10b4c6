package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.sql.Connection;
import org.junit.jupiter.api.Test;

/** Batches run side by side, and commit in the source's order. */
class OverlapIT {
  private static final int GATE = 42;

  @Test
  void laterBatchesWriteWhileAnEarlierOneIsHeldUpAndCommitAfterIt() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth("CREATE TABLE t (id int PRIMARY KEY)")) {
      // Row 1 waits at a gate. A sequence counts the rows that were tried, committed or not.
      link.target.execute(
          """
          CREATE SEQUENCE tried;
          CREATE FUNCTION admit(id int) RETURNS boolean LANGUAGE sql AS $$
            SELECT nextval('public.tried');
            SELECT pg_advisory_xact_lock_shared(%d) WHERE id = 1;
            SELECT true $$;
          ALTER TABLE t ADD CHECK (admit(id))
          """
              .formatted(GATE));
      link.withSink("apply.workers", "16").withSource("heartbeat.interval.ms", "2000").start();
      try (Connection gate = link.target.connect()) {
        Sql.texts(gate, "SELECT pg_advisory_lock(?)", GATE);
        for (int id = 1; id <= 3; id++) {
          link.source.execute("INSERT INTO t VALUES (" + id + ")");
          String tried = Integer.toString(id);
          link.awaitHealthy(
              () ->
                  link.target
                      .query("SELECT last_value FROM tried WHERE is_called")
                      .contains(tried));
        }
        assertThat(
                link.target.query(
                    "SELECT pid FROM pg_locks WHERE relation = 't'::regclass AND mode = 'RowExclusiveLock'"
                        + " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"))
            .doesNotHaveDuplicates()
            .hasSize(3);
        assertThat(link.target.query("SELECT id FROM t")).isEmpty();
      }
      link.assertEqualOnceCaughtUp();
      assertThat(link.target.query("SELECT last_value FROM tried"))
          .as("rows tried, so none was replayed")
          .containsExactly("3");
      assertThat(link.target.query("SELECT DISTINCT xmin::text FROM t")).hasSize(3);
      assertThat(
              link.target.query(
                  "SELECT id FROM t ORDER BY pg_xact_commit_timestamp(xmin), id DESC"))
          .containsExactly("1", "2", "3");
    }
  }
}
