package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The sink on the topics of an unmodified Debezium. */
class DebeziumSourceIT {
  private static final String JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter";

  private static TestStream link() throws SQLException {
    return Cluster.shared().link().stock();
  }

  @Test
  void noSnapshotIsTornAndOurSourceTakesTheSlotOverWithNoReload() throws Exception {
    try (TestStream link = link();
        Topics topics = new Topics(Cluster.shared())) {
      link.source.execute("CREATE TABLE still (id int PRIMARY KEY); INSERT INTO still VALUES (1)");
      try (BusyBank bank = new BusyBank(link)) {
        bank.awaitStates(60);
        assertThat(topics.ends(link.name + ".public.accounts").values())
            .hasSize(4)
            .allMatch(records -> records > 0);
        List<String> loadedRow = link.target.query("SELECT xmin FROM still");
        link.restartSink();
        bank.awaitStates(10);

        link.stop(link.capture);
        link.connect.delete(link.capture.name());
        link.capture =
            ConnectorSpec.source(link.name, link.source)
                .with("snapshot.mode", "no_data")
                .named(link.name + "-ours");
        link.connect.deploy(link.capture);
        link.awaitHealthy(
            () -> !link.target.query("SELECT 1 FROM lockstep.progress WHERE run > 2").isEmpty());
        bank.awaitStates(20);
        bank.finish();
        assertThat(link.target.query("SELECT xmin FROM still")).isEqualTo(loadedRow);
      }
    }
  }

  @Test
  void takesOverFromAJdbcSinkInMidStream() throws Exception {
    try (TestStream link = link()) {
      link.onBoth("CREATE TABLE keyed (id int PRIMARY KEY, n int); CREATE TABLE log (n int)");
      link.source.execute("INSERT INTO keyed SELECT generate_series(1, 20), 0");
      ConnectorSpec ours = link.apply;
      link.apply =
          new ConnectorSpec(
              ours.name(),
              Map.of(
                  "connector.class",
                  "io.debezium.connector.jdbc.JdbcSinkConnector",
                  "topics.regex",
                  link.name + "\\.public\\..*",
                  "connection.url",
                  link.target.jdbcUrl(),
                  "connection.username",
                  link.target.user(),
                  "connection.password",
                  link.target.password(),
                  "collection.name.format",
                  "${source.table}",
                  "consumer.override.metadata.max.age.ms",
                  "500"));
      link.deploy();
      link.awaitEqual();
      String write =
          "DO $$ BEGIN FOR i IN 1..40 LOOP INSERT INTO keyed SELECT max(id) + 1, i FROM keyed;"
              + " INSERT INTO log VALUES (1), (1), (1); COMMIT; PERFORM pg_sleep(0.1); END LOOP; END $$";
      CompletableFuture<Void> writer =
          CompletableFuture.runAsync(() -> assertDoesNotThrow(() -> link.source.execute(write)));
      link.awaitHealthy(() -> !link.target.query("SELECT 1 FROM log").isEmpty());
      link.stop(link.apply);
      writer.join();
      link.apply = ours.with("start.from", "group");
      link.restartSink();
      link.source.execute("UPDATE keyed SET n = -1");
      link.assertEqualOnceCaughtUp();
    }
  }

  @ParameterizedTest
  @CsvSource({
    "adaptive, precise, bytes, numeric, json, false",
    "adaptive_time_microseconds, string, hex, string, map, true",
    "connect, double, base64, string, json, true",
    "isostring, precise, base64-url-safe, string, map, false",
    "microseconds, string, bytes, string, json, false",
    "nanoseconds, precise, bytes, string, json, true",
    "structured, precise, bytes, string, json, false"
  })
  void typedValuesAreReadInEveryMode(
      String time, String decimal, String binary, String interval, String hstore, boolean converted)
      throws Exception {
    // Each mode gets the values that it can carry.
    String fraction = time.equals("connect") ? ".123" : ".123456";
    String past =
        time.equals("nanoseconds")
            ? "1700-01-01"
            : time.equals("connect") ? "1600-01-01" : "0044-03-15 BC";
    String span = interval.equals("numeric") ? "-26:03:04.5" : "1 year 2 mons -3 days 04:05:06.5";
    String row =
        """
        (%%d, true, -32768, 9223372036854775807, 1.5e-10, 'NaN', -1234.50, 0.125, 12.34, E'a"b\\\\ é', '\\x00ff3efb', '%2$s', '23:59:59%1$s', '12:00:00.5',
        '2024-02-29 01:02:03%1$s', '1969-12-31 23:59:59.999', '%2$s 12:00:00+00', 'infinity', '-infinity', '01:02:03+00', '%3$s',
        'a=>1, "b c"=>NULL', '{"a": [1, 2]}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '10.0.0.0/8', B'1', B'0000010110', 'calm', '[1,5)',
        '{1,NULL,3}', '{"a,b","\\"",NULL}', '{1.50,NULL}', '{2024-01-01}', '(1.5,-2)', '<(1,2),3>', '{1,2,3}', '(3,4),(1,2)', '[(1,2),(3,4)]', '((0,0),(1,1),(2,0))')
        """
            .formatted(fraction, past, span)
            .replace("'NaN'", converted ? "0.1" : "'NaN'")
            .replace(" BC 12:00:00+00", " 12:00:00+00 BC");
    try (TestStream link = link()) {
      link.onBoth(
          """
          CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('calm');
          CREATE TABLE t (id int PRIMARY KEY, b boolean, i2 smallint, i8 bigint, f4 real, f8 float8, n numeric(10,2), free numeric, m money,
            s varchar(20), by bytea, d date, tm time, tm3 time(3), ts timestamp, ts3 timestamp(3), tz timestamptz, never timestamp, ever timestamptz, ttz timetz, iv interval,
            h hstore, j jsonb, u uuid, net cidr, one bit, bits bit(10), e mood, r int4range,
            ints int[], texts text[], nums numeric(5,2)[], days date[], p point, c circle, l line, bx box, pa path, po polygon)
          """);
      link.source.execute("INSERT INTO t VALUES " + row.formatted(1));
      link.withSource("time.precision.mode", time)
          .withSource("decimal.handling.mode", decimal)
          .withSource("binary.handling.mode", binary)
          .withSource("interval.handling.mode", interval)
          .withSource("hstore.handling.mode", hstore)
          .withSink("binary.handling.mode", binary);
      if (converted) {
        link.withSink("key.converter", JSON_CONVERTER).withSink("value.converter", JSON_CONVERTER);
      }
      link.start()
          .source
          .execute("INSERT INTO t VALUES " + row.formatted(2) + "; INSERT INTO t (id) VALUES (3)");
      link.catchUp();
      String cells = "SELECT concat(id, ' ', key, ' ', value) FROM t, json_each_text(to_json(t.*))";
      assertThat(link.target.query(cells))
          .containsExactlyInAnyOrderElementsOf(link.source.query(cells));
    }
  }

  @Test
  void everyKindOfRecordIsUnderstood() throws Exception {
    try (TestStream link = link()) {
      link.onBoth(
          """
          CREATE TABLE big (id int PRIMARY KEY, n int, note text DEFAULT 'none', doc text, blob bytea, ints int[]);
          ALTER TABLE big ALTER doc SET STORAGE EXTERNAL, ALTER blob SET STORAGE EXTERNAL, ALTER ints SET STORAGE EXTERNAL;
          CREATE TABLE signals (id varchar(42) PRIMARY KEY, type varchar(32), data varchar(2048))
          """);
      link.source.execute(
          """
          CREATE TABLE made (id int PRIMARY KEY, at timestamptz, price numeric(8,2)); INSERT INTO made VALUES (1, now(), 1.50), (2, NULL, NULL);
          CREATE TABLE keyless (n int); ALTER TABLE keyless REPLICA IDENTITY FULL; INSERT INTO keyless VALUES (1), (1), (2);
          INSERT INTO big VALUES (1, 0, NULL, repeat('x', 9000), repeat('y', 9000)::bytea, array_fill(7, ARRAY[3000]))
          """);
      link.withSource("heartbeat.interval.ms", "200")
          .withSource("signal.data.collection", "public.signals")
          .withSink("topics.regex", "(__debezium-heartbeat\\.)?" + link.name + "(\\..*)?")
          .start();
      for (String change :
          List.of(
              "UPDATE big SET n = 1",
              "UPDATE big SET id = 2",
              "SELECT pg_logical_emit_message(false, 'app', 'outside')",
              "SELECT pg_logical_emit_message(true, 'app', 'inside'); DELETE FROM keyless WHERE ctid = '(0,1)'; UPDATE keyless SET n = n + 1",
              "INSERT INTO made VALUES (3); TRUNCATE made, keyless; INSERT INTO made VALUES (4), (5); INSERT INTO keyless VALUES (9)",
              "ALTER TABLE made ADD rank int NOT NULL DEFAULT 7; DELETE FROM made WHERE id = 4")) {
        link.source.execute(change);
      }
      link.assertEqualOnceCaughtUp();
      link.target.execute("UPDATE made SET rank = -1; DELETE FROM big");
      link.source.execute(
          "INSERT INTO signals VALUES ('again', 'execute-snapshot', '{\"data-collections\": [\"public.made\", \"public.big\"]}')");
      link.awaitEqual();
    }
  }

  @ParameterizedTest
  @CsvSource({
    "provide.transaction.metadata, false, provide.transaction.metadata=true",
    "topic.creation.ordered.partitions, 2, partitions=1",
    "value.converter.schemas.enable, false, value.converter.schemas.enable=true",
    "transforms, flat, ExtractNewRecordState",
    "binary.handling.mode, hex, same binary.handling.mode"
  })
  void whatItCannotReadStopsItWithTheSettingToChange(String key, String value, String remedy)
      throws Exception {
    try (TestStream link = link().onBoth("CREATE TABLE t (id int PRIMARY KEY, d date, b bytea)")) {
      link.withSource("transforms.flat.type", "io.debezium.transforms.ExtractNewRecordState")
          .withSource(key, value)
          .deploy();
      link.await()
          .until(
              () ->
                  !link.source
                      .query(
                          "SELECT 1 FROM pg_replication_slots WHERE database = current_database() AND active AND confirmed_flush_lsn IS NOT NULL"
                              + " AND active_pid IN (SELECT pid FROM pg_stat_replication WHERE state = 'streaming')")
                      .isEmpty());
      link.source.execute("INSERT INTO t VALUES (1, '2024-01-01', 'x')");
      assertThat(link.sinkFailure()).contains(remedy);
      assertThat(link.target.query("SELECT id FROM t")).isEmpty();
    }
  }

  @Test
  void lossyTopicsAreRefusedUntilTheSinkIsToldSafeSettings() throws Exception {
    try (TestStream link =
        link()
            .withSink("debezium.losses", null)
            .onBoth("CREATE TABLE t (id int PRIMARY KEY, note text DEFAULT 'none', n numeric)")) {
      link.source.execute("INSERT INTO t VALUES (1, NULL, 'NaN')");
      link.withSource("decimal.handling.mode", "string").deploy();
      assertThat(link.sinkFailure())
          .contains(
              "public.t",
              "skipped.operations=none",
              "replace.null.with.default=false",
              "decimal.handling.mode=string",
              "debezium.losses=accept");
      assertThat(link.target.query("SELECT id FROM t")).isEmpty();

      link.command(0, "check");
      assertThat(link.command(0, "deploy", "--yes"))
          .contains("+ debezium.decimal.handling.mode=string");
      link.awaitEqual();
      link.source.execute("TRUNCATE t; INSERT INTO t VALUES (2, NULL, 'NaN')");
      link.assertEqualOnceCaughtUp();

      link.withSource("decimal.handling.mode", null)
          .withSource("skipped.operations", null)
          .restart(link.capture);
      assertThat(link.command(1, "check")).contains("truncates are left out", "NaN becomes NULL");
    }
  }

  @Test
  void latestWinsIsRefusedSinceTheRowsHaveNoVersions() throws Exception {
    try (TestStream link =
        link()
            .withSink("conflict.policy", "latest-wins")
            .onBoth("CREATE TABLE t (id int PRIMARY KEY)")) {
      link.source.execute("INSERT INTO t VALUES (1)");
      link.deploy();
      assertThat(link.sinkFailure()).contains("latest-wins needs row versions", "node.name");
      assertThat(link.target.query("SELECT id FROM t")).isEmpty();
    }
  }
}
