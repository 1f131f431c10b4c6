package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.rig.Case;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Script;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Under {@code schema.evolution=full}, an empty target ends with the source's rows and definitions.
 * A corpus is a file in {@code followed} or {@code definitions}, as {@link DefinitionsIT}
 * describes.
 */
class FullSchemaIT {
  static void replicate(Case given) throws Exception {
    Cluster cluster = Cluster.shared();
    String encoding = given.get("source-encoding");
    try (EmbeddedPostgres own =
            given.get("server").isEmpty()
                ? null
                : cluster.ownServer(given.get("server"), Map.of());
        TestStream link =
            cluster.link(
                cluster.newDatabase(
                    own == null ? cluster.newDatabase() : own.admin(),
                    encoding.isEmpty() ? "" : "TEMPLATE template0 ENCODING " + encoding))) {
      given.requireVersion(link);
      link.source.execute("CREATE TABLE zz_marker (n int PRIMARY KEY)");
      Script.run(link.source, given.get("schema"));
      Script.run(link.source, given.get("existing"));
      link.full().withSource("publication.name", "lockstep").start().awaitSameSchema();
      Script.run(link.source, given.get("changes"));
      if (!given.get("source-remedy").isEmpty()) {
        assertThat(link.failureOf(link.capture)).contains(given.get("stops"));
        Script.run(link.source, given.get("source-remedy"));
        link.restart(link.capture);
      }
      link.source.execute("INSERT INTO zz_marker VALUES (1)");
      link.awaitSameSchema();
    }
  }

  static List<Path> corpora() {
    return Stream.concat(
            Disk.list(Installation.resolve("integration-tests/src/test/resources/followed"))
                .stream(),
            DefinitionsIT.corpora().stream())
        .filter(
            file ->
                !file.endsWith("reprinted.sql")
                    && Pattern.compile(System.getProperty("cases", ""))
                        .matcher(file.getFileName().toString())
                        .find())
        .toList();
  }

  private static void migrate(TestStream link, Path corpus, boolean waits) throws Exception {
    for (String migration : DefinitionsIT.migrations(corpus, link.source)) {
      link.source.execute(migration);
      if (waits) {
        try {
          link.awaitSameSchema();
        } catch (AssertionError | RuntimeException e) {
          throw new AssertionError("In " + link.name + " after " + migration, e);
        }
      }
    }
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void eachMigrationIsFollowed(Path corpus) throws Exception {
    try (TestStream link = Cluster.shared().link().full()) {
      migrate(link.start(), corpus, true);
    }
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void migrationsAreFollowedFromABacklog(Path corpus) throws Exception {
    try (TestStream link = Cluster.shared().link().full()) {
      link.start().stop(link.capture);
      migrate(link, corpus, false);
      link.connect.resume(link.capture.name());
      link.awaitSameSchema();
    }
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void aResyncMendsWhatFiredNoTrigger(Path corpus) throws Exception {
    try (TestStream link = Cluster.shared().link().full()) {
      List<String> migrations = DefinitionsIT.migrations(corpus, link.source);
      int logged = new Random(Long.getLong("seed", 1)).nextInt(migrations.size());
      for (String migration : migrations.subList(0, logged)) {
        link.source.execute(migration);
      }
      link.start().awaitSameSchema();
      link.stop(link.capture);
      link.source.execute(
          "ALTER EVENT TRIGGER lockstep_ddl_command_end DISABLE; DROP EVENT TRIGGER lockstep_sql_drop; DROP EVENT TRIGGER lockstep_table_rewrite");
      for (String migration : migrations.subList(logged, migrations.size())) {
        link.source.execute(migration);
      }
      link.connect.resume(link.capture.name());
      link.awaitSameSchema();
    }
  }
}
