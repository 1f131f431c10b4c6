package io.lockstep.postgres.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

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
}
