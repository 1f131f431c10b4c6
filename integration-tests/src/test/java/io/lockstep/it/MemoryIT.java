package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.state.Progress;
import io.lockstep.protocol.Lsn;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Work far larger than the heap goes through one worker of 512 MB that has both connectors. The
 * worker exits if it runs out. {@code -Dlong} runs the full sizes.
 */
@Execution(ExecutionMode.SAME_THREAD)
@Order(Cluster.HEAVY)
class MemoryIT {
  private static final boolean LONG = System.getProperty("long") != null;

  private static Cluster cluster;

  @BeforeAll
  static void start() {
    List<String> jvm = List.of("-Xms512m", "-Xmx512m", "-XX:+UseSerialGC");
    cluster =
        Cluster.own(
            "memory",
            new Cluster.Tuning(
                Map.of("fsync", "off", "max_wal_size", "4GB"),
                Cluster.Tuning.TESTS.kafkaJvm(),
                jvm,
                Map.of()));
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  private static TestStream link(String schema) throws SQLException {
    TestStream link = cluster.link();
    link.timeout = Duration.ofMinutes(LONG ? 60 : 5);
    link.source.execute(schema);
    return link.start();
  }

  private static void drain(TestStream link, String what) throws SQLException {
    long started = System.nanoTime();
    link.catchUp();
    System.out.printf(Locale.ROOT, "%s: %.0f s%n", what, (System.nanoTime() - started) / 1e9);
    assertThat(link.differences()).isEmpty();
  }

  @Test
  void oneHugeTransaction() throws Exception {
    for (int rows : LONG ? List.of(5_000_000, 50_000_000) : List.of(1_500_000)) {
      try (TestStream link = link("CREATE TABLE t (id int)")) {
        link.source.execute("INSERT INTO t SELECT generate_series(1, " + rows + ")");
        drain(link, "One transaction of " + rows + " rows");
      }
    }
  }

  @Test
  @Tag("slow")
  void rowsOfOneMegabyte() throws Exception {
    int rows = LONG ? 10_000 : 600;
    try (TestStream link = link("CREATE TABLE t (id int PRIMARY KEY, v text )")) {
      link.source.execute(
          "INSERT INTO t SELECT id, repeat(md5(id::text), 32768) FROM generate_series(1, "
              + rows
              + ") id");
      drain(link, rows + " rows of 1 MB");
    }
  }

  /** Each row is some kilobytes in Kafka, so one fetch has hundreds. */
  @ParameterizedTest
  @ValueSource(strings = {"keyed", "packed"})
  @Tag("slow")
  void aBacklogOfRowsThatCompressWell(String format) throws Exception {
    try (TestStream link = cluster.link().withSource("topic.format", format)) {
      link.timeout = Duration.ofMinutes(5);

      link.source.execute("CREATE TABLE t (id int PRIMARY KEY, v text)");
      link.start().catchUp();
      link.connect.delete(link.apply.name());
      link.source.execute(
          "INSERT INTO t SELECT id, repeat('x', 1 << 20) FROM generate_series(1, 600) id");
      String end = link.source.query("SELECT pg_current_wal_lsn()").get(0);
      String sent =
          "SELECT 1 FROM pg_replication_slots WHERE database = current_database() AND confirmed_flush_lsn >= '%s'";
      link.await().until(() -> !link.source.query(sent.formatted(end)).isEmpty());
      link.connect.deploy(link.apply);
      drain(link, "A " + format + " backlog of 600 rows of 1 MB");
    }
  }

  @Test
  void manyTables() throws Exception {
    int tables = LONG ? 1_000 : 20;
    String each =
        "DO $$ BEGIN FOR t IN 1.." + tables + " LOOP EXECUTE format('%s', t); END LOOP; END $$";
    try (TestStream link =
        link(
            each.formatted(
                "CREATE TABLE t%1$s (id int PRIMARY KEY); INSERT INTO t%1$s VALUES (0)"))) {
      link.source.execute(each.formatted("INSERT INTO t%s SELECT generate_series(1, 500)"));
      drain(link, tables + " tables");
    }
  }

  @Test
  @Tag("slow")
  void aBacklogThatGrewWhileTheTargetWasDown() throws Exception {
    // The long one is three hours of 500 rows a second.
    int transactions = LONG ? 540_000 : 40_000;
    try (TestStream link = link("CREATE TABLE t (id int PRIMARY KEY, v text)")) {
      cluster.targetServer().crash();
      link.source.execute(
          "DO $$ BEGIN FOR t IN 1.."
              + transactions
              + " LOOP INSERT INTO t SELECT t * 10 + i, repeat('x', 500) FROM generate_series(0, 9) i; COMMIT; END LOOP; END $$");
      long end = Progress.sourceEnd(link.source);
      link.awaitHealthy(
          () ->
              link.source
                  .query(
                      "SELECT confirmed_flush_lsn >= ?::pg_lsn FROM pg_replication_slots WHERE slot_name = ?",
                      Lsn.format(end),
                      link.capture.config().get("slot.name"))
                  .contains("t"));
      cluster.targetServer().start();
      drain(link, "A backlog of " + transactions * 10L + " rows");
    }
  }
}
