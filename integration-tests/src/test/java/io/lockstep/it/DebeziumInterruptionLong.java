package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.ConnectWorker;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Interrupts stock Debezium inside large transactions. Each run ends equal, or stopped with the
 * transaction named and none of it applied. {@code -Druns=N} makes more of them.
 */
class DebeziumInterruptionLong {
  private static final int INTERRUPTIONS = 3;
  private static final int ROWS = 1_500;

  /** Every commit leaves as many rows in each of the two tables. */
  private static final String WRITE =
      "INSERT INTO keyed SELECT i, 0 FROM generate_series(%1$d + 1, %1$d + "
          + ROWS
          + ") i;"
          + " UPDATE keyed SET id = -id WHERE id > %1$d AND id %% %2$d = 0;"
          + " INSERT INTO keyless SELECT i %% 3 FROM generate_series(1, "
          + ROWS
          + ") i";

  private static ConnectWorker worker;

  @BeforeAll
  static void startAWorkerThatStoresOffsetsInMidTransaction() {
    worker =
        Cluster.shared().addWorker("stock", Map.of("offset.flush.interval.ms", "100"), List.of());
  }

  @AfterAll
  static void stopIt() {
    worker.process().kill();
  }

  static IntStream runs() {
    return IntStream.range(0, Integer.getInteger("runs", 6));
  }

  @ParameterizedTest
  @MethodSource("runs")
  void endsEqualOrNamesTheTransaction(int run) throws Exception {
    try (TestStream link =
            Cluster.shared()
                .link()
                .stock()
                .onBoth(
                    "CREATE TABLE keyed (id int PRIMARY KEY, n int); CREATE TABLE keyless (n int)");
        Topics topics = new Topics(Cluster.shared())) {
      link.connect = worker.client();
      link.source.execute("INSERT INTO keyed VALUES (0, 0); INSERT INTO keyless VALUES (0)");
      link.withSource("max.batch.size", "50")
          .withSource("retriable.restart.connector.wait.ms", "200")
          .start();
      for (int i = 0; i < INTERRUPTIONS; i++) {
        long before = topics.count(link.name + ".public.keyed");
        link.source.execute(WRITE.formatted(i * ROWS, run % 2 == 0 ? Integer.MAX_VALUE : 2));
        long midway = before + (long) ROWS * (1 + (run + i) % 3) / 4;
        link.await()
            .pollInterval(Duration.ofMillis(20))
            .until(() -> topics.count(link.name + ".public.keyed") >= midway);
        if ((run + i) % 2 == 0) {
          link.connect.restartTask(link.capture.name());
        } else {
          link.source.query(
              "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database()");
        }
      }
      long end = Progress.sourceEnd(link.source);
      try (Connection target = link.target.connect()) {
        link.await()
            .until(
                () -> {
                  assertThat(
                          Sql.texts(
                              target,
                              "SELECT (SELECT count(*) FROM keyed) - count(*) || ' ' || count(*) % "
                                  + ROWS
                                  + " FROM keyless"))
                      .containsExactly("0 1");
                  return link.connect.status(link.apply.name()).hasFailed()
                      || Progress.read(target, link.name).orElseThrow().hasReached(end);
                });
      }
      String error = link.connect.status(link.apply.name()).error();
      System.out.println(
          "Run "
              + run
              + ", "
              + topics.count(link.name + ".transaction")
              + " markers: "
              + (error.isEmpty() ? "equal" : error));
      if (error.isEmpty()) {
        assertThat(link.differences()).isEmpty();
      } else {
        Matcher named =
            Pattern.compile("transaction (\\S+) \\(xid \\d+\\).*skip.transactions=\\1")
                .matcher(error);
        assertThat(named.find()).as(error).isTrue();
        link.withSink("skip.transactions", named.group(1)).restartSink();
        link.await()
            .until(
                () ->
                    !link.target
                        .query(
                            "SELECT 1 FROM lockstep.conflicts WHERE commit_lsn = ?::pg_lsn LIMIT 1",
                            named.group(1))
                        .isEmpty());
      }
    }
  }
}
