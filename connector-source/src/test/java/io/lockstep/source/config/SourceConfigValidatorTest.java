package io.lockstep.source.config;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SourceConfigValidatorTest {
  private static void assertOnly(Map<String, String> changes, String key, String remedy) {
    Map<String, String> settings =
        new HashMap<>(
            Map.of(
                "topic.prefix",
                "app",
                "database.hostname",
                "h",
                "database.user",
                "u",
                "database.dbname",
                "d"));
    settings.putAll(changes);
    assertThat(SourceConfigValidator.of(settings).toConfig().configValues())
        .filteredOn(each -> !each.errorMessages().isEmpty())
        .singleElement()
        .satisfies(
            each -> {
              assertThat(each.name()).isEqualTo(key);
              assertThat(String.join(" ", each.errorMessages())).contains(remedy);
            });
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          errors.tolerance|all|Set errors.tolerance=none
          skipped.operations|d|Set topic.format=debezium
          decimal.handling.mode|double|Set topic.format=debezium
          signal.data.collection|public.s|Set topic.format=debezium
          snapshot.fetch.size|10|with COPY
          slot.drop.on.stop|true|would be lost
          topic.creation.default.cleanup.policy|compact|Set it to delete
          snapshot.mode|sometimes|Use initial
          streaming|on|Use off or parallel
          topic.format|binary|Use keyed, packed or debezium
          bulk.read.min.bytes|16MB|Give a number of bytes
          node.name|two words|Use up to 63
          streaming.spool.max.bytes|10GB|Give a number of bytes
          """)
  void aProblemIsOnTheKeyThatMendsIt(String key, String value, String remedy) {
    assertOnly(Map.of(key, value), key, remedy);
  }

  @Test
  void streamingIsRefusedBesideTransforms() {
    assertOnly(Map.of("streaming", "parallel", "transforms", "drop"), "streaming", "Remove them");
  }

  @ParameterizedTest
  @CsvSource({
    "transforms,mask",
    "provide.transaction.metadata,true",
    "message.key.columns,public.t:id"
  })
  void whatOnlyShapesDebeziumsEventsIsRefusedForPackedRecords(String key, String value) {
    assertOnly(Map.of("topic.format", " Packed", key, value), key, "topic.format=keyed");
  }

  @ParameterizedTest
  @CsvSource({
    "node.name,a,keyed or packed",
    "heartbeat.action.query,SELECT 1,heartbeat.interval.ms",
    "signal.enabled.channels,jmx,by table and by Kafka",
    "signal.enabled.channels,kafka,bootstrap.servers",
    "topic.creation.default.cleanup.policy,compact,group",
    "value.converter,io.debezium.converters.CloudEventsConverter,another converter"
  })
  void whatForeignTopicsCannotHaveIsRefused(String key, String value, String remedy) {
    assertOnly(Map.of("topic.format", "debezium", key, value), key, remedy);
  }

  @Test
  void aTransformThatLeavesNoEnvelopeNeedsForeignTopics() {
    assertOnly(
        Map.of("transforms", "t", "transforms.t.type", "io.debezium.transforms.outbox.EventRouter"),
        "transforms",
        "topic.format=debezium");
  }
}
