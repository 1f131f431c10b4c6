package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.sql.Connection;
import org.junit.jupiter.api.Test;

/** An initial load reads large tables by ranges of pages, on several connections. */
class ParallelLoadIT {
  /** Tables of some seventy ranges each, with one row to a page. */
  private static final String TABLES =
      """
      CREATE TABLE keyed (id int PRIMARY KEY, a text, b text) WITH (fillfactor = 10);
      CREATE TABLE keyless (LIKE keyed) WITH (fillfactor = 10); ALTER TABLE keyless REPLICA IDENTITY FULL;
      INSERT INTO keyed SELECT id, repeat('a', 450), 'b' FROM generate_series(1, 8300) id;
      INSERT INTO keyless SELECT id % 10, a, b FROM keyed""";

  @Test
  void everyRowComesOnceWhileOthersAreWritten() throws Exception {
    try (TestStream link = Cluster.shared().link().packed()) {
      link.source.execute(TABLES);
      link.deploy();
      link.awaitHealthy(
          () -> {
            link.source.execute(
                "UPDATE keyed SET b = b || '.' WHERE id % 2048 < 2; INSERT INTO keyless VALUES (1, 'new', 'b')");
            try (Connection target = link.target.connect()) {
              return Progress.read(target, link.name)
                  .filter(progress -> !progress.loading())
                  .isPresent();
            }
          });
      link.assertEqualOnceCaughtUp();
      assertThat(link.source.query("SELECT pg_relation_size('keyless') / 8192 >= 4 * 2048"))
          .containsExactly("t");
    }
  }

  @Test
  void aRoleThatMayReadOnlySomeColumnsLoadsWholeTables() throws Exception {
    try (TestStream link = Cluster.shared().link().packed()) {
      String role = "reader_" + link.name;
      link.source.execute(
          TABLES
              + """
          ; CREATE ROLE %1$s LOGIN REPLICATION PASSWORD 'secret'; GRANT SELECT (id, a, b) ON keyed, keyless TO %1$s;
          CREATE PUBLICATION ours FOR TABLE keyed, keyless"""
                  .formatted(role));
      link.withSource("database.user", role)
          .withSource("database.password", "secret")
          .withSource("publication.name", "ours")
          .withSource("publication.autocreate.mode", "disabled");
      link.start().assertEqualOnceCaughtUp();
    }
  }

  /** COPY names its columns, so it would read each one's values as the other's. */
  @Test
  void columnsThatSwapNamesAfterTheSnapshotAreNotMixedUp() throws Exception {
    try (TestStream link = Cluster.shared().linkFromOwnServer().packed().full();
        Connection migration = link.source.connect()) {
      link.source.execute(
          "CREATE TABLE aa (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'a', 'b')");
      // The load waits at the first table until the migration has committed.
      Sql.execute(migration, "SELECT pg_advisory_lock(1)");
      link.withSource("snapshot.select.statement.overrides", "public.aa")
          .withSource(
              "snapshot.select.statement.overrides.public.aa",
              "SELECT * FROM public.aa WHERE (SELECT pg_advisory_xact_lock(1)::text) = ''");
      link.source.execute("INSERT INTO aa VALUES (1)");
      link.deploy();
      link.awaitHealthy(
          () ->
              !link.source
                  .query(
                      "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted")
                  .isEmpty());
      Sql.execute(
          migration,
          "ALTER TABLE t RENAME a TO c; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME c TO b");
      Sql.execute(migration, "SELECT pg_advisory_unlock(1)");
      link.awaitSameSchema();
    }
  }
}
