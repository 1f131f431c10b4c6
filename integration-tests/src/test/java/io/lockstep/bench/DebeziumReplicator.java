package io.lockstep.bench;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import io.lockstep.rig.Comparison;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.util.List;
import org.apache.kafka.clients.admin.NewTopic;

/**
 * The JDBC sink and ours, one after the other, on the very same topics of an unmodified Debezium.
 */
record DebeziumReplicator(Topics topics) implements Replicator {
  static final String JDBC = "JDBC sink, same topics";
  static final String LABEL = "Lockstep, stock topics";

  @Override
  public String label() {
    return LABEL;
  }

  /** The JDBC sink's own target. */
  private static ConnectionInfo rivalTarget(TestStream link) {
    return link.target.named(link.target.name() + "_jdbc");
  }

  private static ConnectorSpec rival(TestStream link) {
    return JdbcSinkReplicator.sink(
        link.name + "-jdbc", link.name + "\\.public\\.foo", rivalTarget(link), true);
  }

  @Override
  public void prepare(TestStream link, Workload workload) throws Exception {
    link.target.execute(workload.seed());
    link.target.named("postgres").execute("CREATE DATABASE " + rivalTarget(link).name());
    rivalTarget(link).execute(workload.schema() + "; " + workload.seed());
    rivalTarget(link).execute("VACUUM ANALYZE");
    link.stock()
        .withSource("snapshot.mode", "no_data")
        .withSource("max.batch.size", "8192")
        .withSource("max.queue.size", "32768")
        .withSource("extended.headers.enabled", "false")
        .withSource("producer.override.batch.size", "262144");
    topics
        .admin()
        .createTopics(
            List.of(
                new NewTopic(link.name + ".public.foo", 4, (short) 1),
                new NewTopic(link.name + ".public.finish_line", 1, (short) 1)))
        .all()
        .get();
    link.deploy();
    link.connect.deploy(rival(link));
    // The sink begins with the first transaction after the slot was made.
    link.awaitHealthy(
        () -> {
          link.source.execute("INSERT INTO finish_line VALUES (0); DELETE FROM finish_line");
          return topics.count(link.name + ".transaction") > 0;
        });
    link.catchUp();
    List.of(link.capture, link.apply, rival(link)).forEach(link::stop);
  }

  @Override
  public void drain(TestStream link, Workload workload, Stopwatch stopwatch) throws Exception {
    link.connect.resume(link.capture.name());
    link.await().until(() -> topics.count(link.name + ".public.foo") >= workload.changes());
    long markers = topics.count(link.name + ".transaction");
    link.await()
        .until(
            () -> {
              Progress.sourceEnd(link.source);
              return topics.count(link.name + ".transaction") > markers + 4;
            });
    link.stop(link.capture);
    List<String> expected = link.source.query(workload.probe());
    try (Connection ours = link.target.connect();
        Connection theirs = Replicator.prober(rivalTarget(link))) {
      stopwatch.time(
          "apply",
          () -> link.connect.resume(link.apply.name()),
          () -> Replicator.hasFinished(ours));
      link.stop(link.apply);
      stopwatch
          .forEntrant(JDBC)
          .time(
              "apply",
              () -> link.connect.resume(rival(link).name()),
              () -> Sql.texts(theirs, workload.probe()).equals(expected));
    }
    link.await()
        .until(
            () ->
                Comparison.of(link.source, rivalTarget(link)).stream()
                    .allMatch(table -> table.equal() || !table.table().endsWith("foo")));
  }

  @Override
  public void launch(TestStream link) {
    link.stock().deploy();
  }

  @Override
  public void retire(TestStream link) throws Exception {
    link.close();
    link.target.execute("DROP DATABASE " + rivalTarget(link).name() + " WITH (FORCE)");
  }
}
