package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.SynchronousNodes;
import io.lockstep.rig.TestStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What Prometheus gets from a worker that runs the exporter with our rules. */
class MetricsIT {
  private static final Pattern SERIES = Pattern.compile("\\b(?:lockstep|kafka_connect)_\\w+");

  private static ConnectWorker exportingWorker(String group, int port) {
    return Cluster.shared()
        .addWorker(
            group,
            Map.of("session.timeout.ms", "45000"),
            List.of(
                "-javaagent:"
                    + Installation.resolve("embedded/target/exporter.jar")
                    + "=127.0.0.1:"
                    + port
                    + ":"
                    + Installation.resolve("docker/monitoring/exporter.yaml")));
  }

  @Test
  @Tag("slow")
  void synchronousNodesCountRoundsCommitsAndRefusals() throws Exception {
    int port = ChildProcess.freePort();
    try (ConnectWorker worker = exportingWorker("node-metrics", port);
        EmbeddedPostgres server = Cluster.shared().ownServer("18", Map.of());
        SynchronousNodes nodes = SynchronousNodes.on(Cluster.shared(), server, 2)) {
      nodes.connect = worker.client();
      nodes.connectors.compute(
          "a",
          (name, node) ->
              new NodeConnectors(node.source(), node.sink().with("blocker.timeout.ms", "60000")));
      nodes.start().onEach("CREATE TABLE t (id int PRIMARY KEY)");
      try (Connection loser = nodes.nodes.get("a").connect()) {
        Sql.execute(loser, "BEGIN; INSERT INTO t VALUES (1)");
        nodes.nodes.get("b").execute("INSERT INTO t VALUES (1)");
        assertThatThrownBy(() -> Sql.execute(loser, "COMMIT")).hasMessageContaining("another node");
      }
      nodes.sync();
      String scraped =
          scrape(port)
              .lines()
              .filter(line -> line.contains("-a-sink"))
              .collect(joining("\n", "\n", "\n"));
      assertThat(Disk.read(Installation.resolve("docs/metrics.md")))
          .contains(SERIES.matcher(scraped).results().map(MatchResult::group).toList());
      assertThat(value(scraped, "lockstep_refusals_total", "")).isOne();
      assertThat(value(scraped, "lockstep_terminations_total", "")).isZero();
      assertThat(value(scraped, "lockstep_commits_total", ""))
          .isPositive()
          .isLessThan(value(scraped, "lockstep_rounds_total", ""));
      assertThat(value(scraped, "lockstep_commit_wait_seconds_total", "")).isPositive();
    }
  }

  @Test
  void everySeriesOfTheDashboardAndTheAlertsIsExported() throws Exception {
    int port = ChildProcess.freePort();
    ConnectWorker worker = exportingWorker("metrics", port);
    try (TestStream link = Cluster.shared().link().onBoth("CREATE TABLE t (id int PRIMARY KEY)")) {
      link.connect = worker.client();
      link.withSink("conflict.policy", "source-wins").start();
      link.source.execute("INSERT INTO t VALUES (1), (2)");
      link.catchUp();
      link.target.execute("DELETE FROM t");
      link.source.execute("DELETE FROM t WHERE id = 1");
      link.catchUp();

      String scraped =
          link.await()
              .until(
                  () -> scrape(port), text -> value(text, "lockstep_transactions_total", "") == 2);
      for (String file : List.of("dashboard.json", "alerts.yaml")) {
        assertThat(
                SERIES
                    .matcher(Disk.read(Installation.resolve("docker/monitoring/" + file)))
                    .results())
            .isNotEmpty()
            .allSatisfy(
                series ->
                    assertThat(scraped)
                        .contains("\n" + series.group() + "{connector=\"" + link.name));
      }
      assertThat(Disk.read(Installation.resolve("docs/metrics.md")))
          .contains(SERIES.matcher(scraped).results().map(MatchResult::group).toList());
      assertThat(value(scraped, "lockstep_rows_total", "")).isEqualTo(3);
      assertThat(value(scraped, "lockstep_source_changes_total", "")).isEqualTo(3);
      assertThat(value(scraped, "lockstep_source_connected", "")).isOne();
      assertThat(value(scraped, "lockstep_source_load_progress", "")).isOne();
      assertThat(value(scraped, "lockstep_source_lag_seconds", "")).isNotNegative();
      assertThat(value(scraped, "debezium_metrics_Connected", "streaming")).isOne();
      assertThat(value(scraped, "debezium_metrics_TotalNumberOfDeleteEventsSeen", "streaming"))
          .isOne();
      assertThat(value(scraped, "debezium_metrics_SnapshotCompleted", "snapshot")).isOne();
      link.await().until(() -> value(scrape(port), "lockstep_source_slot_wal_bytes", "") > 0);
      link.source.query(
          "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database()");
      link.await().until(() -> value(scrape(port), "lockstep_source_retries_total", "") > 0);
      assertThat(value(scraped, "lockstep_replays_total", "")).isOne();
      assertThat(value(scraped, "lockstep_conflicts_total", "delete_missing")).isOne();
      assertThat(value(scraped, "lockstep_conflicts_total", "insert_exists")).isZero();
      for (String stage :
          List.of("capture", "regroup", "connection_wait", "apply", "turn_wait", "commit")) {
        assertThat(value(scraped, "lockstep_stage_seconds_total", stage)).as(stage).isNotNegative();
      }
      assertThat(value(scraped, "lockstep_stage_seconds_total", "apply")).isPositive();

      assertThat(value(scraped, "lockstep_problems", "")).isZero();
      link.source.execute(
          "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE UNLOGGED TABLE p1 PARTITION OF p DEFAULT");
      link.await()
          .until(
              () -> scrape(port),
              text ->
                  value(text, "lockstep_table_problem", "public.p1") == 1
                      && value(text, "lockstep_problems", "") == 1);
      link.source.execute("ALTER TABLE p1 SET LOGGED");

      link.await().until(() -> value(scrape(port), "lockstep_problems", "") == 0);

      link.target.execute("ALTER TABLE t ADD CHECK (id < 9)");
      link.source.execute("INSERT INTO t VALUES (9)");
      link.await()
          .until(() -> value(scrape(port), "kafka_connect_connector_task_status", "failed") == 1);
    } finally {
      worker.process().kill();
    }
  }

  private static String scrape(int port) throws IOException {
    try (InputStream in =
        URI.create("http://127.0.0.1:" + port + "/metrics").toURL().openStream()) {
      return new String(in.readAllBytes(), UTF_8);
    }
  }

  /** The value of the series that has that label, or -1. */
  private static double value(String scraped, String series, String label) {
    Matcher line =
        Pattern.compile("(?m)^" + series + "\\{.*" + label + "\".*} (\\S+)$").matcher(scraped);
    return line.find() ? Double.parseDouble(line.group(1)) : -1;
  }
}
