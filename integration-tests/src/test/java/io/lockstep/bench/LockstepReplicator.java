package io.lockstep.bench;

import io.lockstep.rig.TcpProxy;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

/**
 * Lockstep with its recommended configs, but for what {@code change} does to them.
 *
 * @param split whether capture and apply are timed one after the other, rather than together
 * @param roundTrip how far the target is from the sink
 */
record LockstepReplicator(
    String label, Topics topics, boolean split, Duration roundTrip, Consumer<TestStream> change)
    implements Replicator {
  static final String LABEL = "Lockstep";

  static LockstepReplicator recommended(Topics topics, boolean split) {
    return new LockstepReplicator(LABEL, topics, split, Duration.ZERO, link -> {});
  }

  @Override
  public void prepare(TestStream link, Workload workload) throws SQLException {
    change.accept(link);
    link.start();
    link.catchUp();
    // The bookmark trails by a second or two. Until it has passed the load, a restart reads that
    // again.
    link.await()
        .until(
            () ->
                workload.seed().isEmpty()
                    || link.target
                        .query(
                            "SELECT sum(next_offset) FROM lockstep.offsets WHERE topic = ?",
                            topic(link, workload))
                        .contains(Long.toString(topics.count(topic(link, workload)))));
    link.stop(link.capture);
    link.stop(link.apply);
  }

  private static String topic(TestStream link, Workload workload) {
    return link.name + ".public." + workload.table();
  }

  @Override
  public void drain(TestStream link, Workload workload, Stopwatch stopwatch) throws Exception {
    long records = topics.count(topic(link, workload)) + workload.changes();
    long kafkaBytes = topics.bytes(topic(link, workload));
    String wal = link.target.query("SELECT pg_current_wal_insert_lsn()").get(0);
    try (Connection target = link.target.connect();
        TcpProxy proxy = new TcpProxy(link.target, roundTrip)) {
      if (!roundTrip.isZero()) {
        link.connect.deploy(link.apply.with("connection.url", proxy.database().jdbcUrl()));
      }
      if (split) {
        stopwatch.time(
            "capture",
            () -> link.connect.resume(link.capture.name()),
            () ->
                topics.count(link.name + ".public.finish_line") > 0
                    && topics.count(topic(link, workload)) >= records);
        stopwatch.time(
            "apply",
            () -> link.connect.resume(link.apply.name()),
            () -> Replicator.hasFinished(target));
        stopwatch.note("Kafka MB", (topics.bytes(topic(link, workload)) - kafkaBytes) / 1e6);
        stopwatch.note(
            "target WAL MB",
            Double.parseDouble(
                    link.target.query("SELECT pg_current_wal_insert_lsn() - ?::pg_lsn", wal).get(0))
                / 1e6);
      } else {
        stopwatch.time(
            "whole",
            () ->
                List.of(link.capture, link.apply)
                    .forEach(connector -> link.connect.resume(connector.name())),
            () -> Replicator.hasFinished(target));
      }
    }
  }

  @Override
  public void launch(TestStream link) {
    link.deploy();
  }
}
