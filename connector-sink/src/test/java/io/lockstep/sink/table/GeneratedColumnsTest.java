package io.lockstep.sink.table;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class GeneratedColumnsTest {
  @Test
  void aMappedSchemaOrAWiderColumnMakesNoDifference() {
    assertThat(GeneratedColumns.areAlike("public.f(n)", "shop.f(n)", true)).isTrue();
    assertThat(GeneratedColumns.areAlike("(n * 2)", "((n)::bigint * 2)", false)).isTrue();
  }

  @Test
  void anotherConstantDoesAndSoDoesAChangedOrder() {
    assertThat(GeneratedColumns.areAlike("(n * 1.5)", "(n * 2.5)", false)).isFalse();
    assertThat(GeneratedColumns.areAlike("((a + b) * c)", "(a + (b * c))", true)).isFalse();
  }
}
