package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.cli.demo.Auditor;
import io.lockstep.embedded.Disk;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.state.Progress;
import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Targets that join a running stream. */
@Tag("slow")
class JoinIT {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aReplicaJoinsABusyStreamWhoseFirstRecordsAreGone(boolean full) throws Exception {
    try (TestStream link =
            Cluster.shared()
                .link(
                    asOwner(Cluster.shared().newDatabase(), full),
                    asOwner(Cluster.shared().newTarget(), full))
                .withSource("column.mask.with.3.chars", "public\\.people\\.name");
        Topics topics = new Topics(Cluster.shared())) {
      link.source.execute(
          "CREATE TABLE people (id int PRIMARY KEY, name text, note text); INSERT INTO people VALUES (1, 'secret')");
      ConnectionInfo second = asOwner(Cluster.shared().newTarget(), full);
      try (BusyBank bank = new BusyBank(full ? link.full() : link)) {
        link.catchUp();
        List<String> loaded = link.target.query("SELECT xmin FROM people");
        for (String topic : topics.names(link.name + ".")) {
          topics.expireApplied(topic, link.target);
        }

        link.command(
            0, "deploy", "--yes", "--sink", link.name + "-second", "--target", Command.url(second));
        awaitJoined(link, second);
        try (Auditor auditor = Auditor.start(second, BusyBank.ACCOUNTS, Duration.ofMillis(20))) {
          link.source.execute("INSERT INTO people VALUES (2, 'later')");
          link.await().until(() -> auditor.distinct() > 20);
          assertThat(auditor.flaws()).isEmpty();
        }

        assertThat(link.command(0, "verify", "--rows-only", "--target", Command.url(second)))
            .containsPattern("public.people +2 rows +equal");
        assertThat(second.query("SELECT name FROM people")).containsExactly("***", "***");
        assertThat(link.target.query("SELECT xmin FROM people WHERE id = 1"))
            .as("the first is not loaded again")
            .isEqualTo(loaded);
        second.execute("UPDATE people SET note = 'spoiled' WHERE id = 2");
        assertThat(
                link.command(1, "verify", "--rows-only", "--target", Command.url(second), "people"))
            .contains("different (id)=(2)");

        link.command(
            0,
            "deploy",
            "--yes",
            "--load",
            "--sink",
            link.name + "-second",
            "--target",
            Command.url(second));
        link.await()
            .until(() -> second.query("SELECT 1 FROM people WHERE note IS NULL").size() == 2);
        awaitJoined(link, second);
        link.command(
            0, "remove", "--yes", "--sink", link.name + "-second", "--target", Command.url(second));
        bank.awaitStates(10);
      }
    }
  }

  /** Only event triggers need a superuser. */
  private static ConnectionInfo asOwner(ConnectionInfo database, boolean full) throws SQLException {
    return full ? database : Cluster.owned(database);
  }

  private static void awaitJoined(TestStream link, ConnectionInfo target) throws SQLException {
    long end = Progress.sourceEnd(link.source);
    try (Connection connection = target.open()) {
      link.awaitHealthy(
          () -> {
            assertThat(link.connect.status(link.name + "-second").error()).isEmpty();
            return Progress.read(connection, link.name)
                .filter(progress -> progress.hasReached(end) && progress.applied().generation() > 0)
                .isPresent();
          });
    }
  }

  @Test
  void aJoinWaitsWhileARenameHasUnmaskedAColumn() throws Exception {
    try (TestStream link =
        Cluster.shared().link().withSource("column.mask.with.3.chars", "public\\.people\\.name")) {
      link.source.execute(
          "CREATE TABLE people (id int PRIMARY KEY, name text); INSERT INTO people VALUES (1, 'secret')");
      link.start().source.execute("ALTER TABLE people RENAME name TO called");
      ConnectionInfo second = Cluster.shared().newTarget();

      link.command(
          0, "deploy", "--yes", "--sink", link.name + "-second", "--target", Command.url(second));

      link.await()
          .until(
              () ->
                  Disk.read(Cluster.shared().worker().log()).contains("has not allowed this load"));
      assertThat(second.query("SELECT 1 FROM pg_class WHERE relname = 'people'")).isEmpty();
    }
  }
}
