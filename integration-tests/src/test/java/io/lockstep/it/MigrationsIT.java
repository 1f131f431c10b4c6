package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.rig.Case;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Script;
import io.lockstep.rig.TestStream;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Each case in {@code resources/migrations} has the sections of {@link CasesIT}'s, and must end
 * equal with no write refused. {@code -- @stops TEXT} says that a task first stops with that in its
 * message; it is then mended by {@code -- @source-remedy}, {@code -- @target-remedy}, or else the
 * SQL that the message ends with. {@code -- @holds} is a condition on the target at the end. {@code
 * -- @server} and {@code -- @source-encoding} choose the source.
 */
class MigrationsIT {
  static Stream<Case> cases() {
    return Case.in("migrations");
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("cases")
  void endsEqualOrStopsWithARemedyThatWorks(Case given) throws Exception {
    Cluster cluster = Cluster.shared();

    try (EmbeddedPostgres own = given.ownServer(cluster);
        TestStream link =
            cluster.link(
                given.newSource(cluster, own == null ? cluster.sourceAdmin() : own.admin()))) {
      given.load(
          link.onBoth("CREATE TABLE zz_marker (n int PRIMARY KEY)")
              .withSource("publication.name", "lockstep"));
      Script.run(link.source, given.get("changes"));
      if (!given.get("stops").isEmpty()) {
        mend(link, given);
      }
      link.source.execute("INSERT INTO zz_marker VALUES (1)");
      link.timeout = link.timeout.dividedBy(2);
      link.awaitEqual();
      if (!given.get("holds").isEmpty()) {
        link.awaitHealthy(() -> link.target.query(given.get("holds")).equals(List.of("t")));
      }
      link.awaitWell();
    }
  }

  private static void mend(TestStream link, Case given) throws Exception {
    ConnectorSpec stopped = given.get("source-remedy").isEmpty() ? link.apply : link.capture;
    String message = link.failureOf(stopped);
    assertThat(message).contains(given.get("stops")).doesNotContain("source-wins");
    link.awaitProblem(given.get("stops"));
    if (stopped.equals(link.capture)) {
      Script.run(link.source, given.get("source-remedy"));
    } else {
      Script.run(
          link.target,
          given.get("target-remedy").isEmpty()
              ? message.substring(message.indexOf("the task:\n") + "the task:\n".length())
              : given.get("target-remedy"));
    }
    link.restart(stopped);
  }
}
