package io.lockstep.bench;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.admin.NewTopic;

/**
 * Unmodified Debezium and its JDBC sink, at the fastest settings that we know.
 *
 * @param split whether capture and apply are timed one after the other, rather than together
 */
record JdbcSinkReplicator(Topics topics, boolean split) implements Replicator {
  static final String LABEL = "Debezium + JDBC sink";

  private static final String JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter";

  @Override
  public String label() {
    return LABEL;
  }

  private static void configure(
      TestStream link, String tables, boolean keyed, String snapshotMode) {
    link.withSource("connector.class", "io.debezium.connector.postgresql.PostgresConnector")
        .withSource("plugin.name", "pgoutput")
        .withSource("snapshot.mode", snapshotMode)
        .withSource("snapshot.max.threads", "2")
        .withSource("table.include.list", "public\\." + tables)
        .withSource("publication.autocreate.mode", "filtered")
        .withSource("key.converter", JSON_CONVERTER)
        .withSource("value.converter", JSON_CONVERTER)
        .withSource("max.batch.size", "8192")
        .withSource("max.queue.size", "32768")
        .withSource("poll.interval.ms", "5")
        .withSource("extended.headers.enabled", "false");
    link.apply = sink(link.apply.name(), link.name + "\\.public\\..*", link.target, keyed);
  }

  static ConnectorSpec sink(String name, String topics, ConnectionInfo target, boolean keyed) {
    Map<String, String> sink =
        new HashMap<>(
            Map.of(
                "connector.class",
                "io.debezium.connector.jdbc.JdbcSinkConnector",
                "tasks.max",
                "2",
                "topics.regex",
                topics,
                "connection.url",
                target.jdbcUrl() + "?reWriteBatchedInserts=true",
                "connection.username",
                target.user(),
                "connection.password",
                target.password(),
                "collection.name.format",
                "${source.table}",
                "batch.size",
                "5000",
                "consumer.override.max.poll.records",
                "5000",
                "consumer.override.metadata.max.age.ms",
                "200"));
    sink.putAll(
        keyed
            ? Map.of(
                "insert.mode",
                "upsert",
                "primary.key.mode",
                "record_key",
                "use.reduction.buffer",
                "true",
                "dialect.postgres.unnest.insert.enabled",
                "true")
            : Map.of("insert.mode", "insert", "primary.key.mode", "none"));
    return new ConnectorSpec(name, sink);
  }

  @Override
  public void prepare(TestStream link, Workload workload) throws Exception {
    configure(link, workload.table(), workload.keyed(), "no_data");
    link.target.execute(workload.seed() + "; INSERT INTO finish_line VALUES (1)");
    topics
        .admin()
        .createTopics(
            List.of(new NewTopic(link.name + ".public." + workload.table(), 4, (short) 1)))
        .all()
        .get();
    link.deploy();
    link.awaitHealthy(
        () ->
            !link.source
                .query(
                    "SELECT 1 FROM pg_replication_slots WHERE slot_name = ? AND active",
                    link.capture.config().get("slot.name"))
                .isEmpty());
    link.stop(link.capture);
    link.stop(link.apply);
  }

  @Override
  public void drain(TestStream link, Workload workload, Stopwatch stopwatch) throws Exception {
    List<String> expected = link.source.query(workload.probe());
    try (Connection target = Replicator.prober(link.target)) {
      Callable<Boolean> arrived = () -> Sql.texts(target, workload.probe()).equals(expected);
      if (split) {
        stopwatch.time(
            "capture",
            () -> link.connect.resume(link.capture.name()),
            () -> topics.count(link.name + ".public." + workload.table()) >= workload.changes());
        link.stop(link.capture);
        stopwatch.time("apply", () -> link.connect.resume(link.apply.name()), arrived);
      } else {
        stopwatch.time(
            "whole",
            () ->
                List.of(link.capture, link.apply)
                    .forEach(connector -> link.connect.resume(connector.name())),
            arrived);
      }
    }
    link.awaitEqual();
  }

  @Override
  public void launch(TestStream link) {
    configure(link, ".*", true, "initial");
    link.deploy();
  }
}
