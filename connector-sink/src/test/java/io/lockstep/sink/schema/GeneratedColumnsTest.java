package io.lockstep.sink.schema;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.TableRouter;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class GeneratedColumnsTest {
  private static final TableRouter ROUTES =
      SinkConfig.of(Map.of("connection.url", "postgresql://h/d", "schema.map", "public=shop"))
          .router();

  @Test
  void aMappedSchemaOrAWiderColumnMakesNoDifference() {
    assertThat(GeneratedColumns.areSame("public.f(n)", "shop.f(n)", ROUTES)).isTrue();
    assertThat(GeneratedColumns.areAlike("(n * 2)", "((n)::bigint * 2)")).isTrue();
    assertThat(
            GeneratedColumns.areAlike(
                "public.f((a + 1.5))", "(shop.f(((a + 1.5))::numeric(9,2)))::bigint"))
        .isTrue();
  }

  @ParameterizedTest
  @CsvSource(
      quoteCharacter = '`',
      value = {
        "(n * 1.5), (n * 2.5)",
        "((a + b) * c), (a + (b * c))",
        "('old.example.com' || s), ('cdn.example.com' || s)",
        "(s || ' '), (s || '')"
      })
  void anotherConstantOrOrderDoes(String one, String other) {
    assertThat(GeneratedColumns.areAlike(one, other)).isFalse();
    assertThat(GeneratedColumns.areSame(one, other, ROUTES)).isFalse();
  }

  @Test
  void aChangeToAnotherSchemasFunctionDoes() {
    assertThat(GeneratedColumns.areSame("v2.f(n)", "v1.f(n)", ROUTES)).isFalse();
  }
}
