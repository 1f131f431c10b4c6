package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.Difference;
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
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * After each migration of a corpus, the plan must see a difference and mend it: on a target that
 * has followed so far, and on an empty one. A corpus is a file in {@code definitions} with one
 * migration on each line. A line may begin with a comment: {@code 18} if it needs that version, or
 * {@code manual} if the plan must leave it to an operator.
 */
@Execution(ExecutionMode.CONCURRENT)
class DefinitionsLong {
  static List<Path> corpora() {
    return Disk.list(Installation.resolve("integration-tests/src/test/resources/definitions"));
  }

  static Definitions read(ConnectionInfo database) throws SQLException {
    try (Connection connection = database.open()) {
      return DefinitionReader.read(connection);
    }
  }

  private static Plan runPlan(Definitions wanted, ConnectionInfo target, String step)
      throws SQLException {
    Plan plan = Planner.plan(wanted, read(target), Set.of());
    try (Connection connection = target.open()) {
      for (String statement : plan.statements()) {
        assertThatCode(() -> Sql.execute(connection, statement))
            .as("%s%nin the plan after %s%n%s", statement, step, plan.statements())
            .doesNotThrowAnyException();
      }
    }
    return plan;
  }

  /** Runs the plan, and checks that nothing is left to do. */
  Plan mend(ConnectionInfo source, Definitions wanted, ConnectionInfo target, String step)
      throws Exception {
    Plan plan = runPlan(wanted, target, step);
    assertThat(Planner.plan(wanted, read(target), Set.of()))
        .as("What is left after %s%n%s", step, plan.statements())
        .isEqualTo(new Plan(List.of(), List.of()));
    return plan;
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void eachMigrationIsSeenAndMended(Path corpus) throws Exception {
    ConnectionInfo source = Cluster.shared().newDatabase();
    ConnectionInfo target = Cluster.shared().newDatabase();
    for (String migration : migrations(corpus, source)) {
      source.execute(migration);
      if (migration.startsWith("/* manual */")) {
        assertThat(Planner.plan(read(source), read(target), Set.of()).differences())
            .as(migration)
            .anyMatch(Difference::manual);
        target.execute(migration);
      } else {
        assertThat(mend(source, read(source), target, migration).differences())
            .as(migration)
            .isNotEmpty();
      }
    }
    Definitions wanted = read(source);
    assertThat(mend(source, wanted, Cluster.shared().newDatabase(), "an empty target").statements())
        .isNotEmpty();
    ConnectionInfo empty = Cluster.shared().newDatabase();
    assertThat(mend(empty, read(empty), target, "an empty source").statements()).isNotEmpty();
  }

  static List<String> migrations(Path corpus, ConnectionInfo database) throws SQLException {
    boolean has18 = read(database).majorVersion() >= 18;
    return Disk.read(corpus)
        .lines()
        .filter(line -> !line.startsWith("--") && (has18 || !line.startsWith("/* 18 */")))
        .toList();
  }

  private static void migrate(ConnectionInfo database, List<String> migrations)
      throws SQLException {
    try (Connection connection = database.connect()) {
      for (String migration : migrations) {
        Sql.execute(connection, migration);
      }
    }
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void betweenAnyTwoMigrationsOnlyManualWorkIsLeft(Path corpus) throws Exception {
    Random random = new Random(Long.getLong("seed", 2));
    for (int pair = 0; pair < Integer.getInteger("pairs", 4); pair++) {
      ConnectionInfo source = Cluster.shared().newDatabase();
      ConnectionInfo target = Cluster.shared().newDatabase();
      List<String> migrations = migrations(corpus, source);
      int to = 1 + random.nextInt(migrations.size());
      int from = 1 + random.nextInt(migrations.size());
      migrate(source, migrations.subList(0, to));
      migrate(target, migrations.subList(0, from));
      String step = "going from migration " + from + " to " + to;
      Definitions wanted = read(source);
      runPlan(wanted, target, step);
      Plan left = Planner.plan(wanted, read(target), Set.of());
      assertThat(left.statements()).as(step).isEmpty();
      assertThat(left.differences()).as(step).allMatch(Difference::manual);
    }
  }

  @Test
  void aNewerTargetGetsAnOlderSourcesDefinitions() throws Exception {
    try (EmbeddedPostgres old = Cluster.shared().ownServer("14", Map.of())) {
      for (Path corpus : corpora()) {
        ConnectionInfo source = Cluster.shared().newDatabase(old.admin());
        ConnectionInfo target = Cluster.shared().newDatabase();
        migrate(source, migrations(corpus, source));
        assertThat(mend(source, read(source), target, corpus.toString()).statements()).isNotEmpty();
      }
    }
  }
}
