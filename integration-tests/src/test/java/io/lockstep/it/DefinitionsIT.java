package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.Planner;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * After each migration of a corpus, the plan must see a difference and mend it: on a target that
 * has followed so far, and on an empty one. A corpus is a file in {@code definitions} with one
 * migration on each line.
 */
@Execution(ExecutionMode.CONCURRENT)
class DefinitionsIT {
  static List<Path> corpora() {
    return Disk.list(Installation.resolve("integration-tests/src/test/resources/definitions"));
  }

  static Definitions read(ConnectionInfo database) throws SQLException {
    try (Connection connection = database.open()) {
      return DefinitionReader.read(connection);
    }
  }

  /** Runs the plan, and checks that nothing is left to do. */
  Plan mend(ConnectionInfo source, Definitions wanted, ConnectionInfo target, String step)
      throws Exception {
    Plan plan = Planner.plan(wanted, read(target));
    String script = step + "\n" + String.join(";\n", plan.statements());
    try (Connection connection = target.open()) {
      for (String statement : plan.statements()) {
        assertThatCode(() -> Sql.execute(connection, statement))
            .as("%s%nin the plan after %s", statement, script)
            .doesNotThrowAnyException();
      }
    }
    assertThat(Planner.plan(wanted, read(target)))
        .as("What is left after %s", script)
        .isEqualTo(new Plan(List.of(), List.of()));
    return plan;
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void eachMigrationIsSeenAndMended(Path corpus) throws Exception {
    ConnectionInfo source = Cluster.shared().newDatabase();
    ConnectionInfo target = Cluster.shared().newDatabase();
    follow(corpus, source, target, true);
    Definitions wanted = read(source);
    assertThat(mend(source, wanted, Cluster.shared().newDatabase(), "an empty target").statements())
        .isNotEmpty();
    ConnectionInfo empty = Cluster.shared().newDatabase();
    assertThat(mend(empty, read(empty), target, "an empty source").statements()).isNotEmpty();
  }

  private void follow(Path corpus, ConnectionInfo source, ConnectionInfo target, boolean mends)
      throws Exception {
    int version = read(source).majorVersion();
    for (String line :
        Disk.read(corpus)
            .lines()
            .filter(each -> !each.isBlank() && !each.startsWith("--"))
            .toList()) {
      if (!line.startsWith("/* 18 */") || version >= 18) {
        source.execute(line);
        if (mends) {
          assertThat(mend(source, read(source), target, line).differences()).as(line).isNotEmpty();
        }
      }
    }
  }

  @Test
  void aNewerTargetGetsAnOlderSourcesDefinitions() throws Exception {
    try (EmbeddedPostgres old = Cluster.shared().ownServer("14", Map.of())) {
      for (Path corpus : corpora()) {
        ConnectionInfo source = Cluster.shared().newDatabase(old.admin());
        ConnectionInfo target = Cluster.shared().newDatabase();
        follow(corpus, source, target, false);
        assertThat(mend(source, read(source), target, corpus.toString()).statements()).isNotEmpty();
      }
    }
  }
}
