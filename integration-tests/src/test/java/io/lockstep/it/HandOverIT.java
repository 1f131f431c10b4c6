package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.cli.demo.Auditor;
import io.lockstep.cli.demo.Bank;
import io.lockstep.cli.demo.Tellers;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Runbook;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The move from Debezium and back, under writes, with its consumers running. */
@Order(Cluster.HEAVY)
class HandOverIT {
  private static final String PAGE = "debezium.md";
  private static final String ORDERS =
      "CREATE TABLE orders (id int PRIMARY KEY, placed timestamptz, total numeric(12, 2))";
  private static final String ORDER =
      """
   WITH made AS (INSERT INTO orders SELECT coalesce(max(id), 0) + 1, now(), 1.5 FROM orders RETURNING id)
   INSERT INTO outbox SELECT id, '%s', id %% 5, id FROM made; DELETE FROM outbox; UPDATE orders SET total = total + 1 WHERE id = 1""";

  private static ConnectorSpec debezium(TestStream link) {
    Map<String, String> config = new LinkedHashMap<>(link.capture.config());
    config.keySet().removeIf(key -> !key.matches("database\\..*|topic\\.prefix|slot\\.name"));
    config.putAll(
        Map.of(
            "connector.class",
            "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name",
            "pgoutput",
            "poll.interval.ms",
            "50",
            "snapshot.fetch.size",
            "100",
            "transforms",
            "outbox",
            "transforms.outbox.type",
            "io.debezium.transforms.outbox.EventRouter",
            "transforms.outbox.predicate",
            "outbox",
            "predicates",
            "outbox",
            "predicates.outbox.type",
            "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
            "predicates.outbox.pattern",
            ".*\\.outbox"));
    return new ConnectorSpec(link.name + "-orders", config);
  }

  private static ConnectorSpec jdbcSink(TestStream link, ConnectionInfo target) {
    return new ConnectorSpec(
        link.name + "-jdbc",
        Map.of(
            "connector.class",
            "io.debezium.connector.jdbc.JdbcSinkConnector",
            "topics",
            link.name + ".public.orders",
            "connection.url",
            target.jdbcUrl(),
            "connection.username",
            target.user(),
            "connection.password",
            target.password(),
            "collection.name.format",
            "${source.table}",
            "insert.mode",
            "upsert",
            "primary.key.mode",
            "record_key"));
  }

  private static void awaitMoreOrders(TestStream link, ConnectionInfo consumer)
      throws SQLException {
    String last = link.source.query("SELECT coalesce(max(id), 0) + 5 FROM orders").get(0);
    link.await().until(() -> !consumer.query("SELECT 1 FROM orders WHERE id >= " + last).isEmpty());
  }

  @Test
  @Tag("slow")
  void consumersRunThroughTheMoveAndBackAndAReplicaThroughCrashes(@TempDir Path folder)
      throws Exception {
    try (Cluster cluster = Cluster.own("hand-over", Cluster.Tuning.TESTS);
        Topics topics = new Topics(cluster)) {
      TestStream link = cluster.link();
      ConnectionInfo consumer = cluster.newTarget();
      consumer.execute(ORDERS);
      link.source.execute(
          ORDERS
              + "; CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, aggregateid text, payload text)");
      Bank.open(link.source, BusyBank.ACCOUNTS);
      link.source.execute(
          "INSERT INTO orders VALUES (1, now(), 0); INSERT INTO outbox VALUES (1, '%s', 1, 1)"
              .formatted(link.name));
      link.capture = debezium(link);
      link.connect.deploy(link.capture);
      link.connect.deploy(jdbcSink(link, consumer));
      Runbook runbook = new Runbook(PAGE, folder, link.environment());
      AtomicBoolean writing = new AtomicBoolean(true);
      CompletableFuture<Void> writer = CompletableFuture.runAsync(() -> write(link, writing));
      try (Tellers tellers =
          Tellers.start(link.source, BusyBank.ACCOUNTS, 1, Duration.ofMillis(100))) {
        link.await()
            .until(
                () ->
                    link.connect
                        .offset(link.capture.name(), Map.of("server", link.name))
                        .filter(offset -> offset.containsKey("lsn_commit"))
                        .isPresent());
        assertThat(
                link.command(
                    2,
                    "deploy",
                    "--from",
                    link.capture.name(),
                    "--source-set",
                    "post.processors=x"))
            .contains("Nothing was changed", "post.processors");
        assertThat(
                runbook.shell(
                    Runbook.block(PAGE, "--from").replace("orders", link.capture.name()).strip()
                        + " --yes",
                    0))
            .contains("snapshot.fetch.size is left out", "is Lockstep's now");
        awaitMoreOrders(link, consumer);

        runbook.shell(
            Runbook.block(PAGE, "--stream")
                .replace("app", link.name)
                .replace("--source URL --target URL", "--yes"),
            0);
        link.awaitProgress(progress -> !progress.loading());
        try (Auditor auditor =
            Auditor.start(link.target, BusyBank.ACCOUNTS, Duration.ofMillis(20))) {
          for (Runnable crash :
              List.<Runnable>of(
                  () -> {
                    cluster.worker().process().kill();
                    cluster.worker().restart();
                  },
                  () -> link.connect.restartTask(link.capture.name()))) {
            crash.run();
            awaitMoreOrders(link, consumer);
            long seen = auditor.distinct();
            link.awaitHealthy(() -> auditor.distinct() > seen + 5);
          }
          assertThat(auditor.flaws()).isEmpty();
        }
        assertThat(link.command(0, "verify", "--rows-only")).contains("equal");

        assertThat(link.command(2, "deploy", "--from", link.capture.name(), "--to-debezium"))
            .contains("lockstep remove --sink");
        assertThat(link.command(0, "remove", "--yes"))
            .contains("The source connector and its slot stay");
        runbook.shell(
            Runbook.block(PAGE, "--to-debezium").replace("orders", link.capture.name()).strip()
                + " --yes",
            0);
        awaitMoreOrders(link, consumer);
      } finally {
        writing.set(false);
        writer.join();
      }
      String all = "SELECT orders::text FROM orders ORDER BY id";
      link.await()
          .untilAsserted(() -> assertThat(consumer.query(all)).isEqualTo(link.source.query(all)));
      link.await()
          .untilAsserted(
              () ->
                  assertThat(
                          texts(topics, "outbox.event." + link.name)
                              .map(event -> event.replaceFirst(".*\"payload\":\"(\\d+)\".*", "$1"))
                              .collect(toSet()))
                      .isEqualTo(Set.copyOf(link.source.query("SELECT id FROM orders"))));
      assertThat(
              texts(topics, link.name + ".public.orders")
                  .map(event -> event.substring(0, event.indexOf("\"payload\"")))
                  .distinct())
          .as("schemas")
          .hasSize(1);
      assertThat(
              texts(topics, link.name + ".public.accounts")
                  .filter(event -> event.contains("\"op\":\"r\"")))
          .as("snapshot rows")
          .hasSize(BusyBank.ACCOUNTS);
      assertThat(topics.names(link.name + ".message")).isEmpty();
    }
  }

  @Test
  void aSinkThatReadsDebeziumsTopicsGoesOnWithPackedRecords() throws Exception {
    try (TestStream link = Cluster.shared().link().stock();
        BusyBank bank = new BusyBank(link)) {
      bank.awaitStates(5);
      link.await()
          .until(
              () ->
                  link.connect
                      .offset(link.capture.name(), Map.of("server", link.name))
                      .filter(offset -> offset.containsKey("lsn_commit"))
                      .isPresent());
      link.command(0, "deploy", "--from", link.capture.name(), "--yes");
      bank.awaitStates(20);
      bank.finish();
      link.command(0, "remove", "--yes", "--with-source");
      assertThat(link.connect.connectors()).noneMatch(name -> name.startsWith(link.name + "-"));
    }
  }

  private static void write(TestStream link, AtomicBoolean writing) {
    try (Connection connection = link.source.connect()) {
      while (writing.get()) {
        Sql.execute(connection, ORDER.formatted(link.name));
        Thread.sleep(100);
      }
    } catch (SQLException | InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }

  private static Stream<String> texts(Topics topics, String topic) throws Exception {
    return topics.read(topic).stream().map(record -> new String(record.value(), UTF_8));
  }
}
