package io.lockstep.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Objects;
import org.junit.jupiter.api.Test;

class RowTest {
  private static final String[] VALUES = {"plain", null, "", "é😀"};
  private final Row strings = new Row(VALUES.clone());
  private final Row bytes = strings.encoded();

  /** A stream can change its format, so both kinds of row meet in one batch. */
  @Test
  void aRowInBytesAnswersAsOneInStrings() {
    assertThat(bytes.values()).containsExactly(VALUES);
    for (int column = 0; column < VALUES.length; column++) {
      assertThat(bytes.hash(column))
          .isEqualTo(Objects.hashCode(VALUES[column]))
          .isEqualTo(strings.hash(column));
      assertThat(bytes.isNull(column)).isEqualTo(VALUES[column] == null);
      assertThat(bytes.sameValue(column, strings)).isTrue();
      assertThat(bytes.sameValue(column, strings.encoded())).isTrue();
    }
  }

  @Test
  void aNullIsNotAnEmptyText() {
    assertThat(bytes.select(new int[] {1}).sameValue(0, bytes.select(new int[] {2}))).isFalse();
  }

  @Test
  void selectsColumnsAndNulls() {
    assertThat(bytes.select(new int[] {3, Row.NULL, 0}).values())
        .containsExactly("é😀", null, "plain");
  }
}
