package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.io.IOException;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.NewTopic;
import org.junit.jupiter.api.Test;

/** The commands that an operator uses on a Connect cluster, each as a process of its own. */
class CommandsIT {
  private static Map<String, String> environment(TestStream link) {
    return Map.of(
        "LOCKSTEP_SOURCE", Command.url(link.source),
        "LOCKSTEP_TARGET", Command.url(link.target),
        "LOCKSTEP_CONNECT", Cluster.shared().worker().id(),
        "LOCKSTEP_STREAM", link.name);
  }

  private static String run(TestStream link, int exitCode, String... arguments) throws Exception {
    try (Command command = new Command(environment(link), "", arguments)) {
      return command.finish(exitCode);
    }
  }

  /** What a command prints last, which with {@code --json} is its result. */
  private static Map<String, Object> json(String output) throws IOException {
    return JSON.std.mapFrom(output.lines().reduce("", (first, second) -> second));
  }

  @Test
  void checkPrintsTheSqlThatMendsEachProblemAndChangesNothing() throws Exception {
    try (TestStream link = Cluster.shared().link();
        Topics topics = new Topics(Cluster.shared())) {
      link.source.execute(
          """
          CREATE TYPE mood AS ENUM ('calm', 'it''s'); CREATE TABLE bare (line text);
          CREATE TABLE "Odd name" (id int PRIMARY KEY, price numeric(10, 4), note text, m mood); CREATE TABLE absent (id int PRIMARY KEY)
          """);
      link.target.execute(
          """
          CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE bare (line text); INSERT INTO bare VALUES ('old');
          CREATE TABLE "Odd name" (id int PRIMARY KEY, price numeric(10, 2), m mood, own int NOT NULL)
          """);
      NewTopic compacted =
          new NewTopic(link.name + ".public.bare", 1, (short) 1)
              .configs(Map.of("cleanup.policy", "compact"));
      topics.admin().createTopics(List.of(compacted)).all().get();

      String output =
          run(
              link,
              1,
              "check",
              "--json",
              "--sink-set",
              "schema.evolution=none",
              "--kafka",
              Cluster.shared().kafka(),
              "--source-set",
              "topic.creation.default.retention.ms=60000");
      assertThat(output)
          .contains(
              "no replica identity",
              "is missing",
              "does not hold every value",
              "lacks the label",
              "has rows",
              "compaction removes",
              "retention.ms is 60000");
      assertThat(link.source.query("SELECT pubname FROM pg_publication")).isEmpty();
      assertThat(link.target.query("SELECT 1 FROM pg_namespace WHERE nspname = 'lockstep'"))
          .isEmpty();

      for (Object each : (List<?>) json(output).get("findings")) {
        Map<?, ?> finding = (Map<?, ?>) each;
        if (finding.get("severity").equals("problem")) {
          (finding.get("where").equals("source") ? link.source : link.target)
              .execute((String) finding.get("sql"));
        }
      }
      assertThat(run(link, 0, "check", "--sink-set", "schema.evolution=none"))
          .contains("Ready to replicate");
      assertThat(run(link, 1, "check", "--source-set", "snapshot.mode=custom"))
          .contains("snapshot.mode", "initial, no_data");
      assertThat(run(link, 1, "check", "--source-set", "snapshot.mode=never"))
          .contains("snapshot.mode");
    }
  }

  @Test
  void aStreamIsDeployedWatchedSkippedPastCutOverAndRemoved() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.onBoth(
          "CREATE TABLE t (id serial PRIMARY KEY, v text); CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM t WITH NO DATA");
      link.source.execute("INSERT INTO t (v) VALUES ('a'), ('b')");
      assertThat(run(link, 0, "deploy")).contains("Deployed");
      link.catchUp();
      try (Command watch = new Command(environment(link), "", "status", "--watch", "--json")) {
        link.await()
            .until(
                () ->
                    watch.output().lines().filter(line -> line.contains("\"healthy\":true")).count()
                        >= 2);
      }

      try (Connection locker = link.target.connect()) {
        locker.setAutoCommit(false);
        Sql.texts(locker, "SELECT 1 FROM t FOR UPDATE");
        link.source.execute("UPDATE t SET v = 'c'");
        link.awaitHealthy(
            () ->
                link.target
                    .query("SELECT waiting_for ~ 'lock' FROM lockstep.status")
                    .contains("t"));
        Map<String, Object> status = json(run(link, 0, "status", "--json"));
        assertThat(status)
            .containsEntry("state", "streaming")
            .containsKeys("lag_seconds", "lag_bytes", "slot_bytes");
        assertThat(status.get("waiting_for").toString())
            .contains(
                "a lock on public.t ",
                "backend " + Sql.texts(locker, "SELECT pg_backend_pid()").get(0));
      }

      link.target.execute("INSERT INTO t VALUES (3, 'in the way')");
      link.source.execute("INSERT INTO t (v) VALUES ('d')");
      link.sinkFailure();
      assertThat(run(link, 1, "status")).contains("FAILED", "insert_exists");
      assertThat(run(link, 0, "skip", "--yes")).contains("to skip transaction");
      link.catchUp();
      assertThat(run(link, 1, "cutover")).contains("different (id)=(3)", "Not cut over");
      link.target.execute("UPDATE t SET v = 'd' WHERE id = 3");
      link.source.execute("REFRESH MATERIALIZED VIEW total");
      assertThat(run(link, 0, "cutover")).contains("1 sequences", "is fenced");

      assertThat(link.target.query("TABLE total")).containsExactly("3");
      assertThat(link.target.query("INSERT INTO t (v) VALUES ('new') RETURNING id"))
          .containsExactly("4");
      link.source.execute("UPDATE t SET v = 'late'");
      assertThat(link.sinkFailure()).contains("fenced by a cutover");
      assertThat(link.target.query("SELECT v FROM t ORDER BY id"))
          .containsExactly("c", "c", "d", "new");

      assertThat(run(link, 1, "remove")).contains("Nothing was changed");
      run(link, 0, "remove", "--yes");
      assertThat(link.connect.connectors()).noneMatch(name -> name.startsWith(link.name + "-"));
      assertThat(
              link.source.query(
                  "SELECT pubname FROM pg_publication UNION SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"))
          .isEmpty();
    }
  }

  @Test
  void verifyIsExactUnderWritesAndOneThatDiesLetsTheSinkGo() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(
          "CREATE TABLE quiet (id int PRIMARY KEY, n numeric); INSERT INTO quiet SELECT id, 1.0 FROM generate_series(1, 9000) id");
      try (BusyBank bank = new BusyBank(link)) {
        link.target.execute(
            "UPDATE quiet SET n = 1.00 WHERE id = 7; DELETE FROM quiet WHERE id = 800; INSERT INTO quiet VALUES (0, 0)");
        assertThat(run(link, 1, "verify"))
            .containsPattern("public.accounts .* equal")
            .containsPattern("public.ledger .* equal")
            .containsPattern(
                "extra +\\(id\\)=\\(0\\)\\s+different \\(id\\)=\\(7\\)\\s+missing +\\(id\\)=\\(800\\)\\s+public.tickets .* equal");
        run(link, 0, "reload", "quiet");
        assertThat(json(run(link, 0, "verify", "--json", "--rows-only")))
            .containsEntry("equal", true);
        assertThat(run(link, 1, "cutover")).contains("still being written");

        // With no source connector the sink cannot reach the snapshot, so it stays held.
        link.stop(link.capture);
        assertThat(run(link, 2, "verify", "--wait", "1")).contains("has not caught up within 1 s");
        try (Command verifier = new Command(environment(link), "", "verify")) {
          link.await()
              .until(
                  () ->
                      link.target
                          .query("SELECT lsn IS NOT NULL FROM lockstep.holds")
                          .contains("t"));
        }
        link.restart(link.capture);
        link.catchUp();
        bank.awaitStates(10);
        bank.finish();
      }
    }
  }

  @Test
  void verifyOutlastsATransactionInAnotherDatabaseWithTheSinkRunning() throws Exception {
    try (TestStream link = Cluster.shared().linkFromOwnServer();
        Connection writer = link.source.named("postgres").connect()) {
      link.onBoth("CREATE TABLE t (id int PRIMARY KEY)").start();
      writer.setAutoCommit(false);
      String backend = Sql.texts(writer, "SELECT pg_backend_pid(), txid_current()").get(0);
      String culprit = "the transaction of backend " + backend + " in database postgres";
      assertThat(run(link, 2, "verify", "--wait", "1")).contains(culprit, "a longer --wait");

      try (Command verifier = new Command(environment(link), "", "verify")) {
        link.await().until(() -> verifier.output().contains("waiting for " + culprit));
        link.source.execute("INSERT INTO t VALUES (1)");
        link.awaitEqual();
        writer.commit();
        assertThat(verifier.finish(0)).contains("1 rows  equal");
      }
    }
  }

  @Test
  void anApplicationReadsItsOwnWrites() throws Exception {
    try (TestStream link =
        Cluster.shared().link().onBoth("CREATE TABLE t (id int PRIMARY KEY)").start()) {
      String waitFor = "SELECT lockstep.wait_for(?::pg_lsn, ?::interval)";
      for (int id = 1; id <= 5; id++) {
        link.source.execute("INSERT INTO t VALUES (" + id + ")");
        String lsn = link.source.query("SELECT pg_current_wal_lsn()").get(0);
        assertThat(link.target.query(waitFor, lsn, "2 min")).containsExactly("t");
        assertThat(link.target.query("SELECT id FROM t")).hasSize(id);
      }
      assertThat(link.target.query(waitFor, "FFFF/0", "50 ms")).containsExactly("f");
    }
  }

  @Test
  void theStrimziConnectorsAreWhatDeployPrints() throws Exception {
    assertThat(Disk.read(Installation.resolve("docker/strimzi/connectors.yaml")))
        .endsWith(
            Command.run(
                0,
                "deploy",
                "--print",
                "strimzi",
                "--source",
                "postgresql://lockstep_source@source/app",
                "--target",
                "postgresql://lockstep_sink@target/app"));
  }

  @Test
  void thePrintedJsonIsWhatConnectTakes() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
      for (Object connector :
          JSON.std.listFrom(
              run(link, 0, "deploy", "--print", "json", "--sink", link.name + "-own"))) {
        link.connect.call("POST", "/connectors", connector);
      }
      link.apply = link.apply.named(link.name + "-own");
      link.assertEqualOnceCaughtUp();
      assertThat(link.target.query("SELECT connector FROM lockstep.status"))
          .containsExactly(link.apply.name());
    }
  }

  @Test
  void verifyHonoursThePublicationsRowFilterAndColumnList() throws Exception {
    try (EmbeddedPostgres server = Cluster.shared().ownServer("18", Map.of());
        TestStream link = Cluster.shared().link(server).withSource("publication.name", "some")) {
      link.source.execute(
          "CREATE TABLE t (id int PRIMARY KEY, tags jsonb, secret text); INSERT INTO t VALUES (1, '[\"a\"]', 's'), (2, '[]', 's'); CREATE PUBLICATION \"some\" FOR TABLE t (id, tags) WHERE (tags ? 'a')");
      link.start();
      assertThat(run(link, 0, "verify", "--rows-only")).contains("1 rows  equal");
    }
  }
}
