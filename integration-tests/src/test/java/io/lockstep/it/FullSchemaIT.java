package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/**
 * Under {@code schema.evolution=full}, an empty target ends with the source's rows and definitions.
 * {@link FullSchemaLong} runs every corpus in every way. A corpus is a file in {@code followed} or
 * {@code definitions}, as {@link DefinitionsLong} describes.
 */
@Execution(ExecutionMode.CONCURRENT)
class FullSchemaIT {
  static Path corpus(String name) {
    return Installation.resolve("integration-tests/src/test/resources/" + name);
  }

  static void migrate(TestStream link, Path corpus, boolean waits) throws Exception {
    for (String migration : DefinitionsLong.migrations(corpus, link.source)) {
      link.source.execute(migration);
      try {
        if (waits) {
          link.awaitSameSchema();
        }
      } catch (AssertionError | RuntimeException e) {
        throw new AssertionError("In " + link.name + " after " + migration, e);
      }
    }
  }

  static void migrateWhileStopped(TestStream link, Path corpus) throws Exception {
    link.full().start().stop(link.capture);
    migrate(link, corpus, false);
    link.connect.resume(link.capture.name());
    link.awaitSameSchema();
  }

  /** Starts after a random migration, and runs the others with the triggers gone. */
  static void migrateUnlogged(TestStream link, Path corpus) throws Exception {
    List<String> migrations = DefinitionsLong.migrations(corpus, link.source);
    int logged = new Random(Long.getLong("seed", 1)).nextInt(migrations.size());
    for (String migration : migrations.subList(0, logged)) {
      link.source.execute(migration);
    }
    link.full().start().awaitSameSchema();
    link.stop(link.capture);
    link.source.execute(
        "ALTER EVENT TRIGGER lockstep_ddl_command_end DISABLE; DROP EVENT TRIGGER lockstep_sql_drop; DROP EVENT TRIGGER lockstep_table_rewrite");
    for (String migration : migrations.subList(logged, migrations.size())) {
      link.source.execute(migration);
    }
    link.connect.resume(link.capture.name());
    link.awaitSameSchema();
  }

  @Test
  void migrationsAreFollowedFrom14ToANewerTarget() throws Exception {
    try (EmbeddedPostgres old = Cluster.shared().ownServer("14", Map.of());
        TestStream link = Cluster.shared().link(old).full()) {
      migrate(link.start(), corpus("followed/kinds.sql"), false);
      link.awaitSameSchema();
      link.source.execute("ALTER TABLE note RENAME id TO n");
      link.catchUp();
      assertThat(
              link.target.query(
                  "SELECT conname FROM pg_constraint WHERE conrelid = 'note'::regclass AND contype = 'n'"))
          .isSubsetOf("note_n_not_null");
    }
  }

  @Test
  void aResyncMendsWhatFiredNoTrigger() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      migrateUnlogged(link, corpus("followed/with-rows.sql"));
    }
  }
}
