package io.lockstep.sink.config;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SinkConfigValidatorTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          connection.url|jdbc:mysql://host/db|Write it as jdbc:postgresql
          errors.tolerance|ALL|Set errors.tolerance=none
          insert.mode|upsert|conflict.policy=source-wins
          pk.mode|record_key|replica identity
          conflict.policy|ignore|fail, source-wins, target-wins
          apply.workers|0|at least 1
          table.map|orders|schema.table=schema.table
          additive.columns|public.parent.id|conflict.policy=latest-wins
          """)
  void aProblemIsOnTheKeyThatMendsIt(String key, String value, String remedy) {
    Map<String, String> settings = new HashMap<>(Map.of("connection.url", "postgresql://h/d"));
    settings.put(key, value);
    assertThat(SinkConfigValidator.of(settings).values())
        .filteredOn(each -> !each.errorMessages().isEmpty())
        .singleElement()
        .satisfies(
            each -> {
              assertThat(each.name()).isEqualTo(key);
              assertThat(String.join(" ", each.errorMessages())).contains(remedy);
            });
  }

  @ParameterizedTest
  @CsvSource({"load.existing.rows,merge", "schema.map,a=b", "table.map,a.b=a.c"})
  void fullRefusesWhatWouldMakeATableDifferFromTheSources(String key, String value) {
    Map<String, String> settings =
        Map.of(
            "connection.url",
            "postgresql://h/d",
            "schema.evolution",
            "full",
            "schema.signing.key",
            "a key that is long enough to sign with",
            key,
            value);
    assertThat(SinkConfigValidator.problems(SinkConfigValidator.of(settings).values()))
        .singleElement()
        .asString()
        .startsWith(key)
        .contains("schema.evolution=full");
  }
}
