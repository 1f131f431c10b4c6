package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Programs;
import io.lockstep.rig.Runbook;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A stream goes on when its source's server is replaced, if no change can have been lost. */
class SourceServerIT {
  private static final String SCHEMA =
      """
      CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE quiet (id int PRIMARY KEY, m mood); INSERT INTO quiet VALUES (1, 'calm');
      CREATE TABLE t (id serial PRIMARY KEY, v text) PARTITION BY HASH (id); CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
      CREATE FUNCTION one() RETURNS int RETURN 1; CREATE FUNCTION two() RETURNS int RETURN 2; CREATE SCHEMA more; CREATE VIEW more.v AS SELECT one()""";
  private static final String WRITE =
      "INSERT INTO t (v) SELECT 'v' FROM generate_series(1, 100); UPDATE t SET v = v || id WHERE id % 7 = 0";
  private static final String LOADED =
      "SELECT xmin FROM quiet UNION ALL SELECT xmin FROM t WHERE id = 1";

  private static Path folder() {
    return Cluster.shared().folder().resolve("server-" + UUID.randomUUID());
  }

  private static EmbeddedPostgres server(int major) throws Exception {
    return EmbeddedPostgres.create(Programs.bin(major), folder(), Map.of("fsync", "off"));
  }

  /** A stream whose roles are no superusers, unless it captures the schema. */
  private static TestStream link(EmbeddedPostgres server, boolean full) throws SQLException {
    ConnectionInfo database = Cluster.shared().newDatabase(server.admin());
    ConnectionInfo source = full ? database : Cluster.owned(database);
    ConnectionInfo target =
        Cluster.shared().newDatabase(Cluster.shared().ownServer("18", Map.of()).admin());
    TestStream link = Cluster.shared().link(source, full ? target : Cluster.owned(target));
    source.execute(SCHEMA + "; " + WRITE);
    link.target.execute(full ? "" : "CREATE TYPE mood AS ENUM ('calm')");
    return full ? link.full() : link;
  }

  @Test
  void itGoesOnAfterAPromotion() throws Exception {
    Path bin = Programs.bin(18);
    try (EmbeddedPostgres primary = server(18);
        EmbeddedPostgres standby = primary.twin(bin, folder(), ChildProcess.freePort())) {
      TestStream link = link(primary, false);
      standby.run("rm", "-r", standby.data().toString());
      standby.run(
          bin + "/pg_basebackup",
          "-d",
          Command.url(primary.admin()),
          "-D",
          standby.data().toString(),
          "-c",
          "fast",
          "-N",
          "-R",
          "-C",
          "-S",
          "standby");
      standby.start();
      configure(standby, "sync_replication_slots");
      assertThat(link.command(0, "check")).contains("synchronized_standby_slots = 'standby'");
      configure(primary, "synchronized_standby_slots");
      link.withSource("database.hostname", "127.0.0.1:" + standby.admin().port() + ",127.0.0.1")
          .start();
      List<String> loaded = link.target.query(LOADED);
      link.awaitHealthy(
          () -> {
            link.source.execute(WRITE);
            primary.admin().execute("SELECT pg_log_standby_snapshot()");
            return standby
                .admin()
                .query("SELECT synced AND NOT temporary FROM pg_replication_slots")
                .contains("t");
          });

      standby.crash();
      link.source.execute("INSERT INTO quiet VALUES (2, 'calm')");
      link.awaitProblem("before the standby of slot standby");
      primary.crash();
      standby.start();
      standby.admin().execute("SELECT pg_promote()");

      try (TestStream promoted =
          Cluster.shared().link(link.source.onPort(standby.admin().port()), link.target)) {
        promoted.source.execute(WRITE);
        promoted.assertEqualOnceCaughtUp();
        promoted.awaitWell();
        assertThat(link.target.query(LOADED))
            .as("no reload, and no row that the standby lacks")
            .isEqualTo(loaded);
      }
    }
  }

  private static void configure(EmbeddedPostgres server, String setting) throws SQLException {
    for (String sql :
        (Runbook.block("replica.md", setting) + "SELECT pg_reload_conf()").split(";", -1)) {
      server.admin().execute(sql);
    }
  }

  private static EmbeddedPostgres upgrade(TestStream link, EmbeddedPostgres old) throws Exception {
    String end = link.source.query("SELECT pg_current_wal_lsn()").get(0);
    link.awaitHealthy(
        () ->
            link.source
                .query("SELECT confirmed_flush_lsn >= ?::pg_lsn FROM pg_replication_slots", end)
                .contains("t"));
    old.stop();
    EmbeddedPostgres upgraded = old.twin(Programs.bin(18), folder(), old.admin().port());
    upgraded.run(
        Programs.bin(18) + "/pg_checksums", "--disable", "--no-sync", upgraded.data().toString());
    upgraded.run(
        "env",
        "PGPASSWORD=" + old.admin().password(),
        Programs.bin(18) + "/pg_upgrade",
        "--no-sync",
        "-U",
        "postgres",
        "-b",
        Programs.bin(17).toString(),
        "-d",
        old.data().toString(),
        "-D",
        upgraded.data().toString(),
        "-O",
        "-c wal_level=logical",
        "-o",
        "-c wal_level=logical");
    return upgraded;
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void itGoesOnAfterAnUpgradeFrom17To18(boolean full) throws Exception {
    try (EmbeddedPostgres old = server(17)) {
      TestStream link = link(old, full).start();
      link.source.execute(WRITE);
      link.catchUp();
      List<String> loaded = link.target.query(LOADED);
      try (EmbeddedPostgres upgraded = upgrade(link, old);
          link) {
        upgraded.start();
        link.source.execute(WRITE);
        link.assertEqualOnceCaughtUp();
        link.restart(link.capture);
        link.catchUp();
        link.source.execute(
            "ALTER FUNCTION two RENAME TO three; ALTER TABLE t ADD extra int; " + WRITE);
        link.assertEqualOnceCaughtUp();
        link.awaitWell();
        if (full) {
          link.awaitSameSchema();
        }
        assertThat(link.target.query(LOADED)).as("no reload").isEqualTo(loaded);
      }
    }
  }

  @Test
  @Tag("slow")
  void aSlotThatWasMadeAgainAfterAnUpgradeStopsItUntilItIsLoadedAgain() throws Exception {
    try (EmbeddedPostgres old = server(17)) {
      TestStream link = link(old, false).start();
      try (EmbeddedPostgres upgraded = upgrade(link, old);
          link) {
        link.stop(link.capture);
        upgraded.start();
        String slot =
            link.source
                .query(
                    "SELECT slot_name, pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
                .get(0);
        link.source.execute(WRITE);
        link.source.query("SELECT pg_create_logical_replication_slot(?, 'pgoutput')", slot);
        link.connect.resume(link.capture.name());
        assertThat(link.failureOf(link.capture)).contains("lockstep restart --load");

        link.command(0, "restart", "--load", "--yes");
        link.assertEqualOnceCaughtUp();
      }
    }
  }
}
