package io.lockstep.source.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CopyTextTest {
  @Test
  void undoesCopysEscapes() {
    Tuple row = CopyText.parse("\\N\t\t\\\\N\ta\\tb\\nc\\rd\\be\\ff\\vg\té😀\n".getBytes(UTF_8), 5);
    assertThat(IntStream.range(0, 5).mapToObj(row::get))
        .containsExactly(null, "", "\\N", "a\tb\nc\rd\be\ff\013g", "é😀");
  }
}
