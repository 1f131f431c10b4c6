package io.lockstep.protocol;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class HintCodecTest {
  @Test
  void readsAndWritesWhatTopicsHold() {
    Hint.Row row = new Hint.Row(2, 0, Op.UPDATE, null, Arrays.asList("7", null), List.of(1));
    Map.of(
            "[\"rows\",[\"shape\"],[[2,0,\"UPDATE\",null,[\"7\",null],[1]]]]",
            new Hint.Rows(List.of("shape"), List.of(row)),
            "[\"preview\",[],[[2,0,\"UPDATE\",null,[\"7\",null],[1]]],[5,-9000000000]]",
            new Hint.Preview(List.of(5L, -9_000_000_000L), new Hint.Rows(List.of(), List.of(row))),
            "[\"rollback\",1]",
            new Hint.Rollback(1),
            "[\"commit\",9]",
            new Hint.Commit(9),
            "[\"abort\"]",
            new Hint.Abort())
        .forEach(
            (text, hint) -> {
              assertThat(HintCodec.read(text)).isEqualTo(hint);
              assertThat(HintCodec.write(hint)).isEqualTo(text);
            });
  }

  @Test
  void anUnknownOrDamagedHintIsAnAbort() {
    assertThat(List.of("[\"later\",1]", "[\"rows\",[],[[2]]]", "[\"commit\"", ""))
        .map(HintCodec::read)
        .containsOnly(new Hint.Abort());
  }
}
