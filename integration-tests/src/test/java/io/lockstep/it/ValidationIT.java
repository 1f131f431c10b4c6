package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.PostgresBinaries;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.OpenTransaction;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each problem with a config is on the key that mends it, with the remedy. */
class ValidationIT {
  private static TestStream link;

  @BeforeAll
  static void createDatabases() throws SQLException {
    link =
        Cluster.shared()
            .link()
            .onBoth(
                "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY REFERENCES parent)");
  }

  @Test
  void theRecommendedConfigsHaveNoProblems() {
    assertThat(link.connect.validate(link.capture)).isEmpty();
    assertThat(link.connect.validate(link.apply)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      database.password|wrong|Check database.password
      database.dbname|absent|Name a database that exists
      errors.tolerance|all|Set errors.tolerance=none
      """)
  void theSourceNamesTheKeyAndTheRemedy(String key, String value, String remedy) {
    assertOnly(link.capture.with(key, value), key, remedy);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      connection.password|wrong|Check connection.password
      errors.tolerance|ALL|Set errors.tolerance=none
      """)
  void theSinkNamesTheKeyAndTheRemedy(String key, String value, String remedy) {
    assertOnly(link.apply.with(key, value), key, remedy);
  }

  @Test
  void aSourceWhoseSlotIsStillBeingCreatedHasNoProblems() throws SQLException {
    try (TestStream other = Cluster.shared().link().onBoth("CREATE TABLE t (id int PRIMARY KEY)");
        OpenTransaction delay = new OpenTransaction(other, "SELECT pg_current_xact_id()")) {
      other.connect.deploy(other.capture);
      other
          .await()
          .until(
              () ->
                  !other
                      .source
                      .query(
                          "SELECT 1 FROM pg_replication_slots WHERE database = current_database()")
                      .isEmpty());
      assertThat(other.connect.validate(other.capture)).isEmpty();
    }
  }

  @Test
  void aServerThatIsNotThereIsBlamedOnItsAddress() {
    int closed = ChildProcess.freePort();
    assertOnly(
        ConnectorSpec.source(link.name, link.source.onPort(closed)),
        "database.hostname",
        "that the worker can reach");
    assertOnly(
        ConnectorSpec.sink(link.name, link.target.onPort(closed)),
        "connection.url",
        "that the worker can reach");
  }

  @Test
  void aSourceWithoutLogicalDecodingIsToldHowToGetIt() {
    Path folder = Cluster.shared().folder();
    try (EmbeddedPostgres server =
        EmbeddedPostgres.create(
            PostgresBinaries.find(folder),
            folder.resolve("physical"),
            Map.of("wal_level", "replica"))) {
      assertOnly(
          ConnectorSpec.source(link.name, server.admin()),
          "database.hostname",
          "ALTER SYSTEM SET wal_level = logical");
    }
  }

  @Test
  void aRoleIsToldWhatToBeGranted() throws SQLException {
    link.onBoth("CREATE ROLE humble LOGIN PASSWORD 'humble'");
    assertThat(
            link.connect
                .validate(ConnectorSpec.source(link.name, link.source.as("humble", "humble")))
                .get("database.user"))
        .contains("ALTER ROLE \"humble\" REPLICATION", "GRANT SELECT ON");
    ConnectorSpec sink = ConnectorSpec.sink(link.name, link.target.as("humble", "humble"));
    assertOnly(sink, "connection.username", "CREATE SCHEMA lockstep AUTHORIZATION \"humble\"");
    link.target.execute(
        "GRANT CREATE ON DATABASE "
            + link.target.name()
            + " TO humble; GRANT ALL ON parent, child TO humble");
    assertOnly(sink, "connection.username", "session_replication_role");
    assertOnly(
        sink.with("conflict.policy", "latest-wins"),
        "connection.username",
        "a peer's writes for its own");
  }

  @Test
  void settingsMayBeWrittenAsPeopleWriteThem() throws SQLException {
    try (TestStream other = Cluster.shared().link().onBoth("CREATE TABLE t (id int PRIMARY KEY)")) {
      other
          .withSink("connection.url", " " + other.target.jdbcUrl().substring("jdbc:".length()))
          .withSink("connection.username", null)
          .withSink("connection.user", "postgres")
          .withSink("conflict.policy", " Source_Wins ")
          .withSink("schema.evolution", "NONE")
          .withSource("snapshot.mode", " Initial ")
          .withSource("update.columns", "CHANGED");
      Map<String, Object> typed = new HashMap<>(other.apply.config());
      typed.putAll(Map.of("apply.workers", 2, "tasks.max", 3, "delete.enabled", true));
      other.connect.deploy(other.capture);
      other.connect.call(
          "POST", "/connectors", Map.of("name", other.apply.name(), "config", typed));
      other.source.execute("INSERT INTO t VALUES (1)");
      other.assertEqualOnceCaughtUp();
      assertThat(other.connect.taskCount(other.apply.name())).isOne();
      assertThat(Disk.read(Cluster.shared().worker().log()))
          .contains("tasks.max is 3, but Lockstep runs one task");
    }
  }

  private static void assertOnly(ConnectorSpec connector, String key, String remedy) {
    Map<String, String> problems = link.connect.validate(connector);
    assertThat(problems).containsOnlyKeys(key);
    assertThat(problems.get(key)).contains(remedy);
    assertThatThrownBy(() -> link.connect.deploy(connector))
        .hasMessageContainingAll("answered 400", remedy);
  }
}
