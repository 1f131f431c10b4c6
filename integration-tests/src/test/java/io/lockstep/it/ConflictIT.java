package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A target that somebody else has written to. */
class ConflictIT {
  /**
   * One transaction for each kind of conflict, in the order in which a policy of fail meets them.
   */
  private static final List<String> CONFLICTS =
      List.of(
          "INSERT INTO t VALUES (10, 'source ten')",
          "UPDATE t SET v = 'source one' WHERE id = 1",
          "DELETE FROM t WHERE id = 2",
          "UPDATE t SET v = 'taken' WHERE id = 3");

  private static TestStream diverged(String policy) throws SQLException {
    TestStream link =
        Cluster.shared()
            .link()
            .onBoth("CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE)")
            .withSink("conflict.policy", policy);
    link.source.execute("INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, 'three')");
    link.start()
        .target
        .execute(
            "DELETE FROM t WHERE id < 3; INSERT INTO t VALUES (10, 'target ten'), (11, 'taken')");
    return link;
  }

  private static List<String> settle(TestStream link) throws SQLException {
    link.source.execute(String.join("; ", CONFLICTS));
    link.catchUp();
    return link.target.query(
        "SELECT concat_ws(' ', kind, resolution, source_old->>'id', source_new->>'v', target_row->>'v') FROM lockstep.conflicts ORDER BY id");
  }

  @Test
  void sourceWinsKeepsWhatItOverwrites() throws Exception {
    try (TestStream link = diverged("source-wins")) {
      assertThat(settle(link))
          .containsExactly(
              "insert_exists applied source ten target ten",
              "update_missing applied 1 source one",
              "delete_missing dropped 2",
              "update_exists applied 3 taken taken");
      assertThat(link.differences()).isEmpty();
    }
  }

  @Test
  void targetWinsKeepsWhatItDrops() throws Exception {
    try (TestStream link = diverged("target-wins")) {
      assertThat(settle(link))
          .containsExactly(
              "insert_exists dropped source ten",
              "update_missing dropped 1 source one",
              "delete_missing dropped 2",
              "update_exists dropped 3 taken");
      assertThat(link.target.query("SELECT v FROM t ORDER BY id"))
          .containsExactly("three", "target ten", "taken");
    }
  }

  @Test
  void failStopsAtEachConflictAfterWhatCameBeforeAndASkipLeavesOutOneWholeTransaction()
      throws Exception {
    try (TestStream link = diverged("fail")) {
      link.stop(link.apply);
      for (int i = 0; i < CONFLICTS.size(); i++) {
        link.source.execute("INSERT INTO t VALUES (" + (100 + i) + ", NULL)");
        link.source.execute("INSERT INTO t VALUES (" + (200 + i) + ", NULL); " + CONFLICTS.get(i));
      }
      List<String> skips = new ArrayList<>();
      for (String kind :
          List.of("insert_exists", "update_missing", "delete_missing", "update_exists")) {
        link.withSink("skip.transactions", String.join(", ", skips)).restartSink();
        String message = link.sinkFailure();
        assertThat(message)
            .contains(
                kind,
                "table public.t",
                kind.equals("update_exists") ? "DROP CONSTRAINT t_v_key" : "conflict.policy")
            .doesNotContain("source ten", "taken");
        skips.add(message.replaceFirst("(?s).*skip.transactions=(\\w+/\\w+).*", "$1"));
        assertThat(link.target.query("SELECT id FROM t WHERE id >= 100")).hasSize(skips.size());
      }
      link.withSink("skip.transactions", String.join(", ", skips)).restartSink();
      link.catchUp();
      assertThat(link.target.query("SELECT id FROM t WHERE id >= 200")).isEmpty();
      assertThat(
              link.target.query(
                  "SELECT commit_lsn FROM lockstep.conflicts WHERE kind = 'skipped' GROUP BY 1 HAVING count(*) = 2 ORDER BY 1"))
          .isEqualTo(skips);
    }
  }

  @Test
  void aConstraintOfTheTargetStopsTheTaskUntilItIsMended() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .onBoth("CREATE TABLE t (id int PRIMARY KEY, v text)")
            .withSink("conflict.policy", "source-wins")
            .start()) {
      link.target.execute("ALTER TABLE t ADD CONSTRAINT short CHECK (length(v) < 5)");
      link.source.execute("INSERT INTO t VALUES (1, 'confidential')");
      assertThat(link.sinkFailure())
          .contains("transaction ", "table public.t", "\"short\"", "restart the task");
      link.target.execute("ALTER TABLE t DROP CONSTRAINT short");
      link.restartSink();
      link.assertEqualOnceCaughtUp();
      assertThat(Disk.read(Cluster.shared().worker().log()))
          .doesNotContain("confidential", link.target.password(), link.source.password());
    }
  }
}
