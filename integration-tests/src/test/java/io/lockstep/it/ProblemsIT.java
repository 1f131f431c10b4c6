package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.OpenTransaction;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import org.apache.kafka.clients.admin.NewTopic;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/**
 * Whatever keeps the target from following shows, with its table, cause and remedy, and goes when
 * it is mended.
 */
@Execution(ExecutionMode.CONCURRENT) // It mostly waits, so the other classes run beside it.
class ProblemsIT {
  private static final String TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)";

  private static String status(TestStream link, int exitCode) throws Exception {
    return Command.run(exitCode, "status", "--target", Command.url(link.target));
  }

  @Test
  void aTableThatIsNotOursToPublishAndOneThatIsUnlogged() throws Exception {
    try (TestStream link = Cluster.shared().link().withSource("publication.name", "given")) {
      link.source.execute(
          "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
              + " CREATE UNLOGGED TABLE cache (n int); CREATE PUBLICATION given FOR TABLE p");
      link.start()
          .source
          .execute(
              "CREATE TABLE late (n int); INSERT INTO late VALUES (1); ALTER TABLE p1 SET UNLOGGED; INSERT INTO p VALUES (1)");
      link.awaitProblem("public.late", "public.p1 is unlogged");
      String shown = status(link, 1);
      assertThat(shown).doesNotContain("cache");
      Pattern.compile("un (ALTER .*?)[;,] or leave")
          .matcher(shown)
          .results()
          .forEach(remedy -> assertDoesNotThrow(() -> link.source.execute(remedy.group(1))));
      link.awaitWell();
      status(link, 0);
    }
  }

  @Test
  void aReloadThatWaitsForATransactionASlotOrAWalSenderHoldsNothingElseUp() throws Exception {
    try (EmbeddedPostgres server =
            Cluster.shared()
                .ownServer("", Map.of("max_replication_slots", "2", "max_wal_senders", "2"));
        TestStream link =
            Cluster.shared()
                .link(server)
                .onBoth(TABLE + "; CREATE TABLE other (n int PRIMARY KEY)")
                .start()) {
      String rewrite =
          "INSERT INTO t SELECT count(*) FROM t; ALTER TABLE t ALTER v TYPE text USING v || ''; INSERT INTO other SELECT count(*) FROM other";
      List<String> run = link.target.query("SELECT run FROM lockstep.progress");
      try (OpenTransaction idle = new OpenTransaction(link, "SELECT pg_current_xact_id()")) {
        link.source.execute(rewrite);
        link.awaitProblem("public.t awaits a reload", "the transaction of backend");
        assertThat(status(link, 1)).contains("public.t", "End that transaction");
        link.source.execute("INSERT INTO other VALUES (-1)");
        link.awaitHealthy(() -> link.differences().equals(List.of("public.t")));
      }
      link.awaitWell();

      link.source.query("SELECT pg_create_physical_replication_slot('hog')");
      link.source.execute(rewrite);
      link.awaitProblem(
          "public.t awaits a reload", "all replication slots are in use", "max_replication_slots");
      link.source.query("SELECT pg_drop_replication_slot('hog')");
      link.awaitWell();

      ConnectionInfo replication =
          new ConnectionInfo(
              link.source.host(),
              link.source.port(),
              link.source.name(),
              link.source.user(),
              link.source.password(),
              Map.of(
                  "replication",
                  "database",
                  "preferQueryMode",
                  "simple",
                  "assumeMinServerVersion",
                  "14"));
      try (Connection hog =
          link.await().ignoreExceptions().until(replication::connect, Objects::nonNull)) {
        link.source.execute(rewrite);
        link.awaitProblem("public.t awaits a reload", "max_wal_senders", "standby connections");
      }
      link.awaitWell();
      assertThat(link.target.query("SELECT run FROM lockstep.progress"))
          .as("the stream never reconnected")
          .isEqualTo(run);
    }
  }

  @Test
  void aLostSlotAndThenANewLoad() throws Exception {
    try (EmbeddedPostgres server =
            Cluster.shared()
                .ownServer(
                    "",
                    Map.of(
                        "max_slot_wal_keep_size",
                        "1MB",
                        "wal_keep_size",
                        "0",
                        "min_wal_size",
                        "32MB"));
        TestStream link = Cluster.shared().link(server).onBoth(TABLE).start()) {
      link.catchUp();
      link.await().until(() -> link.connect.hasOffsets(link.capture.name()));
      link.stop(link.capture);
      link.await()
          .until(
              () -> {
                link.source.execute("INSERT INTO t SELECT count(*) FROM t; SELECT pg_switch_wal()");
                link.source.execute("CHECKPOINT");
                return link.source
                    .query("SELECT wal_status FROM pg_replication_slots")
                    .contains("lost");
              });
      assertThat(
              Command.run(
                  1,
                  "status",
                  "--target",
                  Command.url(link.target),
                  "--source",
                  Command.url(link.source)))
          .contains("is lost");
      link.connect.resume(link.capture.name());
      link.awaitProblem("has invalidated slot", "reset this connector's offsets");
      status(link, 1);

      link.stop(link.capture);
      link.connect.resetOffsets(link.capture.name());
      link.connect.resume(link.capture.name());
      link.withSink("load.existing.rows", "replace").restartSink();
      link.awaitWell();
    }
  }

  @Test
  void aSinkThatRetriesOnAFullDiskOrAConnectionLimit() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE)) {
      String role = link.name + "_sink";
      link.target.execute(
          """
          CREATE ROLE %1$s LOGIN PASSWORD 'sink' CONNECTION LIMIT 3; GRANT ALL ON DATABASE %2$s TO %1$s; GRANT ALL ON t TO %1$s;
          CREATE FUNCTION no_room() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$"""
              .formatted(role, link.target.name()));
      link.apply = ConnectorSpec.sink(link.name, link.target.as(role, "sink"));
      link.deploy();
      link.await()
          .ignoreExceptions()
          .untilAsserted(
              () ->
                  assertThat(link.problems())
                      .contains("too many connections", "Lower apply.workers"));
      assertThat(status(link, 1)).contains("too many connections");
      link.target.execute("ALTER ROLE " + role + " CONNECTION LIMIT -1");
      link.catchUp();
      link.awaitWell();

      link.target.execute("ALTER TABLE t ADD CONSTRAINT room CHECK (no_room())");
      link.source.execute("INSERT INTO t VALUES (1)");
      link.awaitProblem("public.t", "53100", "Make room");
      assertThat(status(link, 1)).contains("Make room");
      link.target.execute("ALTER TABLE t DROP CONSTRAINT room");
      link.awaitWell();
    }
  }

  @Test
  void aFeatureThatTheTargetDoesNotSupportStopsTheSink() throws Exception {
    try (TestStream link =
        Cluster.shared().link().onBoth("CREATE TABLE t (id int PRIMARY KEY, v varchar(3))")) {
      link.target.execute("CREATE VIEW report AS TABLE t");
      link.start()
          .source
          .execute("ALTER TABLE t ALTER v TYPE text; INSERT INTO t VALUES (1, 'longer')");
      assertThat(link.sinkFailure()).contains("public.t", "0A000", "used by a view");
      link.target.execute("DROP VIEW report");
      link.restartSink();
      link.awaitWell();

      link.target.execute(
          "CREATE FUNCTION refuse() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RAISE feature_not_supported; END $$; ALTER TABLE t ADD CONSTRAINT odd CHECK (refuse()) NOT VALID");
      link.source.execute("INSERT INTO t VALUES (2)");
      assertThat(link.sinkFailure()).contains("public.t", "0A000");
      link.target.execute("ALTER TABLE t DROP CONSTRAINT odd");
      link.restartSink();
      link.awaitWell();
    }
  }

  @Test
  void aTopicThatComesBackWithFewerPartitionsStopsTheSink() throws Exception {
    try (TestStream link =
            Cluster.shared()
                .link()
                .keyed()
                .onBoth(TABLE)
                .withSink("consumer.override.allow.auto.create.topics", "false");
        Topics topics = new Topics(Cluster.shared())) {
      String topic = link.name + ".public.t";
      link.start().source.execute("INSERT INTO t SELECT generate_series(1, 40)");
      link.catchUp();
      topics.delete(topic);
      link.await()
          .ignoreExceptions()
          .untilAsserted(
              () ->
                  topics
                      .admin()
                      .createTopics(List.of(new NewTopic(topic, 1, (short) 1)))
                      .all()
                      .get());
      link.source.execute("INSERT INTO t SELECT generate_series(41, 80)");
      assertThat(link.sinkFailure())
          .contains(topic, "fewer partitions", "Restart the source connector's task");

      link.restart(link.capture);
      link.stop(link.apply);
      link.connect.resetOffsets(link.apply.name());
      link.connect.resume(link.apply.name());
      link.awaitWell();
    }
  }

  /**
   * Before PostgreSQL 16, a WAL sender that passes over a rewrite is as silent as one that is
   * stopped.
   */
  @Test
  @Tag("slow")
  void aWalSenderThatIsSilentForLongIsWaitedFor() throws Exception {
    try (EmbeddedPostgres server = Cluster.shared().ownServer("14", Map.of());
        TestStream link = Cluster.shared().link(server).onBoth(TABLE).start()) {
      link.catchUp();
      String sender =
          link.source
              .query("SELECT active_pid FROM pg_replication_slots WHERE NOT temporary")
              .get(0);
      server.run("sh", "-c", "kill -s STOP " + sender);
      try {
        link.source.execute("INSERT INTO t VALUES (1); SELECT pg_sleep(80)");
        assertThat(link.problems()).contains("backend " + sender + ", sends nothing");
      } finally {
        server.run("sh", "-c", "kill -s CONT " + sender);
      }
      link.awaitWell();
    }
  }

  @Test
  void aSourceConnectorThatIsStopped() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE).start()) {
      link.stop(link.capture);
      link.awaitProblem("waiting for the source connector");
      status(link, 1);
      link.connect.resume(link.capture.name());
      link.awaitWell();
    }
  }

  @Test
  void aUsersTableNamedLikePostgissIsReplicatedAndPostgissOwnIsNamed() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(
          """
          CREATE TABLE spatial_ref_sys (srid int PRIMARY KEY); INSERT INTO spatial_ref_sys VALUES (1);
          CREATE SCHEMA gis; CREATE TABLE gis.spatial_ref_sys (srid int PRIMARY KEY); INSERT INTO gis.spatial_ref_sys VALUES (4326), (900001);
          CREATE EXTENSION hstore; ALTER EXTENSION hstore ADD TABLE gis.spatial_ref_sys;
          UPDATE pg_extension SET extconfig = ARRAY['gis.spatial_ref_sys'::regclass], extcondition = '{WHERE srid > 9999}' WHERE extname = 'hstore'""");
      assertThat(link.command(0, "check")).contains("gis.spatial_ref_sys is PostGIS's");
      assertThat(link.start().differences()).containsExactly("gis.spatial_ref_sys");
      link.awaitProblem("gis.spatial_ref_sys", "rows that were added");
    }
  }

  @Test
  void checkForetellsRowSecurityAndASinkThatCannotAlter() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE)) {
      String role = link.name + "_owner";
      link.source.execute(
          "CREATE ROLE %1$s LOGIN REPLICATION PASSWORD 'x'; GRANT ALL ON DATABASE %2$s TO %1$s; ALTER TABLE t OWNER TO %1$s, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
              .formatted(role, link.source.name()));
      link.target.execute(
          "CREATE ROLE %1$s LOGIN PASSWORD 'x'; GRANT ALL ON DATABASE %2$s TO %1$s; GRANT ALL ON t TO %1$s"
              .formatted(role, link.target.name()));
      String[] check = {
        "check",
        "--source",
        Command.url(link.source.as(role, "x")),
        "--target",
        Command.url(link.target.as(role, "x"))
      };
      assertThat(Command.run(1, check))
          .contains(
              "Row security would hide rows of [public.t]",
              "BYPASSRLS",
              "OWNER TO \"" + role + "\"");
      link.source.execute("ALTER ROLE " + role + " BYPASSRLS");
      link.target.execute(
          "ALTER TABLE t OWNER TO "
              + role
              + ", ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY");
      assertThat(Command.run(1, check))
          .contains("public.t has row security")
          .doesNotContain("would hide");
      link.target.execute("ALTER ROLE " + role + " BYPASSRLS");
      Command.run(0, check);
    }
  }
}
