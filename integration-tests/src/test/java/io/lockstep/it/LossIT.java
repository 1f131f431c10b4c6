package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.NullSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Whatever leaves a hole stops a task with its cause and remedy, after the transactions before it.
 */
class LossIT {
  private static TestStream twoTables() throws SQLException {
    return Cluster.shared()
        .link()
        .keyed()
        .onBoth("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)");
  }

  private static void writeAroundB(TestStream link) throws SQLException {
    link.source.execute("INSERT INTO a VALUES (1)");
    link.source.execute("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2)");
    link.source.execute("INSERT INTO a VALUES (3)");
  }

  private static void awaitSourceOffsets(TestStream link) {
    String offsets = "/connectors/" + link.capture.name() + "/offsets";
    link.await()
        .until(() -> String.valueOf(link.connect.call("GET", offsets, null)).contains("lsn"));
  }

  private static void loadAgain(TestStream link) throws SQLException {
    link.stop(link.capture);
    link.connect.resetOffsets(link.capture.name());
    link.connect.resume(link.capture.name());
    awaitSourceOffsets(link);
    link.withSink("load.existing.rows", "replace").restartSink();
    link.assertEqualOnceCaughtUp();
  }

  @Test
  void aRecordRemovedByRetentionIsNoticedAndANewLoadMendsIt() throws Exception {
    try (TestStream link = twoTables().start();
        Topics topics = new Topics(Cluster.shared())) {
      link.stop(link.apply);
      writeAroundB(link);
      link.await().until(() -> topics.count(link.name + ".public.b") == 1);
      topics.expire(link.name + ".public.b");
      link.restartSink();
      assertThat(link.sinkFailure())
          .contains(
              "A record is gone",
              "record 2 of transaction",
              "Retention",
              "lockstep deploy --sink NAME --load");
      assertThat(link.target.query("SELECT id FROM a")).containsExactly("1");
      link.command(0, "deploy", "--yes", "--sink", link.apply.name(), "--load");
      link.assertEqualOnceCaughtUp();
    }
  }

  private static ConnectorSpec filteringB(ConnectorSpec connector) {
    return connector
        .with("transforms", "drop")
        .with("transforms.drop.type", "org.apache.kafka.connect.transforms.Filter")
        .with("transforms.drop.predicate", "b")
        .with("predicates", "b")
        .with(
            "predicates.b.type", "org.apache.kafka.connect.transforms.predicates.TopicNameMatches")
        .with("predicates.b.pattern", ".*\\.b");
  }

  @Test
  void aTransformThatFiltersInTheSinkIsNoticedAndCanBeRemoved() throws Exception {
    try (TestStream link = twoTables()) {
      link.apply = filteringB(link.apply);
      writeAroundB(link.start());
      assertThat(link.sinkFailure()).contains("A record is gone", "remove the transform");
      assertThat(link.target.query("SELECT id FROM a")).containsExactly("1");
      link.withSink("transforms", null).restartSink();
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aTransformThatFiltersInTheSourceNeedsTopicsThatTheSinkDoesNotRead() throws Exception {
    try (TestStream link = twoTables().keyed()) {
      link.capture = filteringB(link.capture);
      assertThat(link.connect.validate(link.capture).get("transforms"))
          .contains("topic.format=debezium");
      writeAroundB(
          link.withSource("topic.format", "debezium")
              .withSource("key.converter", "org.apache.kafka.connect.json.JsonConverter")
              .withSource("value.converter", "org.apache.kafka.connect.json.JsonConverter")
              .start());
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aTopicThatTheSinkDoesNotReadIsNamed() throws Exception {
    try (TestStream link = twoTables()) {
      writeAroundB(link.withSink("topics.regex", link.name + "\\.(lockstep|public\\.a)").start());
      assertThat(link.sinkFailure()).contains(link.name + ".public.b", "topics.regex");
    }
  }

  private static void whileTheSourceIsStopped(TestStream link, String slotCall)
      throws SQLException {
    link.source.execute("INSERT INTO a VALUES (1)");
    link.catchUp();
    link.stop(link.capture);
    link.source.execute("INSERT INTO a VALUES (2)");
    link.await()
        .ignoreExceptionsInstanceOf(SQLException.class)
        .until(
            () ->
                !link.source
                    .query("SELECT " + slotCall, link.capture.config().get("slot.name"))
                    .isEmpty());
    link.source.execute("INSERT INTO a VALUES (3)");
    link.connect.resume(link.capture.name());
  }

  @Test
  void aSlotThatWasAdvancedStopsTheSink() throws Exception {
    try (TestStream link = twoTables().start()) {
      whileTheSourceIsStopped(link, "pg_replication_slot_advance(?, pg_current_wal_lsn())");
      assertThat(link.sinkFailure()).contains("the slot was advanced", "To load the target again");
      assertThat(link.target.query("SELECT id FROM a")).containsExactly("1");
    }
  }

  @Test
  void aSlotThatWasDroppedStopsTheSourceAndANewLoadMendsIt() throws Exception {
    try (TestStream link = twoTables().start()) {
      whileTheSourceIsStopped(link, "pg_drop_replication_slot(?)");
      assertThat(link.failureOf(link.capture))
          .contains("is gone", "reset this connector's offsets");
      loadAgain(link);
    }
  }

  /** A link whose source is a server of its own. */
  private static TestStream from(EmbeddedPostgres server) throws SQLException {
    return Cluster.shared().link(server.admin()).onBoth("CREATE TABLE a (id int PRIMARY KEY)");
  }

  @Test
  void aSourceThatFailedOverToAnEarlierPointStopsTheStream() throws Exception {
    try (EmbeddedPostgres server = Cluster.shared().addPostgres("failed-over");
        TestStream link = from(server).start()) {
      String data = server.data().toString();
      server.crash();
      server.run("cp", "-a", data, data + ".standby");
      server.start();
      link.source.execute("INSERT INTO a VALUES (1)");
      link.catchUp();
      link.stop(link.capture);
      server.crash();
      server.run(
          "sh",
          "-c",
          "rm -r \"$0\" && mv \"$0.standby\" \"$0\" && touch \"$0/standby.signal\"",
          data);
      server.start();
      link.source.execute("SELECT pg_promote()");
      link.source.execute("INSERT INTO a SELECT generate_series(2, 1000)");
      link.connect.resume(link.capture.name());
      // Which of the two notices depends on whether Connect had stored an offset past the fork.
      String message =
          link.await()
              .until(
                  () ->
                      link.connect.status(link.capture.name()).error()
                          + link.connect.status(link.apply.name()).error(),
                  error -> !error.isEmpty());
      assertThat(message)
          .contains("failed over")
          .containsPattern("run lockstep (restart|deploy --sink NAME) --load");
      assertThat(link.target.query("SELECT id FROM a")).containsExactly("1");
    }
  }

  @Test
  void theOlderOfTwoSinksStops() throws Exception {
    try (TestStream link = twoTables().start()) {
      ConnectorSpec older = link.apply;
      link.apply = older.named(link.name + "-second");
      link.connect.deploy(link.apply);
      assertThat(link.failureOf(older))
          .contains("'" + link.name + "-second' has taken over", "Delete one of the two");
      writeAroundB(link);
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aTaskGoesOnWhenItsLaterCopyHasGone() throws Exception {
    try (TestStream link = twoTables().start()) {
      link.target.execute(
          "SELECT lockstep.claim('%s', '%s', gen_random_uuid(), now() + interval '1 hour', true)"
              .formatted(link.name, link.apply.name()));
      writeAroundB(link);
      link.assertEqualOnceCaughtUp();
    }
  }

  private static String failureAfterStray(TestStream link, String stamp) throws Exception {
    link.stop(link.apply);
    writeAroundB(link);
    try (Topics topics = new Topics(Cluster.shared())) {
      link.await()
          .until(
              () ->
                  topics.count(link.name + ".public.a") == 3
                      && topics.count(link.name + ".public.b") == 1);
      ProducerRecord<byte[], byte[]> stray =
          new ProducerRecord<>(link.name + ".public.b", "{}".getBytes(UTF_8));
      if (stamp != null) {
        stray.headers().add("lockstep", stamp.getBytes(UTF_8));
      }
      topics.write(stray);
    }
    link.restartSink();
    String message = link.sinkFailure();
    assertThat(link.differences()).isEmpty();
    return message;
  }

  @Test
  void aRecordThatIsNotOursStopsTheSinkUnlessItMayBeIgnored() throws Exception {
    try (TestStream link = twoTables().start()) {
      assertThat(failureAfterStray(link, null))
          .contains("offset", link.name + ".public.b", "unstamped.records=ignore");
      link.withSink("unstamped.records", "ignore").restartSink();
      link.source.execute("INSERT INTO b SELECT generate_series(10, 30)");
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aRecordOfAnUnknownTypeAsksForAnUpgrade() throws Exception {
    try (TestStream link = twoTables().start()) {
      assertThat(failureAfterStray(link, "L1.T.1.1.0.0.2.0.0.0/0.q.0!"))
          .contains("record type 'q'", "Upgrade the sink");
    }
  }

  @Test
  void aNewerSchemaOnTheTargetAsksForAnUpgrade() throws Exception {
    try (TestStream link = twoTables().start()) {
      link.target.execute("INSERT INTO lockstep.version VALUES (99)");
      link.connect.restartTask(link.apply.name());
      assertThat(link.sinkFailure()).contains("version 99", "newer release");
    }
  }

  @ParameterizedTest
  @NullSource
  @ValueSource(strings = "1000000")
  void aRowTooLargeForKafkaStopsTheSourceUntilTheLimitIsRaised(String limit) throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .onBoth("CREATE TABLE t (id int PRIMARY KEY, v text)")
            .withSource("producer.override.max.request.size", limit)
            .start()) {
      link.source.execute("INSERT INTO t VALUES (1, repeat('x', 2000000))");
      assertThat(link.failureOf(link.capture))
          .contains("max.request.size", limit == null ? "" : "max.message.bytes");
      link.withSource("producer.override.max.request.size", "4000000").restart(link.capture);
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void theSinksOffsetsCanBeReadAndResetButNotSet() throws Exception {
    try (TestStream link =
        Cluster.shared().link().keyed().onBoth("CREATE TABLE log (line text)").start()) {
      String offsets = "/connectors/" + link.apply.name() + "/offsets";
      link.source.execute("INSERT INTO log VALUES ('once')");
      link.await()
          .until(
              () ->
                  String.valueOf(link.connect.call("GET", offsets, null))
                      .matches(".*public\\.log}, offset=\\{kafka_offset=1}.*"));
      awaitSourceOffsets(link);
      link.stop(link.apply);
      Object altered =
          Map.of(
              "offsets",
              List.of(
                  Map.of(
                      "partition",
                      Map.of("kafka_topic", link.name + ".public.log", "kafka_partition", 0),
                      "offset",
                      Map.of("kafka_offset", 5))));
      assertThatThrownBy(() -> link.connect.call("PATCH", offsets, altered))
          .hasMessageContaining("skip.transactions");
      link.connect.resetOffsets(link.apply.name());
      assertThat(link.target.query("SELECT 1 FROM lockstep.offsets")).isEmpty();
      link.restartSink();
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void whatASinkLearntAfterTheStoredOffsetIsUndoneOnItToo() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(
          "CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1); CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);"
              + " CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (1), (2)");
      link.withSource("flush.lsn.source", "false").start();
      awaitSourceOffsets(link);
      link.stop(link.capture);
      String path = "/connectors/" + link.capture.name() + "/offsets";
      Object older = link.connect.call("GET", path, null);
      link.connect.resume(link.capture.name());

      link.source.execute(
          "CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3); INSERT INTO p VALUES (3)");
      link.awaitWell();
      link.source.execute("ALTER TABLE a RENAME TO b; ALTER TABLE p2 RENAME TO renamed");
      link.awaitWell();
      link.stop(link.capture);
      link.source.execute("DROP TABLE p3, renamed; ALTER TABLE b RENAME TO a");
      link.connect.call("PATCH", path, older);
      link.connect.resume(link.capture.name());
      link.catchUp();
      link.awaitWell();
    }
  }
}
