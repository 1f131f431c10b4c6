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
          skipped.operations|d|Remove this setting
          snapshot.mode|sometimes|Use initial
          streaming|on|Use off or parallel
          topic.format|binary|Use keyed or packed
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
}
