package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Test;

/**
 * Other consumers see what stock Debezium would have written, whichever way our source encodes it.
 */
class DebeziumParityIT {
  private static final String JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter";

  /** What differs between two connectors, or between two moments. */
  private static final Pattern VARYING =
      Pattern.compile("\"(ts_.s|name|sequence|snapshot)\":(\"(?:[^\"\\\\]|\\\\.)*\"|\\d+|null)");

  private static final Pattern SNAPSHOT_POSITION =
      Pattern.compile("\"txId\":\\w+,\"lsn\":\\d+(?=.*\"op\":\"r\")");

  @Test
  void topicsKeysFiltersMasksAndEnvelopesAreTheSame() throws Exception {
    try (TestStream raw = Cluster.shared().link().keyed();
        TestStream structs = Cluster.shared().link(raw.source).keyed();
        TestStream stock = Cluster.shared().link(raw.source).keyed();
        Topics topics = new Topics(Cluster.shared())) {
      raw.source.execute(
          """
          CREATE TABLE people (id int PRIMARY KEY, ok boolean, big bigint, note text, card varchar(20), mail text, story text, secret text);
          CREATE TABLE "odd name" (a smallint, b text); ALTER TABLE "odd name" REPLICA IDENTITY FULL;
          CREATE TABLE hidden (id int PRIMARY KEY);
          INSERT INTO people VALUES (1, true, 5000000000, E'"quoted" \\\\ \\n \\t é 😀', '4111', 'a@b', 'once upon a time', 'x');
          INSERT INTO "odd name" VALUES (0, 'loaded'); INSERT INTO hidden VALUES (1)
          """);
      stock
          .withSource("connector.class", "io.debezium.connector.postgresql.PostgresConnector")
          .withSource("plugin.name", "pgoutput")
          .withSource("skipped.operations", "none");
      for (TestStream link : List.of(raw, structs, stock)) {
        link.withSource("table.exclude.list", "public\\.hidden")
            .withSource("column.exclude.list", "public\\.people\\.secret")
            .withSource("column.mask.with.6.chars", "public\\.people\\.card")
            .withSource("column.mask.hash.SHA-256.with.salt.pepper", "public\\.people\\.mail")
            .withSource("column.truncate.to.4.chars", "public\\.people\\.story")
            .withSource("message.key.columns", "public.odd name:a");
        for (String part : link.equals(raw) ? List.<String>of() : List.of("key", "value")) {
          link.withSource(part + ".converter", JSON_CONVERTER)
              .withSource(part + ".converter.schemas.enable", "false");
        }
        link.connect.deploy(link.capture);
        link.awaitHealthy(
            () ->
                topics.count(link.name + ".public.people")
                        + topics.count(link.name + ".public.odd_name")
                    == 2);
      }
      raw.source.execute(
          """
          INSERT INTO people (id) VALUES (2); UPDATE people SET ok = false WHERE id = 1; UPDATE people SET id = 3 WHERE id = 1; INSERT INTO hidden VALUES (2);
          INSERT INTO "odd name" VALUES (1, 'x'); UPDATE "odd name" SET b = NULL WHERE a = 1; DELETE FROM "odd name" WHERE a = 0;
          DELETE FROM people WHERE id = 2; TRUNCATE people
          """);
      stock.awaitHealthy(() -> events(topics, stock).size() == 14);
      List<String> expected = events(topics, stock);
      for (TestStream link : List.of(raw, structs)) {
        link.awaitHealthy(() -> events(topics, link).size() >= expected.size());
        assertThat(events(topics, link)).isEqualTo(expected);
      }
    }
  }

  private static List<String> events(Topics topics, TestStream link) throws Exception {
    List<String> events = new ArrayList<>();
    for (String topic : topics.names(link.name + ".public.")) {
      for (ConsumerRecord<byte[], byte[]> record : topics.read(topic)) {
        String value =
            SNAPSHOT_POSITION
                .matcher(VARYING.matcher(text(record.value())).replaceAll("\"$1\""))
                .replaceAll("");
        events.add(
            topic.substring(link.name.length())
                + " "
                + (record.key() == null ? "" : record.partition())
                + " "
                + text(record.key())
                + " "
                + value);
      }
    }
    return events.stream().sorted().toList();
  }

  private static String text(byte[] bytes) {
    return bytes == null ? "null" : new String(bytes, UTF_8);
  }
}
