package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.state.Progress;
import io.lockstep.protocol.Lsn;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.SideBySide;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import io.lockstep.rig.UserClasses;
import java.sql.SQLException;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * What {@code topic.format=debezium} does with Debezium's settings, with transforms, and with the
 * sink beside it.
 */
class DebeziumFormatIT {

  private static Map<String, String> settings(String lines) {
    return lines
        .lines()
        .map(line -> line.split("=", 2))
        .collect(toMap(pair -> pair[0], pair -> pair[1]));
  }

  private static TestStream link(String schema) throws SQLException {
    return Cluster.shared().link().withSource("topic.format", "debezium").onBoth(schema);
  }

  /** Each event's operation and key, and its snapshot mark if it has one, by key. */
  private static List<String> events(Topics topics, TestStream link, String table)
      throws Exception {
    String topic = link.name + ".public." + table;
    return topics.count(topic) == 0
        ? List.of()
        : topics.read(topic).stream()
            .filter(record -> record.value() != null)
            .sorted(Comparator.comparing(record -> new String(record.key(), UTF_8)))
            .map(
                record ->
                    new String(record.value(), UTF_8)
                        .replaceFirst(
                            "(?s).*?\"id\":(\\d+).*\"snapshot\":(?:\"(\\w+)\"|null).*\"op\":\"(.)\".*",
                            "$3$1 $2")
                        .strip())
            .toList();
  }

  @Test
  void messagesTransactionsMasksAndCustomConvertersAreDebeziums() throws Exception {
    try (SideBySide both =
        new SideBySide(
            settings(
                """
    provide.transaction.metadata=true
    converters=urn
    urn.type=io.lockstep.rig.UserClasses$Uuids
    urn.prefix=urn:uuid:
    column.mask.with.3.chars=public.t.card
    column.mask.hash.SHA-256.with.salt.pepper=public.t.mail
    column.exclude.list=public.t.secret
    message.key.columns=public.t:token
    tombstones.on.delete=false"""))) {
      both.link.onBoth(
          "CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE t (id int PRIMARY KEY, token uuid, card text, mail varchar(20), secret text, mood mood DEFAULT 'calm')");
      both.link.source.execute(
          "INSERT INTO t SELECT i, gen_random_uuid(), '4111', 'a@b', 'hush' FROM generate_series(1, 9) i; ALTER TABLE t REPLICA IDENTITY FULL");
      both.start();
      both.link.source.execute(
          "UPDATE t SET token = gen_random_uuid() WHERE id = 1; SELECT pg_logical_emit_message(true, 'app', 'inside'); DELETE FROM t WHERE id = 2");
      both.link.source.execute("SELECT pg_logical_emit_message(false, 'app', 'outside')");
      both.catchUp();
      both.link.onBoth("ALTER TYPE mood ADD VALUE 'glad'");
      both.link.source.execute("UPDATE t SET mood = 'glad' WHERE id = 3");
      both.catchUp();
      both.assertSame(records -> records);
      assertThat(String.join("\n", both.ours()))
          .contains("urn:uuid:", ".message", "\"END\"", "calm,glad")
          .doesNotContain("hush", "\"4111\"", "a@b");
    }
  }

  @Test
  void transformsShapeTheTableTopicsAndLeaveTheSinkAlone() throws Exception {
    try (SideBySide both =
        new SideBySide(
            settings(
                """
    transforms=outbox,flat,key,drop,after
    transforms.outbox.type=io.debezium.transforms.outbox.EventRouter
    transforms.outbox.predicate=outbox
    transforms.outbox.route.topic.replacement=${routedByValue}
    transforms.flat.type=io.debezium.transforms.ExtractNewRecordState
    transforms.flat.predicate=flat
    transforms.key.type=org.apache.kafka.connect.transforms.ExtractField$Key
    transforms.key.predicate=flat
    transforms.key.field=id
    transforms.drop.type=org.apache.kafka.connect.transforms.Filter
    transforms.drop.predicate=dropped
    transforms.after.type=org.apache.kafka.connect.transforms.ExtractField$Value
    transforms.after.field=after
    transforms.after.predicate=after
    predicates=outbox,flat,dropped,after
    predicates.outbox.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches
    predicates.outbox.pattern=.*(outbox|lockstep.*)
    predicates.flat.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches
    predicates.flat.pattern=.*(flat|lockstep.*)
    predicates.after.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches
    predicates.after.pattern=.*(after|lockstep.*)
    predicates.dropped.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches
    predicates.dropped.pattern=.*dropped"""))) {
      TestStream link =
          both.link.onBoth(
              """
     CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, aggregateid text, payload text);
     CREATE TABLE flat (id int PRIMARY KEY, v numeric); CREATE TABLE dropped (id int PRIMARY KEY); CREATE TABLE after (id int PRIMARY KEY)""");
      both.start();
      link.source.execute(
          "INSERT INTO outbox VALUES (1, '%s.orders', 'a', 'placed'); DELETE FROM outbox; INSERT INTO flat VALUES (1, 1.5), (2, 'NaN'); DELETE FROM flat WHERE id = 1; INSERT INTO dropped VALUES (1); INSERT INTO after VALUES (1)"
              .formatted(link.name));
      both.catchUp();
      both.assertSame(records -> records);
      assertThat(both.ours())
          .filteredOn(record -> record.startsWith(".orders"))
          .singleElement()
          .asString()
          .contains("placed");
      assertThat(link.differences()).isEmpty();
      assertThat(
              link.connect
                  .validate(link.capture.with("transforms.drop.negate", "true"))
                  .get("transforms"))
          .contains("drop would drop the sink's records", "predicate");
    }
  }

  @Test
  void theTopicsFollowTheWalWhileTheSinkAwaitsAReload() throws Exception {
    try (TestStream link = link("CREATE TABLE t (id int PRIMARY KEY, v int)");
        Topics topics = new Topics(Cluster.shared())) {
      link.source.execute("INSERT INTO t VALUES (1, 1), (2, 2)");
      link.start();
      link.source.execute(
          "ALTER TABLE t ALTER v TYPE bigint USING v + 1; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 3)");
      link.source.execute("CREATE TABLE added (id int PRIMARY KEY); INSERT INTO added VALUES (1)");
      link.awaitWell();
      link.command(0, "reload", "t");
      link.await()
          .untilAsserted(
              () -> assertThat(events(topics, link, "added")).containsExactly("r1 incremental"));
      assertThat(events(topics, link, "t")).containsExactly("r1 first", "d1", "r2 last", "c3");
    }
  }

  @Test
  void aRenameDoesNotTakeAColumnOutOfItsMask() throws Exception {
    try (TestStream link = link("CREATE TABLE t (id int PRIMARY KEY, card text)");
        Topics topics = new Topics(Cluster.shared())) {
      link.withSource("column.mask.hash.SHA-256.with.salt.x", "public.t.card")
          .withSource("column.propagate.source.type", ".*")
          .start();
      link.source.execute("INSERT INTO t VALUES (1, 'clear')");
      link.catchUp();
      link.source.execute(
          "ALTER TABLE t RENAME card TO pan; INSERT INTO t VALUES (2, 'clear'); DELETE FROM t WHERE id = 1; ALTER TABLE t RENAME pan TO card");
      link.await()
          .untilAsserted(
              () ->
                  assertThat(events(topics, link, "t"))
                      .containsExactly("c1", "d1", "r2 incremental"));
      assertThat(topics.read(link.name + ".public.t"))
          .noneMatch(
              record ->
                  record.value() != null && new String(record.value(), UTF_8).contains("clear"));
      assertThat(link.target.query("SELECT card FROM t")).doesNotContain("clear");
      link.withSource("message.key.columns", "public.t:card").restart(link.capture);
      link.source.execute("INSERT INTO t VALUES (3, 'clear')");
      assertThat(link.failureOf(link.capture)).contains("keys would have in clear");
    }
  }

  @Test
  void masksNeitherCostADroppedTableItsChangesNorPassOverAnotherType() throws Exception {
    try (TestStream link =
            link(
                "CREATE TABLE t (id int PRIMARY KEY, card text); CREATE TABLE daily (id int PRIMARY KEY)");
        Topics topics = new Topics(Cluster.shared())) {
      link.withSource("column.mask.with.3.chars", "public.t.card").start().catchUp();
      link.stop(link.capture);
      link.source.execute(
          "INSERT INTO daily VALUES (1); DROP TABLE daily; ALTER TABLE t ALTER card TYPE bigint USING 0; INSERT INTO t VALUES (1, 4111)");
      link.connect.resume(link.capture.name());
      assertThat(link.failureOf(link.capture)).contains("only text can be masked");
      assertThat(events(topics, link, "t")).isEmpty();
      link.withSource("column.exclude.list", "public.t.card").restart(link.capture);
      link.await().untilAsserted(() -> assertThat(events(topics, link, "daily")).contains("c1"));
    }
  }

  @Test
  void signalsReloadAndHeartbeatsRunTheirQuery() throws Exception {
    try (TestStream link =
            link(
                "CREATE TABLE signals (id text PRIMARY KEY, type text, data text); CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY); CREATE TABLE beats (id serial PRIMARY KEY)");
        Topics topics = new Topics(Cluster.shared())) {
      link.source.execute("INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)");
      settings(
              """
     signal.data.collection=public.signals
     signal.enabled.channels=source,kafka
     signal.poll.interval.ms=200
     signal.kafka.topic=signals-%1$s
     signal.kafka.groupId=%1$s
     signal.kafka.bootstrap.servers=%2$s
     reload.stage.min.bytes=1
     heartbeat.interval.ms=300
     heartbeat.action.query=INSERT INTO beats DEFAULT VALUES"""
                  .formatted(link.name, Cluster.shared().kafka()))
          .forEach(link::withSource);
      link.start();
      link.source.execute(
          "INSERT INTO signals VALUES ('0', 'execute-snapshot', 'no JSON'), ('', 'execute-snapshot', json_build_object('data-collections', ARRAY['\"public'])), ('1', 'execute-snapshot', '{\"data-collections\": [\"public.a\"]}')");
      link.await()
          .untilAsserted(
              () ->
                  assertThat(events(topics, link, "a"))
                      .containsExactly("r1 first", "r1 incremental"));
      topics.write(
          new ProducerRecord<>(
              "signals-" + link.name,
              0,
              link.name.getBytes(UTF_8),
              "{\"type\": \"execute-snapshot\", \"data\": {\"data-collections\": [\"\\\"public\\\".\\\"b\\\"\"], \"type\": \"blocking\"}}"
                  .getBytes(UTF_8)));
      link.await()
          .untilAsserted(
              () ->
                  assertThat(events(topics, link, "b"))
                      .containsExactly("r1 last", "r1 incremental"));
      link.awaitHealthy(
          () ->
              !link.target.query("TABLE beats").isEmpty()
                  && topics.count("__debezium-heartbeat." + link.name) > 0);
      assertThat(events(topics, link, "a")).hasSize(2);
    }
  }

  @Test
  void theSinkFetchesNoTableTopicAndFollowsAChangeOfFormat() throws Exception {
    try (TestStream link = link("CREATE TABLE t (id int PRIMARY KEY)");
        Topics topics = new Topics(Cluster.shared())) {
      link.source.execute("INSERT INTO t VALUES (0)");
      link.start().catchUp();
      link.source.execute("INSERT INTO t SELECT generate_series(1, 5000)");
      link.catchUp();
      topics.expireApplied(link.name + ".lockstep-packed", link.target);
      assertThat(
              link.target.query(
                  "SELECT coalesce(sum(next_offset), 0) <= 1 FROM lockstep.offsets WHERE topic = ?",
                  link.name + ".public.t"))
          .containsExactly("t");
      link.stop(link.apply);
      for (String format : List.of("keyed", "debezium")) {
        link.withSource("topic.format", format).restart(link.capture);
        long written = topics.count(link.name + ".public.t");
        link.source.execute("INSERT INTO t SELECT max(id) + 1 FROM t");
        link.await().until(() -> topics.count(link.name + ".public.t") > written);
        long end = Progress.sourceEnd(link.source);
        // From here on the next epoch does not send the row again.
        link.await()
            .until(
                () ->
                    link.source
                        .query(
                            "SELECT confirmed_flush_lsn >= ?::pg_lsn FROM pg_replication_slots WHERE slot_name = ?",
                            Lsn.format(end),
                            link.capture.get("slot.name"))
                        .contains("t"));
      }
      link.restartSink();
      link.assertEqualOnceCaughtUp();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"packed", "debezium"})
  void aConnectionFactoryAndInitialStatementsAreUsed(String format) throws Exception {
    try (TestStream link = link("CREATE TABLE t (id int PRIMARY KEY, at interval)")) {
      link.source.execute(
          "CREATE TABLE said (what text); INSERT INTO t VALUES (1, '-1 day -1 hour')");
      link.withSource("topic.format", format)
          .withSource("table.exclude.list", "public.said")
          .withSource("database.connection.factory.class", UserClasses.Connections.class.getName())
          .withSource(
              "database.password", new StringBuilder(link.source.password()).reverse().toString())
          .withSource(
              "database.initial.statements",
              "SET IntervalStyle = sql_standard; INSERT INTO said VALUES ('a;;b');")
          .start();
      link.source.execute("INSERT INTO t VALUES (2, '-2 days -1 hour')");
      link.catchUp();
      assertThat(link.target.query("SELECT at::text FROM t ORDER BY id"))
          .isEqualTo(link.source.query("SELECT at::text FROM t ORDER BY id"));
      assertThat(link.source.query("SELECT DISTINCT what FROM said")).containsExactly("a;b");
      assertThat(
              link.connect
                  .validate(link.capture.with("database.connection.factory.class", "no.Such"))
                  .values())
          .singleElement()
          .asString()
          .contains("no.Such", "folder lib");
    }
  }
}
