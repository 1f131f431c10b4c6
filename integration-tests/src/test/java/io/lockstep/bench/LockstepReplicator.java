package io.lockstep.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.postgres.state.Progress;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.packed.PackedFormat;
import io.lockstep.rig.TcpProxy;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicLong;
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
  static final List<String> FORMATS = List.of("packed", "keyed");

  static String label(String format) {
    return "Lockstep, " + format;
  }

  static LockstepReplicator recommended(Topics topics, String format, boolean split) {
    return new LockstepReplicator(
        label(format),
        topics,
        split,
        Duration.ZERO,
        link -> link.withSource("topic.format", format));
  }

  /** The same entrant with more changed, and that added to its label. */
  LockstepReplicator with(String variant, Consumer<TestStream> more) {
    return new LockstepReplicator(
        label + ", " + variant, topics, split, roundTrip, change.andThen(more));
  }

  LockstepReplicator far(Duration distance) {
    return new LockstepReplicator(label + ", " + Report.FAR, topics, split, distance, change);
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
                            "SELECT sum(next_offset) FROM lockstep.offsets WHERE starts_with(topic, ?)",
                            rowTopics(link))
                        .contains(Long.toString(topics.countAll(rowTopics(link)))));
    link.stop(link.capture);
    link.stop(link.apply);
  }

  /** What the names of the topics with rows start with. */
  private static String rowTopics(TestStream link) {
    return link.name + (link.isPacked() ? PackedFormat.TOPIC_SUFFIX : ".public.");
  }

  /**
   * Says when Kafka has the backlog. Packed records cannot be counted, so there it looks for the
   * last table's schema.
   */
  private Callable<Boolean> captured(TestStream link, Workload workload) throws Exception {
    if (!link.isPacked()) {
      long records = topics.countAll(rowTopics(link)) + workload.changes() + 1;
      return () ->
          topics.count(link.name + ".public.finish_line") > 0
              && topics.countAll(rowTopics(link)) >= records;
    }
    String control = link.name + ControlMessage.TOPIC_SUFFIX;
    AtomicLong read = new AtomicLong(topics.count(control));
    long before = read.get();
    return () -> {
      long count = topics.count(control);
      return read.getAndSet(count) < count
          && topics.read(control).stream()
              .anyMatch(
                  record ->
                      record.offset() >= before
                          && new String(record.value(), UTF_8).contains("finish_line"));
    };
  }

  @Override
  public void drain(TestStream link, Workload workload, Stopwatch stopwatch) throws Exception {
    Callable<Boolean> captured = captured(link, workload);
    long kafkaBytes = topics.bytes(rowTopics(link));
    String wal = link.target.query("SELECT pg_current_wal_insert_lsn()").get(0);
    try (Connection target = link.target.connect();
        TcpProxy proxy = new TcpProxy(link.target, roundTrip)) {
      if (!roundTrip.isZero()) {
        link.connect.deploy(link.apply.with("connection.url", proxy.database().jdbcUrl()));
      }
      if (split) {
        stopwatch.time("capture", () -> link.connect.resume(link.capture.name()), captured);
        stopwatch.time(
            "apply",
            () -> link.connect.resume(link.apply.name()),
            () -> Replicator.hasFinished(target));
        stopwatch.note("Kafka MB", (topics.bytes(rowTopics(link)) - kafkaBytes) / 1e6);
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
    change.accept(link);
    link.deploy();
  }

  @Override
  public boolean makesSchema() {
    return label.endsWith(Report.EMPTY);
  }

  @Override
  public boolean hasLoaded(TestStream link, Connection target, Callable<Boolean> hasLastRows)
      throws SQLException {
    return Progress.read(target, link.name).filter(progress -> !progress.loading()).isPresent();
  }
}
