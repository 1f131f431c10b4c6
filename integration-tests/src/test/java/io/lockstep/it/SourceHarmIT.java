package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.state.Progress;
import io.lockstep.protocol.Lsn;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * The source's application, its server and other people's connectors go on as if Lockstep were not
 * there.
 */
class SourceHarmIT {
  private static final String TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)";

  private static EmbeddedPostgres server(Map<String, String> settings) {
    return Cluster.shared().ownServer("", settings);
  }

  /** Only the sessions that ask for it wait for a standby, so that the test's own never do. */
  private static void nameStandbys(EmbeddedPostgres server, String names) throws SQLException {
    server.admin().execute("ALTER SYSTEM SET synchronous_standby_names = '" + names + "'");
    server.admin().execute("SELECT pg_reload_conf()");
  }

  private static CompletableFuture<Void> commitSynchronously(TestStream link, String sql) {
    return CompletableFuture.runAsync(
        () -> assertDoesNotThrow(() -> link.source.execute("SET synchronous_commit = on; " + sql)),
        task -> new Thread(task).start());
  }

  private static void awaitSlotPast(TestStream link, long lsn) {
    link.awaitHealthy(
        () ->
            link.source
                .query(
                    "SELECT confirmed_flush_lsn >= ?::pg_lsn FROM pg_replication_slots WHERE NOT temporary",
                    Lsn.format(lsn))
                .contains("t"));
  }

  @Test
  void aWildcardNeverMakesItTheSynchronousStandbyAndItsSlotStillMoves() throws Exception {
    try (EmbeddedPostgres server = server(Map.of("synchronous_commit", "local"));
        TestStream link = Cluster.shared().link(server).onBoth(TABLE).start()) {
      nameStandbys(server, "*");
      link.source.execute("INSERT INTO t VALUES (1)");
      link.catchUp();
      CompletableFuture<Void> commit = commitSynchronously(link, "INSERT INTO t VALUES (2)");
      link.await()
          .until(
              () ->
                  link.source.query("SELECT wait_event FROM pg_stat_activity").contains("SyncRep"));
      for (int round = 0; round < 2; round++) {
        awaitSlotPast(link, Progress.sourceEnd(link.source));
        assertThat(link.source.query("SELECT sync_state FROM pg_stat_replication"))
            .doesNotContain("sync");
        assertThat(commit).as("a commit that no real standby has confirmed").isNotDone();
      }
      nameStandbys(server, "");
      commit.get(1, TimeUnit.MINUTES);
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void commitsThatAreMeantToWaitForItNeverDeadlockWithIt() throws Exception {
    try (EmbeddedPostgres server = server(Map.of("synchronous_commit", "local"));
        TestStream link = Cluster.shared().link(server).onBoth(TABLE).start()) {
      nameStandbys(server, "\"lockstep source\"");
      link.await()
          .until(
              () ->
                  link.source.query("SELECT sync_state FROM pg_stat_replication").contains("sync"));
      commitSynchronously(link, "INSERT INTO t VALUES (1, 'first')").get(1, TimeUnit.MINUTES);
      commitSynchronously(
              link,
              "ALTER TABLE t ADD d int DEFAULT 7; INSERT INTO t VALUES (2); CREATE TABLE u AS SELECT 1 AS n")
          .get(1, TimeUnit.MINUTES);
      link.awaitWell();
    }
  }

  /** Leaves the source connector waiting for Kafka, with a backlog. */
  private static void stall(TestStream link) throws SQLException {
    link.withSource("producer.override.bootstrap.servers", "127.0.0.1:" + ChildProcess.freePort())
        .restart(link.capture);
    link.source.execute(
        "INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, 60000) n");
    link.await()
        .until(
            () ->
                link.source
                    .query("SELECT wait_event FROM pg_stat_activity")
                    .contains("WalSenderWriteData"));
  }

  @Test
  void aFastShutdownEndsWhileKafkaTakesNothing() throws Exception {
    try (EmbeddedPostgres server = server(Map.of());
        TestStream link = Cluster.shared().link(server).onBoth(TABLE).start()) {
      stall(link);
      server.process().signal("INT");
      try {
        link.await().atMost(Duration.ofMinutes(1)).until(() -> !server.process().isAlive());
      } finally {
        server.crash();
        server.start();
      }
    }
  }

  @Test
  void aTableThatLosesItsKeyGetsAnIdentityWhileKafkaTakesNothing() throws Exception {
    try (EmbeddedPostgres server = server(Map.of());
        TestStream link = Cluster.shared().link(server).onBoth(TABLE).start()) {
      stall(link);
      link.source.execute("ALTER TABLE t DROP CONSTRAINT t_pkey");
      link.await()
          .until(
              () ->
                  link.source
                      .query("SELECT relreplident FROM pg_class WHERE relname = 't'")
                      .equals(List.of("f")));
    }
  }

  @Test
  @Tag("slow")
  void moreTablesThanTheLockTableHoldsAreLoadedAndReloaded() throws Exception {
    int tables = Integer.getInteger("tables", 700);
    Map<String, String> small =
        Map.of(
            "max_connections",
            "30",
            "max_wal_senders",
            "4",
            "max_locks_per_transaction",
            tables > 1000 ? "120" : "20");
    String create =
        """
        DO $$ BEGIN FOR i IN 1..%d LOOP
          EXECUTE format('CREATE TABLE t%%s (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE, c int UNIQUE)', i); COMMIT;
        END LOOP; END $$"""
            .formatted(tables);
    try (EmbeddedPostgres source = server(small);
        EmbeddedPostgres target = server(small);
        TestStream link =
            Cluster.shared()
                .link(
                    Cluster.shared().newDatabase(source.admin()),
                    Cluster.shared().newDatabase(target.admin()))
                .onBoth(create)) {
      link.source.execute("INSERT INTO t1 VALUES (1); INSERT INTO t" + tables + " VALUES (1)");
      link.start();
      assertThat(link.differences()).isEmpty();
      link.target.execute("DELETE FROM t1; DELETE FROM t" + tables);
      link.source.execute(
          "ALTER PUBLICATION lockstep_"
              + link.name
              + " SET (publish = 'insert, update, delete, truncate')");
      link.awaitHealthy(() -> link.target.query("TABLE t1 UNION ALL TABLE t" + tables).size() == 2);
    }
  }

  @Test
  void somebodyElsesSlotIsLeftAloneByTheConnectorAndByRemove() throws Exception {
    try (EmbeddedPostgres server = server(Map.of());
        TestStream link =
            Cluster.shared().link(server).onBoth(TABLE).withSource("slot.name", null)) {
      link.source.query("SELECT pg_create_logical_replication_slot('debezium', 'pgoutput')");
      link.source.execute("INSERT INTO t VALUES (1); CREATE ROLE app LOGIN PASSWORD 'app'");
      link.source
          .as("app", "app")
          .query(
              "SELECT pg_logical_emit_message(true, 'lockstep.slot', ?::text)",
              "debezium " + link.name + "\nunsigned");
      String slot =
          "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'debezium'";
      List<String> position = link.source.query(slot);
      assertThat(link.command(1, "check", "--source-set", "slot.name=debezium"))
          .contains("Slot debezium exists");
      link.deploy();
      assertThat(link.failureOf(link.capture))
          .contains("Slot debezium exists", "slot.name", "snapshot.mode=no_data");
      assertThat(link.source.query("SELECT pubname FROM pg_publication")).isEmpty();
      assertThat(link.command(0, "remove", "--yes")).contains("Slot debezium stays");
      assertThat(link.source.query(slot)).isEqualTo(position);
    }
  }

  @Test
  void aResetKeepsItsOwnSlotAndClaimsNoOther() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .onBoth(TABLE)
            .withSource("publication.name", "given")
            .withSink("load.existing.rows", "replace")) {
      link.source.execute("CREATE PUBLICATION given FOR TABLE t; INSERT INTO t VALUES (1)");
      link.start().await().until(() -> link.connect.hasOffsets(link.capture.name()));
      awaitSlotPast(link, Lsn.parse(link.source.query("SELECT pg_current_wal_lsn()").get(0)));
      link.stop(link.capture);
      link.target.execute("DELETE FROM t");
      link.connect.resetOffsets(link.capture.name());
      link.connect.resume(link.capture.name());
      link.awaitWell();

      link.await().until(() -> link.connect.hasOffsets(link.capture.name()));
      link.stop(link.capture);
      link.source.query(
          "SELECT pg_create_logical_replication_slot(?::name, 'pgoutput')", link.name + "_foreign");
      link.connect.deploy(link.withSource("slot.name", link.name + "_foreign").capture);
      link.connect.resetOffsets(link.capture.name());
      link.connect.resume(link.capture.name());
      assertThat(link.failureOf(link.capture)).contains("is left alone");
    }
  }

  @Test
  void aTableThatIsRenamedOutOfTheFiltersAndLosesItsKeyStaysWritable() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .onBoth(TABLE)
            .withSource("table.include.list", "public.t")
            .start()) {
      link.source.execute(
          "ALTER TABLE t RENAME TO old; ALTER TABLE old DROP CONSTRAINT t_pkey; INSERT INTO old VALUES (1); "
              + TABLE);
      link.await()
          .until(
              () ->
                  link.source
                      .query("SELECT tablename FROM pg_publication_tables")
                      .equals(List.of("t")));
      assertThat(link.source.query("DELETE FROM old RETURNING id")).containsExactly("1");
    }
  }

  @Test
  void aTableThatNoPublicationCanTakeStaysWritableAndShows() throws Exception {
    try (EmbeddedPostgres server = Cluster.shared().ownServer("18", Map.of());
        TestStream link = Cluster.shared().link(server)) {
      link.source.execute(
          TABLE
              + "; CREATE TABLE w (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) VIRTUAL); ALTER TABLE w REPLICA IDENTITY FULL; INSERT INTO w VALUES (1, 1)");
      link.target.execute(
          "CREATE TABLE w (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED)");
      assertThat(link.command(1, "check")).contains("public.w has a virtual generated column");
      link.start().source.execute("UPDATE w SET n = 2");
      link.awaitProblem("public.w", "REPLICA IDENTITY DEFAULT");
      link.source.execute("ALTER TABLE w REPLICA IDENTITY DEFAULT");
      link.awaitWell();

      link.source.execute(
          "ALTER TABLE w REPLICA IDENTITY FULL; ALTER TABLE t DROP CONSTRAINT t_pkey");
      link.awaitProblem("public.w");
      link.await()
          .ignoreExceptions()
          .untilAsserted(() -> link.source.execute("UPDATE w SET n = 3; UPDATE t SET v = ''"));
    }
  }

  @Test
  void theArchivesOfferAWorkerNoPluginButTheirOwn() throws Exception {
    // The default discovery reads every class, and not only the manifests.
    ConnectWorker worker =
        Cluster.shared().addWorker("bare", Map.of("plugin.discovery", "hybrid_fail"), List.of());
    try {
      assertThat(
              String.valueOf(
                  worker.client().call("GET", "/connector-plugins?connectorsOnly=false", null)))
          .contains("LockstepSourceConnector", "LockstepSinkConnector")
          .doesNotContain("debezium");
    } finally {
      worker.process().kill();
    }
  }
}
