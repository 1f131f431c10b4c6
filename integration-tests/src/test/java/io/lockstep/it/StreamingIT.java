package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Cluster;
import io.lockstep.rig.OpenTransaction;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Transactions that are applied while the source is still running them. */
class StreamingIT {
  private static final String TABLE = "CREATE TABLE %s (id int PRIMARY KEY, v text)";
  private static final String FILL =
      "INSERT INTO %s SELECT id, 'v' FROM generate_series(%d, %d) id";

  private static TestStream link(String... tables) throws SQLException {
    TestStream link = Cluster.shared().link().streaming();
    for (String table : tables) {
      link.onBoth(TABLE.formatted(table));
    }
    return link;
  }

  /** The sink has to find the hints' topic while the stream moves. */
  private static TestStream turnedOnLater(TestStream link) throws SQLException {
    link.start().streaming().restart(link.capture);
    link.catchUp();
    return link;
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void nobodySeesItsRowsUntilItCommitsAndThenTheSpeculationIsWhatCommits(boolean bare)
      throws Exception {
    try (TestStream link =
            bare
                ? turnedOnLater(link("big", "small").bare().keyed())
                : link("big", "small").keyed().start();
        Topics topics = new Topics(Cluster.shared());
        OpenTransaction open = new OpenTransaction(link, FILL.formatted("big", 1, 6_000))) {
      String xid = open.awaitSpeculation("big");
      open.run(
          "SAVEPOINT a; UPDATE big SET v = NULL WHERE id < 3000; SAVEPOINT b; DELETE FROM big; ROLLBACK TO b; UPDATE big SET id = -id WHERE id > 5500; RELEASE a;"
              + " SAVEPOINT c; "
              + FILL.formatted("big", 7_000, 11_000)
              + "; SAVEPOINT d; DELETE FROM big WHERE id < 10; ROLLBACK TO c; DELETE FROM big WHERE id = 1");
      link.source.execute("INSERT INTO small VALUES (1)");
      link.catchUp();
      assertThat(link.differences()).isEmpty();
      assertThat(topics.count(link.name + ".public.big")).isZero();

      open.run("COMMIT");
      link.assertEqualOnceCaughtUp();
      assertThat(link.target.query("SELECT xmin FROM big WHERE id = 4000")).containsExactly(xid);
      // The inserts, the updates, the key changes as three records each, and a delete with its
      // tombstone.
      link.await()
          .untilAsserted(
              () ->
                  assertThat(topics.count(link.name + ".public.big"))
                      .isEqualTo(6_000 + 2_999 + 3 * 500 + 2));
    }
  }

  @Test
  void twoAreAppliedAtOnceAThirdWaitsForItsCommitAndAnAbortLeavesNothing() throws Exception {
    try (TestStream link = link("a", "b", "c").start();
        OpenTransaction first = new OpenTransaction(link, FILL.formatted("a", 1, 6_000));
        OpenTransaction second = new OpenTransaction(link, FILL.formatted("b", 1, 6_000));
        OpenTransaction third = new OpenTransaction(link, FILL.formatted("c", 1, 6_000))) {
      first.awaitSpeculation("a");
      String xid = second.awaitSpeculation("b");
      link.catchUp();
      assertThat(third.speculations("c")).isEmpty();
      third.run("COMMIT");
      first.run("ROLLBACK");
      second.run("COMMIT");
      link.assertEqualOnceCaughtUp();
      assertThat(link.target.query("SELECT DISTINCT xmin::text FROM b")).containsExactly(xid);
      link.awaitHealthy(() -> first.speculations("a").isEmpty());
    }
  }

  /** The sink reads none of the tables' topics, so only hints can bring it rows. */
  @Test
  void theTransactionsBehindALargeOneOvertakeItsOrdinaryCopy() throws Exception {
    try (TestStream link =
        link("big", "small", "unwanted")
            .keyed()
            .withSource("table.exclude.list", "public.unwanted")
            .withSource("publication.autocreate.mode", "all_tables")) {
      link.withSink("topics.regex", link.name + "\\.lockstep.*").start();
      try (OpenTransaction open = new OpenTransaction(link, FILL.formatted("big", 1, 60_000))) {
        open.awaitSpeculation("big");
        // The copy is larger than what the source holds for Connect, so it cannot end while the
        // task is paused.
        link.connect.call("PUT", "/connectors/" + link.capture.name() + "/pause", null);
        link.await().until(() -> link.connect.status(link.capture.name()).state().equals("PAUSED"));
        open.run(
            """
              COMMIT; BEGIN; INSERT INTO small VALUES (1, 'a'), (2, NULL); UPDATE big SET id = -id WHERE id = 1; COMMIT;
              BEGIN; INSERT INTO unwanted VALUES (1); COMMIT;
              BEGIN; UPDATE small SET v = 'b' WHERE id = 2; DELETE FROM big WHERE id = 2; COMMIT""");
      }
      link.connect.resume(link.capture.name());
      link.awaitHealthy(() -> link.target.query("SELECT v FROM small").contains("b"));
      assertThat(link.differences()).containsExactly("public.unwanted");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "TRUNCATE small",
        "ALTER TABLE small ADD n int DEFAULT 7",
        "INSERT INTO small VALUES (9, repeat('x', 400000))"
      })
  void noPreviewPassesWhatItCannotCarry(String sql) throws Exception {
    try (TestStream link = link("big", "small").start();
        OpenTransaction open = new OpenTransaction(link, FILL.formatted("big", 1, 8_000))) {
      open.awaitSpeculation("big");
      open.run(
          "COMMIT; BEGIN; INSERT INTO small VALUES (1, 'a'); COMMIT; BEGIN; "
              + sql
              + "; COMMIT; INSERT INTO big VALUES (0)");
      link.awaitEqual();
    }
  }

  @Test
  void aSpeculatorThatBlocksAnEarlierTransactionIsEnded() throws Exception {
    try (TestStream link =
        link("big").onBoth("CREATE TABLE twins (v int); ALTER TABLE twins REPLICA IDENTITY FULL")) {
      link.source.execute("INSERT INTO twins VALUES (1), (1)");
      // The two delete different rows on the source, but cannot be told apart on the target.
      try (OpenTransaction open =
          new OpenTransaction(
              link.start(),
              "DELETE FROM twins WHERE ctid = '(0,1)'; " + FILL.formatted("big", 1, 6_000))) {
        open.awaitSpeculation("twins");
        link.source.execute("DELETE FROM twins WHERE ctid = '(0,2)'");
        link.assertEqualOnceCaughtUp();
        assertThat(open.speculations("twins")).isEmpty();
        open.run("COMMIT");
        link.assertEqualOnceCaughtUp();
      }
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "TRUNCATE big; INSERT INTO big VALUES (1)",
        "ALTER TABLE big ADD n int DEFAULT 7; INSERT INTO big VALUES (0, 'x', 8)",
        "UPDATE big SET v = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 12000) i) WHERE id = 1",
        "DO $$ BEGIN FOR i IN 1..1200 LOOP BEGIN UPDATE big SET v = 'w' WHERE id = i; PERFORM 1 / (i % 9); EXCEPTION WHEN division_by_zero THEN END; END LOOP; END $$"
      })
  void whatCannotBeSpeculatedOnIsAppliedAfterItsCommit(String sql) throws Exception {
    try (TestStream link = link("big", "small").start();
        OpenTransaction open = new OpenTransaction(link, FILL.formatted("big", 1, 6_000))) {
      open.awaitSpeculation("big");
      open.run(sql + "; " + FILL.formatted("big", 10_001, 13_000));
      // Whatever locks it now has, the source goes on.
      link.source.execute("INSERT INTO small VALUES (1)");
      link.catchUp();
      open.run("COMMIT");
      link.awaitEqual();
    }
  }

  @Test
  void tablesThatAreRewrittenOrRenamedInOrBehindASpeculationAreReloaded() throws Exception {
    try (TestStream link = Cluster.shared().linkFromOwnServer().streaming()) {
      link.onBoth(
              TABLE.formatted("big")
                  + "; "
                  + TABLE.formatted("parted")
                  + " PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF parted DEFAULT")
          .start();
      int rows = 0;
      for (String sql :
          List.of(
              "ALTER TABLE big ALTER v TYPE text USING v || id; COMMIT",
              "COMMIT; BEGIN; DELETE FROM big WHERE id = 1; COMMIT; ALTER TABLE big ALTER v TYPE text USING v || id",
              "COMMIT; BEGIN; CREATE TABLE one PARTITION OF parted FOR VALUES IN (1); INSERT INTO parted VALUES (1); COMMIT; SELECT pg_sleep(0.1); ALTER TABLE one RENAME TO first")) {
        try (OpenTransaction open =
            new OpenTransaction(link, FILL.formatted("big", rows + 1, rows + 8_000))) {
          rows += 8_000;
          open.awaitSpeculation("big");
          open.run(sql);
        }
        link.awaitEqual();
      }
    }
  }

  @Test
  void rowsThatAreManyTimesLongerAsJsonAreStillSpeculatedOn() throws Exception {
    try (TestStream link = link("big").start();
        OpenTransaction open =
            new OpenTransaction(
                link,
                "INSERT INTO big SELECT id, repeat(chr(1), 1000) FROM generate_series(1, 500) id")) {
      String xid = open.awaitSpeculation("big");
      open.run("COMMIT");
      link.assertEqualOnceCaughtUp();
      assertThat(link.target.query("SELECT DISTINCT xmin::text FROM big")).containsExactly(xid);
    }
  }

  @Test
  void aSpeculationHasExactValuesAndTheConnectorsFilters() throws Exception {
    try (TestStream link =
        link("big")
            .withSource("column.mask.with.3.chars", "public.masked.v")
            .withSink("table.exclude.list", "public.left_out")) {
      link.onBoth(
          """
          CREATE TABLE odd (id int PRIMARY KEY, b bool, f float8, n numeric, at timestamptz, a text[], j json, raw bytea, toasted text);
          CREATE TABLE bag (n numeric); ALTER TABLE bag REPLICA IDENTITY FULL;
          CREATE TABLE masked (id int PRIMARY KEY, v text); CREATE TABLE left_out (id int PRIMARY KEY)""");
      link.source.execute(
          "INSERT INTO odd (id, toasted) SELECT 0, string_agg(md5(i::text), '') FROM generate_series(1, 500) i; INSERT INTO bag VALUES (1.0), (1.00), (1.0)");
      try (OpenTransaction open =
          new OpenTransaction(
              link.start(),
              """
              UPDATE odd SET b = true; UPDATE odd SET id = -1; DELETE FROM bag WHERE n::text = '1.00';
              INSERT INTO odd VALUES (1, false, 'NaN', 1.500, 'infinity', '[0:1]={NULL,"a\\"b"}', '{ "k":  1 }', '\\x00ff', E'tab\\t\\\\N \\U0001F600');
              INSERT INTO masked VALUES (1, 'secret'); INSERT INTO left_out VALUES (1);"""
                  + FILL.formatted("big", 1, 6_000))) {
        String xid = open.awaitSpeculation("odd");
        open.run("COMMIT");
        link.catchUp();
        assertThat(link.differences()).containsExactly("public.left_out", "public.masked");
        assertThat(link.target.query("SELECT DISTINCT xmin::text FROM odd")).containsExactly(xid);
        assertThat(
                link.target.query("SELECT v FROM masked UNION ALL SELECT id::text FROM left_out"))
            .containsExactly("***");
      }
    }
  }

  @Test
  void aConflictEndsTheSpeculationAndIsSettledByThePolicy() throws Exception {
    try (TestStream link = link("big").withSink("conflict.policy", "source-wins").start()) {
      link.target.execute("INSERT INTO big VALUES (5000, 'in the way')");
      link.source.execute(FILL.formatted("big", 1, 6_000));
      link.assertEqualOnceCaughtUp();
      assertThat(link.target.query("SELECT target_row ->> 'v' FROM lockstep.conflicts"))
          .containsExactly("in the way");
    }
  }

  @Test
  void aFullSpoolStopsTheSourceUntilItsLimitIsRaised() throws Exception {
    try (TestStream link = link("big").withSource("streaming.spool.max.bytes", "100000").start()) {
      link.source.execute(FILL.formatted("big", 1, 6_000));
      assertThat(link.failureOf(link.capture))
          .contains("100000 bytes of streaming.spool.max.bytes", "Raise that");
      link.withSource("streaming.spool.max.bytes", null).restart(link.capture);
      link.assertEqualOnceCaughtUp();
    }
  }
}
