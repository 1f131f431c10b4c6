package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.cli.demo.Bank;
import io.lockstep.cli.demo.Tellers;
import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.sql.SQLException;
import java.time.Duration;
import org.junit.jupiter.api.Test;

/** Loads into tables that have rows, at the start and while the stream runs. */
class ReloadIT {
  private static final String TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)";

  private static TestStream occupied() throws SQLException {
    TestStream link =
        Cluster.shared().link().onBoth(TABLE + "; CREATE TABLE u (id int PRIMARY KEY)");
    link.source.execute("INSERT INTO t VALUES (1, 'source'), (2, 'source')");
    link.target.execute(
        "INSERT INTO t VALUES (2, 'target'), (3, 'target'); INSERT INTO u VALUES (1)");
    return link;
  }

  @Test
  void tablesWithRowsAreNamedAndThenReplacedIfTheUserSaysSo() throws Exception {
    try (TestStream link = occupied()) {
      link.deploy();
      assertThat(link.sinkFailure()).contains("public.t, public.u", "load.existing.rows");
      assertThat(link.target.query("SELECT id FROM t")).hasSize(2);
      link.withSink("load.existing.rows", "replace").restartSink();
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aMergeOverwritesByKeyAndKeepsTheRest() throws Exception {
    try (TestStream link = occupied().withSink("load.existing.rows", "merge").start()) {
      assertThat(link.target.query("SELECT id || v FROM t ORDER BY id"))
          .containsExactly("1source", "2source", "3target");
    }
  }

  @Test
  void aSpoiledTableIsRepairedAndANewOneAddedWhileTheRestKeepsItsPromises() throws Exception {
    try (TestStream link =
        Cluster.shared().link().withSource("table.exclude.list", "public\\.extra")) {
      link.source.execute(
          TABLE
              + "; INSERT INTO t SELECT id, 'v' FROM generate_series(1, 3000) id; CREATE TABLE extra (LIKE t INCLUDING ALL); INSERT INTO extra TABLE t");
      try (BusyBank bank = new BusyBank(link)) {
        assertThat(link.source.query("SELECT tablename FROM pg_publication_tables"))
            .doesNotContain("extra");
        link.target.execute(
            "DELETE FROM t WHERE id < 10; UPDATE t SET v = 'spoiled' WHERE id = 20; INSERT INTO t VALUES (0, 'stray')");
        link.askForReload("public.t");
        link.awaitHealthy(() -> !link.differences().contains("public.t"));
        bank.awaitStates(20);
        link.withSource("table.exclude.list", null).restart(link.capture);
        link.awaitHealthy(() -> !link.differences().contains("public.extra"));
        bank.finish();
      }
    }
  }

  @Test
  void aTableThatIsBeingWrittenIsReloadedWithNothingLostOrDoubled() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      Bank.open(link.source, 100);
      try (Tellers tellers = Tellers.start(link.source, 100, 3, Duration.ofMillis(2))) {
        link.start().target.execute("INSERT INTO ledger VALUES (0, -1)");
        link.askForReload("public.ledger");
        link.awaitHealthy(
            () -> link.target.query("SELECT 1 FROM ledger WHERE teller = -1").isEmpty());
      }
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aKeylessTableGetsAnIdentityBeforeItIsPublishedAndOneLeftOutIsUntouched() throws Exception {
    try (TestStream link =
        Cluster.shared().link().withSource("table.exclude.list", "public\\.scratch")) {
      link.source.execute(
          "CREATE TABLE log AS SELECT 'x' AS line; CREATE TABLE scratch AS TABLE log");
      link.start().source.execute("DELETE FROM scratch; UPDATE log SET line = 'y'");
      link.catchUp();
      assertThat(link.target.query("TABLE log")).containsExactly("y");
      assertThat(
              link.source.query(
                  "SELECT relreplident FROM pg_class WHERE relname IN ('log', 'scratch') ORDER BY relname"))
          .containsExactly("f", "d");
    }
  }
}
