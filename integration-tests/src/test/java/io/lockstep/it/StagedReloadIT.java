package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Reloads that the target stages and applies beside the stream. */
class StagedReloadIT {
  private static final String TABLES =
      """
      CREATE TABLE big (id int PRIMARY KEY, v text, n int);
      INSERT INTO big SELECT id, md5(id::text), 0 FROM generate_series(1, 30000) id;
      UPDATE big SET v = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 20000) i) WHERE id = 7;
      CREATE TABLE log AS SELECT id % 10 AS n FROM generate_series(1, 1000) id;
      CREATE TABLE small (id int PRIMARY KEY)""";

  /** Moves a key, leaves a TOASTed value unchanged, and changes a keyless table. */
  private static final String CHANGES =
      """
      UPDATE big SET n = n + 1 WHERE id < 50; UPDATE big SET id = id + 100000 WHERE id = (SELECT min(id) FROM big WHERE id > 1000);
      DELETE FROM big WHERE id = (SELECT min(id) FROM big WHERE id > 2000); INSERT INTO big SELECT max(id) + 2000, 'new', 0 FROM big;
      UPDATE log SET n = n + 1 WHERE ctid = (SELECT min(ctid) FROM log); INSERT INTO small SELECT count(*) FROM small""";

  private static TestStream link() throws SQLException {
    TestStream link =
        Cluster.shared()
            .link()
            .withSource("streaming", null)
            .withSource("reload.stage.min.bytes", "1");
    link.source.execute(TABLES);
    return link;
  }

  /** Asks for the reload of spoiled tables, and keeps it from replacing their rows until closed. */
  private static Connection blockedReload(TestStream link) throws SQLException {
    link.target.execute(
        "UPDATE big SET v = 'spoiled' WHERE id = 20000; INSERT INTO big VALUES (-1, 'stray', 0); INSERT INTO log VALUES (-1)");
    Connection gate = link.target.connect();
    Sql.execute(gate, "BEGIN; SELECT FROM big WHERE id = 25000 FOR UPDATE");
    link.askForReload("public.big", "public.log");
    link.awaitHealthy(
        () -> {
          link.source.execute(CHANGES);
          return link.problems().contains("public.big is being reloaded");
        });
    return gate;
  }

  private static void assertNothingIsLeft(TestStream link) throws SQLException {
    link.assertEqualOnceCaughtUp();
    link.awaitWell();
    assertThat(link.target.query("SELECT count(*) FROM lockstep.staged")).containsExactly("0");
  }

  @ParameterizedTest
  @CsvSource({"keyed, false", "packed, true"})
  void otherTablesFollowWhileTheOldRowsStayReadable(String format, boolean full) throws Exception {
    try (TestStream link = link().withSource("topic.format", format)) {
      (full ? link.full() : link).start();
      try (Connection gate = blockedReload(link)) {
        link.source.execute(CHANGES);
        link.awaitHealthy(() -> !link.differences().contains("public.small"));
        assertThat(link.target.query("SELECT v FROM big WHERE id = 20000"))
            .containsExactly("spoiled");
        assertThat(link.target.query("SELECT lockstep.wait_for('0/1', '0 s')"))
            .containsExactly("f");
      }
      assertNothingIsLeft(link);
      link.source.execute(CHANGES);
      link.assertEqualOnceCaughtUp();
    }
  }

  @ParameterizedTest
  @CsvSource({
    "'ALTER TABLE big ADD extra int DEFAULT 1; UPDATE big SET extra = 2 WHERE id = 1', true",
    "TRUNCATE log, false"
  })
  void aBarrierAndARestartOfTheSinkWaitForTheReload(String barrier, boolean full) throws Exception {
    try (TestStream link = link()) {
      (full ? link.full() : link).start();
      try (Connection gate = blockedReload(link)) {
        link.source.execute(CHANGES + "; " + barrier + "; " + CHANGES);
        if (full) {
          link.restartSink();
        }
      }
      assertNothingIsLeft(link);
    }
  }

  @Test
  void aTableJoinsUnderWritesAndEachKeysLastRecordIsItsLatestRow() throws Exception {
    try (TestStream link = link().keyed().withSource("table.exclude.list", "public\\.big").start();
        Topics topics = new Topics(Cluster.shared())) {
      link.withSource("table.exclude.list", null).restart(link.capture);
      link.awaitHealthy(
          () -> {
            link.source.execute(
                "DO $$ BEGIN FOR i IN 1..200 LOOP UPDATE big SET n = n + 1 WHERE id > 29990; COMMIT; PERFORM pg_sleep(0.002); END LOOP; END $$");
            return !link.target
                .query("SELECT 1 FROM lockstep.tables WHERE source_table = 'big'")
                .isEmpty();
          });
      assertNothingIsLeft(link);
      Map<Integer, String> latest = new TreeMap<>();
      for (ConsumerRecord<byte[], byte[]> record : topics.read(link.name + ".public.big")) {
        Matcher row =
            Pattern.compile("\"after\":\\{\"id\":(\\d+).*\"n\":(\\d+)")
                .matcher(new String(record.value(), UTF_8));
        assertThat(row.find()).isTrue();
        latest.put(Integer.valueOf(row.group(1)), row.group(2));
      }
      assertThat(List.copyOf(latest.values()))
          .isEqualTo(link.source.query("SELECT n FROM big ORDER BY id"));
    }
  }
}
