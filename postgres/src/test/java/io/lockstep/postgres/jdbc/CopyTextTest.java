package io.lockstep.postgres.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.ByteBuilder;
import io.lockstep.protocol.Row;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CopyTextTest {
  @Test
  void undoesCopysEscapes() {
    Row row = CopyText.parse("\\N\t\t\\\\N\ta\\tb\\nc\\rd\\be\\ff\\vg\té😀\n".getBytes(UTF_8), 5);
    assertThat(IntStream.range(0, 5).mapToObj(row::get))
        .containsExactly(null, "", "\\N", "a\tb\nc\rd\be\ff\013g", "é😀");
  }

  @Test
  void escapesWhatWouldEndAValueOrALine() {
    Row row = new Row(new String[] {null, "", "\\N", "\ta\\\nb\r", "é😀"});
    ByteBuilder line = new ByteBuilder(0);
    for (int column = 0; column < row.size(); column++) {
      CopyText.append(line, row, column);
      line.append('|');
    }
    assertThat(line).hasToString("\\N||\\\\N|\\ta\\\\\\nb\\r|é😀|");
  }
}
