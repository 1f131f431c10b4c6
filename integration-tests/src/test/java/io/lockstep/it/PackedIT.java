package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.rig.BusyBank;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * What is particular to {@code topic.format=packed}. {@code -Dlockstep.format=packed} runs any
 * other test in that format.
 */
class PackedIT {
  private static final String JSON = "org.apache.kafka.connect.json.JsonConverter";

  @Test
  void aRunningStreamChangesItsFormatBothWaysWithNoReload() throws Exception {
    try (TestStream link = Cluster.shared().link().withSource("topic.format", "keyed");
        BusyBank bank = new BusyBank(link);
        Topics topics = new Topics(Cluster.shared())) {
      String file =
          "SELECT pg_relation_filenode('accounts') || ' ' || min(xmin::text::int8) FROM ledger";
      bank.awaitStates(10);
      List<String> before = link.target.query(file);
      for (String format : List.of("packed", "keyed", "packed")) {
        link.restart(link.withSource("topic.format", format).capture);
        link.catchUp();
        bank.awaitStates(20);
      }
      bank.finish();
      assertThat(link.target.query(file)).isEqualTo(before);
      assertThat(topics.count(link.name + ".lockstep-packed")).isGreaterThan(20);
    }
  }

  /** The sink's converter is the same as the source's, or else takes the source's JSON as it is. */
  @ParameterizedTest
  @CsvSource({"true,false", "false,false", "true,true"})
  void passesThroughJson(boolean schemas, boolean rawSink) throws Exception {
    try (TestStream link = Cluster.shared().link().packed()) {
      link.withSource("value.converter", JSON)
          .withSource("value.converter.schemas.enable", Boolean.toString(schemas));
      if (!rawSink) {
        link.withSink("value.converter", JSON)
            .withSink("value.converter.schemas.enable", Boolean.toString(schemas));
      }
      link.source.execute(
          "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'é')");
      link.start().source.execute("TRUNCATE t; INSERT INTO t VALUES (2, E'\\\\ \"\\n'), (3, NULL)");
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void oneTransactionOfARecordCanFailAndBeSkippedAlone() throws Exception {
    try (TestStream link = Cluster.shared().link().packed();
        Topics topics = new Topics(Cluster.shared())) {
      link.onBoth("CREATE TABLE t (id int PRIMARY KEY)").start().stop(link.capture);
      link.target.execute("INSERT INTO t VALUES (500)");
      link.source.execute(
          "DO $$ BEGIN FOR n IN 1..1000 LOOP INSERT INTO t VALUES (n), (-n); COMMIT; END LOOP; END $$");
      link.connect.resume(link.capture.name());

      String failure = link.sinkFailure();
      assertThat(link.target.query("SELECT min(id) FROM t")).containsExactly("-499");
      link.withSink(
              "skip.transactions", failure.replaceFirst("(?s).*?transaction (\\w+/\\w+).*", "$1"))
          .restartSink();
      link.catchUp();
      assertThat(link.target.query("SELECT generate_series(-1000, -1) EXCEPT TABLE t"))
          .containsExactly("-500");
      assertThat(topics.count(link.name + ".lockstep-packed")).isBetween(1L, 300L);
    }
  }

  @Test
  void aSinkWithTransformsStopsAndGoesOnWithoutThem() throws Exception {
    try (TestStream link = Cluster.shared().link().packed()) {
      ConnectorSpec plain = link.apply;
      link.withSink("transforms", "mask")
          .withSink("transforms.mask.type", "org.apache.kafka.connect.transforms.DropHeaders")
          .withSink("transforms.mask.headers", "none");
      link.source.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
      link.deploy();
      assertThat(link.sinkFailure()).contains("transforms would not see the rows");
      link.apply = plain;
      link.restartSink();
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aPackedRecordThatRetentionRemovedIsNoticed() throws Exception {
    try (TestStream link = Cluster.shared().link().packed();
        Topics topics = new Topics(Cluster.shared())) {
      String topic = link.name + ".lockstep-packed";
      link.onBoth("CREATE TABLE t (id int PRIMARY KEY)").start().stop(link.apply);
      long before = topics.count(topic);
      link.source.execute("INSERT INTO t VALUES (1)");
      link.await().until(() -> topics.count(topic) > before);
      topics.expire(topic);
      link.source.execute("INSERT INTO t VALUES (2)");
      link.restartSink();
      assertThat(link.sinkFailure()).contains("A record is gone", topic);
      assertThat(link.target.query("TABLE t")).isEmpty();
    }
  }
}
