package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Case;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Script;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs every case and corpus from an empty target under {@code schema.evolution=full}. Each must
 * end with equal rows and definitions, and with no stop but the source's. {@code
 * -Dsource.version=14} takes an older source, and {@code -Dcorpora=FOLDER} other corpora.
 */
class FullSchemaLong {
  private static EmbeddedPostgres older;

  private static synchronized ConnectionInfo sourceServer() throws SQLException {
    if (older == null && System.getProperty("source.version") != null) {
      older = Cluster.shared().ownServer(System.getProperty("source.version"), Map.of());
    }
    return older == null ? Cluster.shared().sourceAdmin() : older.admin();
  }

  private static TestStream link() throws SQLException {
    return Cluster.shared().link(Cluster.shared().newDatabase(sourceServer()));
  }

  static Stream<Case> cases() {
    return Stream.concat(Case.in("cases"), Case.in("migrations"));
  }

  static List<Path> corpora() {
    return System.getProperty("corpora") != null
        ? Disk.list(Path.of(System.getProperty("corpora")))
        : Stream.concat(
                Disk.list(FullSchemaIT.corpus("followed")).stream(),
                DefinitionsLong.corpora().stream())
            .filter(file -> !file.endsWith("reprinted.sql"))
            .toList();
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("cases")
  void eachCaseEndsEqual(Case given) throws Exception {
    Cluster cluster = Cluster.shared();

    try (EmbeddedPostgres own = given.ownServer(cluster);
        TestStream link =
            cluster.link(
                given.newSource(cluster, own == null ? sourceServer() : own.admin()),
                // The usual target may be older than such a source.
                own == null ? cluster.newTarget() : cluster.newDatabase(own.admin()))) {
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

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void eachMigrationIsFollowed(Path corpus) throws Exception {
    try (TestStream link = link()) {
      FullSchemaIT.migrate(link.full().start(), corpus, true);
    }
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void migrationsAreFollowedFromABacklog(Path corpus) throws Exception {
    try (TestStream link = link()) {
      FullSchemaIT.migrateWhileStopped(link, corpus);
    }
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("corpora")
  void aResyncMendsWhatFiredNoTrigger(Path corpus) throws Exception {
    try (TestStream link = link()) {
      FullSchemaIT.migrateUnlogged(link, corpus);
    }
  }
}
